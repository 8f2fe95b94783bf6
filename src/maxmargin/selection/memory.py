"""How a search spends `cache_size`: what it keeps, and how many solves may run side by side.

Whatever changes a computed value is decided from the data alone, never from the number of threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from maxmargin.compute.arrays import is_sparse
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.kernels.row_cache import WORTH_KEEPING
from maxmargin.selection.held_kernels import BYTES_PER_VALUE
from maxmargin.selection.trial import Fold
from maxmargin.solvers.kernel.chunk import BLOCK, WHOLE_BLOCK
from maxmargin.training.routes.class_blocks import row_groups

# In the units of `KernelMatrix.cost`, for float64. Below the first, computing a value is as quick
# as reading it back. Below the second, it is as quick as deriving it from an inner product.
WORTH_HOLDING, WORTH_DERIVING = 2.5, 8.0
# A solver takes blocks whose float64 matrix fills half of its budget.
SOLVER_BYTES_PER_VALUE, BLOCK_PADDING = 16, 17
# Up to this many rows, copying a held matrix whole is quicker than choosing blocks from it.
HELD_BLOCK = 1024
# A linear fit copies its fold. Past this many entries, folds take turns and share the threads.
SMALL_LINEAR_ENTRIES = 1 << 23


@dataclass(frozen=True)
class MemoryPlan:
    """What a search holds in memory, and what that leaves for each solve."""

    #: The budget of one solve.
    solver_bytes: int
    #: How many solves fit side by side.
    lanes: int = 1
    #: Whether to keep the inner products for every γ, a subproblem's matrix for every fold and C,
    #: and each class's own block for all of its pairs.
    keeps_products: bool = False
    holds_matrices: bool = False
    keeps_own: bool = False


def plan_memory(
    folds: Sequence[Fold], kernels: Sequence[Kernel], budget: int, threads: int
) -> MemoryPlan:
    """`kernels` are the different kernels that the search will use."""
    data, kernel = folds[0].data, kernels[0]
    if kernel.is_linear:
        small = (data.X.nnz if is_sparse(data.X) else data.X.size) <= SMALL_LINEAR_ENTRIES
        return MemoryPlan(budget, threads if small else 1)
    matrix = kernel_matrix(kernel, data.X)
    sizes = sorted(len(rows) for rows in row_groups(data))
    largest = sum(sizes[-2:])

    products = len({id(fold.data.X) for fold in folds}) * 8 * len(data.y) ** 2
    derives = len(kernels) > 1 and kernel.family.expansion is not None
    keeps_products = derives and matrix.cost > WORTH_DERIVING and 2 * products <= budget
    budget -= products * keeps_products

    held = BYTES_PER_VALUE * largest**2
    roomy, modest = (_solver_bytes(min(largest, block)) for block in (HELD_BLOCK, BLOCK))
    solver = roomy if held + roomy <= budget else modest
    lane = solver + held
    holds_matrices = lane <= budget and (matrix.cost > WORTH_HOLDING or kernel.is_supplied)
    if not holds_matrices:
        caches_rows = largest > WHOLE_BLOCK and matrix.in_float32().cost > WORTH_KEEPING
        lane = solver = budget if caches_rows else min(budget, _solver_bytes(largest))
    lanes = min(threads, budget // lane) if matrix.concurrent and lane else 1

    # Subproblems run side by side within one γ, so the lanes share one set of own blocks.
    own = 8 * sum(size**2 for size in sizes)
    keeps_own = holds_matrices and len(sizes) > 2 and own + lanes * lane <= budget
    return MemoryPlan(solver, lanes, keeps_products, holds_matrices, keeps_own)


def _solver_bytes(rows: int) -> int:
    return SOLVER_BYTES_PER_VALUE * (min(rows, WHOLE_BLOCK) + BLOCK_PADDING) ** 2
