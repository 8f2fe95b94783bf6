"""Newton's method on the primal, which the linear and the kernel solvers share."""
