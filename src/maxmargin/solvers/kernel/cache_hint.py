"""Says so when costly kernel values were computed again and again, for want of room."""

from dataclasses import replace

import numpy as np

from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.memory import automatic_cache_bytes
from maxmargin.compute.kernels.row_cache import WORTH_KEEPING
from maxmargin.solvers.certificate import amended
from maxmargin.solvers.problem import Solution

# A larger cache is advised if the search computed this many times the support vectors' rows, and
# the surplus took this many cycles: about a second.
WASTE, NOTABLE_CYCLES = 2.5, 2e9
MORE_CACHE = (
    "Hint: most kernel values were computed more than once, for want of room to keep them. "
    "A cache size of 'auto' would make this fit quicker."
)


def with_cache_hint(solution: Solution, kernel: KernelMatrix, spent: int, budget: int) -> Solution:
    """The search computed `spent` of this kernel's values, with a cache of `budget` bytes."""
    needed = np.count_nonzero(solution.coefficients) * len(solution.coefficients)
    is_wasteful = spent > WASTE * needed and (spent - needed) * kernel.cost > NOTABLE_CYCLES
    if not (is_wasteful and kernel.cost > WORTH_KEEPING):
        return solution
    if not budget < needed * kernel.dtype.itemsize <= automatic_cache_bytes():
        return solution
    return replace(solution, certificate=amended(solution.certificate, notes=(MORE_CACHE,)))
