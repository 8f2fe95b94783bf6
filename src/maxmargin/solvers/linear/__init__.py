"""The linear machines: the choice of method, and every method but Newton's."""
