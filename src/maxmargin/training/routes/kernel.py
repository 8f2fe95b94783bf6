"""From a task to its solution through a kernel matrix, which all the tasks share."""

from dataclasses import replace

import numpy as np

from maxmargin.compute.arrays import Array, is_every_row
from maxmargin.compute.kernels.matrix import KernelMatrix, SubsetKernel
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.threads import Workers
from maxmargin.solvers.certificate import charged
from maxmargin.solvers.control import Control
from maxmargin.solvers.kernel.chunk import largest_block
from maxmargin.solvers.kernel.solver import FLOAT64_ROWS
from maxmargin.solvers.problem import Solution
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.class_blocks import ClassBlocks
from maxmargin.training.routes.intercepts import matters, stored_error
from maxmargin.training.subproblems import BinaryTask

# Tasks whose kernel rows cost less than this are too quick to share among threads.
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
    def __init__(self, exact: KernelMatrix) -> None:
        check_kernel_values(exact)
        self.exact = exact
        self.rounded = exact if len(exact.diagonal) <= FLOAT64_ROWS else exact.rounded()
        self._pairs: ClassBlocks | None = None

    def share(self, tasks: list[BinaryTask], control: Control) -> tuple[Control, int]:
        """Prepare what the tasks have in common. Return their control, and how many run at once.

        Small tasks run side by side, a thread each; large ones in turn, with every thread.
        """
        size = max(len(task.rows) for task in tasks)
        if len(tasks) == 1 or not self.exact.concurrent or size <= FLOAT64_ROWS:
            return control, 1
        self._pairs = ClassBlocks.for_pairs(self.rounded, tasks, control)
        if self._pairs:
            control = replace(control, cache_bytes=control.cache_bytes - self._pairs.nbytes)
        whole = size <= largest_block(control.cache_bytes, 8)
        if not whole and self.rounded.cost * size > SIDE_BY_SIDE_COST:
            return control, 1
        return control, max(1, control.cache_bytes // (16 * min(size, 2048) ** 2))

    def solve(
        self, recipe: Recipe, task: BinaryTask, control: Control, start: Solution | None
    ) -> Solution:
        exact, rounded = self.exact, self.rounded
        if not is_every_row(task.rows, len(exact.diagonal)):
            exact, rounded = SubsetKernel(exact, task.rows), SubsetKernel(rounded, task.rows)
        if self._pairs and np.array_equal(task.rows, self._pairs.rows(task)):
            rounded = StoredKernel(self._pairs.values(task, control.workers), as_stored=True)
        problem = task.problem(recipe)
        # An indefinite kernel may overflow before the solver sees that there is no optimum.
        is_doubted = recipe.kernel.is_indefinite or recipe.invalid_kernel
        with np.errstate(all="ignore" if is_doubted else None):
            solution = recipe.kernel_solver(problem, exact, control, start, rounded)
        error = stored_error(solution.offsets, task.shift)
        if not matters(error, recipe, task, solution) or problem.loss.is_hard:
            return solution
        scores = self.scores(task, solution, task.rows, control.workers)
        scores = problem.with_offsets(scores, solution.offsets)
        cost = problem.loss.value(scores + error) - problem.loss.value(scores)
        return replace(solution, certificate=charged(solution.certificate, cost))

    def scores(self, task: BinaryTask, solution: Solution, rows: Array, workers: Workers) -> Array:
        """w·φ(x) for any rows of the data."""
        used = np.flatnonzero(solution.coefficients)
        return self.exact.product(task.rows[used], solution.coefficients[used], rows, workers)
