"""Routes from a subproblem to its solution. Each prepares the rows once, for all of them."""
