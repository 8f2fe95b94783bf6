"""The steps from raw data to the matrix that a model scores, and how they are learned."""
