"""A `Recipe` and a `Dataset` become subproblems, and their solutions a Model."""
