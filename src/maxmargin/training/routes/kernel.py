"""From a subproblem to its solution through a kernel matrix, which all the subproblems share."""

from dataclasses import replace

import numpy as np

from maxmargin.compute.arrays import is_every_row
from maxmargin.compute.kernels.matrix import KernelMatrix, SubsetKernel
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.solvers.certificate import with_added_cost
from maxmargin.solvers.control import Control
from maxmargin.solvers.kernel.chunk import largest_block
from maxmargin.solvers.kernel.solver import FLOAT64_ROWS
from maxmargin.solvers.problem import Solution
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.class_blocks import ClassBlocks
from maxmargin.training.routes.intercepts import matters, stored_error
from maxmargin.training.subproblems import Subproblem

# A subproblem whose kernel rows cost less than this is too quick to share among threads.
SIDE_BY_SIDE_COST = 6000
# The solvers square kernel values.
LARGEST_KERNEL_VALUE = 1e150


def check_kernel_values(matrix: KernelMatrix) -> None:
    if not np.abs(matrix.diagonal).max() < LARGEST_KERNEL_VALUE:
        raise ValueError(
            f"The kernel's values reach {np.abs(matrix.diagonal).max():.1e}, a scale too large "
            "to solve in float64. Scale the columns, or lower gamma or degree."
        )


class KernelRoute:
    """The rows' kernel matrix in float64 (`exact`), and in float32 where that helps (`single`)."""

    def __init__(self, exact: KernelMatrix) -> None:
        check_kernel_values(exact)
        self.exact = exact
        self.single = exact if len(exact.diagonal) <= FLOAT64_ROWS else exact.in_float32()
        self._pairs: ClassBlocks | None = None

    def share(self, subproblems: list[Subproblem], control: Control) -> tuple[Control, int]:
        """Prepare what they have in common. Return their control, and how many run at once.

        Small subproblems run side by side, a thread each; large ones in turn, with every thread.
        """
        size = max(len(subproblem.rows) for subproblem in subproblems)
        if len(subproblems) == 1 or not self.exact.concurrent or size <= FLOAT64_ROWS:
            return control, 1
        self._pairs = ClassBlocks.for_pairs(self.single, subproblems, control)
        if self._pairs:
            control = replace(control, cache_bytes=control.cache_bytes - self._pairs.nbytes)
        whole = size <= largest_block(control.cache_bytes, 8)
        if not whole and self.single.cost * size > SIDE_BY_SIDE_COST:
            return control, 1
        return control, max(1, control.cache_bytes // (16 * min(size, 2048) ** 2))

    def solve(
        self, recipe: Recipe, subproblem: Subproblem, control: Control, start: Solution | None
    ) -> Solution:
        exact, single = self.exact, self.single
        if not is_every_row(subproblem.rows, len(exact.diagonal)):
            exact, single = (SubsetKernel(matrix, subproblem.rows) for matrix in (exact, single))
        if self._pairs and np.array_equal(subproblem.rows, self._pairs.rows(subproblem)):
            single = StoredKernel(self._pairs.values(subproblem, control.workers), as_stored=True)
        problem = subproblem.problem(recipe)
        # An indefinite kernel may overflow before the solver sees that there is no optimum.
        is_doubted = recipe.kernel.is_indefinite or recipe.invalid_kernel
        with np.errstate(all="ignore" if is_doubted else None):
            solution = recipe.kernel_solver(problem, exact, control, start, single)
        error = stored_error(solution.offsets, subproblem.shift)
        if not matters(error, recipe, subproblem, solution) or problem.loss.is_hard:
            return solution
        used, rows = np.flatnonzero(solution.coefficients), subproblem.rows
        scores = self.exact.product(rows[used], solution.coefficients[used], rows, control.workers)
        scores = problem.with_offsets(scores, solution.offsets)
        cost = problem.loss.value(scores + error) - problem.loss.value(scores)
        return replace(solution, certificate=with_added_cost(solution.certificate, cost))
