"""The one engine that every fit goes through: a batch of subproblems in, their solutions out."""
