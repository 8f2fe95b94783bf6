"""A subproblem's whole kernel matrix, put together from blocks that class pairs share.

A pair's matrix is its two classes' own blocks and the block between them, twice. Each own block is
computed once and serves all of its class's pairs, so a pair costs a quarter of its matrix.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import WORTH_KEEPING
from maxmargin.compute.threads import Workers
from maxmargin.solvers.control import Control
from maxmargin.training.subproblems import Dataset, Subproblem

# Larger pairs are solved from a fraction of their matrix, so that even a quarter is no saving.
LARGEST_PAIR = 2560


def row_groups(data: Dataset) -> list[Array]:
    """The rows of each class; for regression, all the rows as one group."""
    if data.classes is None:
        return [np.arange(len(data.y))]
    return [np.flatnonzero(data.y == code) for code in range(len(data.classes))]


def groups_of(subproblem: Subproblem) -> list[int]:
    """The `row_groups` that a kernel machine's subproblem draws its rows from."""
    return [subproblem.classes[1] or 0, subproblem.classes[0]] if subproblem.classes else [0]


class ClassBlocks:
    """`groups` are each class's rows. Without `keeps_own`, every block is computed afresh."""

    def __init__(
        self, kernel: KernelMatrix, groups: list[Array], keeps_own: bool, workers: Workers
    ) -> None:
        self.kernel, self._groups = kernel, groups
        self._own = [np.empty((len(rows),) * 2, kernel.dtype) for rows in groups if keeps_own]
        for rows, block in zip(groups, self._own, strict=False):
            kernel.block(rows, rows, block, workers)
        self.nbytes = sum(block.nbytes for block in self._own)

    @classmethod
    def for_pairs(
        cls, kernel: KernelMatrix, subproblems: list[Subproblem], control: Control
    ) -> "ClassBlocks | None":
        """For one fit. None if computing a value again beats a copy, or memory is short."""
        if kernel.cost <= WORTH_KEEPING or kernel.dtype != np.float32:
            return None
        members = {}
        for subproblem in subproblems:
            later, earlier = subproblem.classes or (0, None)
            if earlier is None or len(subproblem.rows) > LARGEST_PAIR:
                return None
            members[later] = subproblem.rows[subproblem.y > 0]
            members[earlier] = subproblem.rows[subproblem.y < 0]
        groups = [members[code] for code in sorted(members)]
        largest = max(len(subproblem.rows) for subproblem in subproblems)
        entries = sum(len(rows) ** 2 for rows in groups) + largest**2
        fits = 2 * entries * kernel.dtype.itemsize <= control.cache_bytes
        return cls(kernel, groups, True, control.workers) if fits else None

    def rows(self, subproblem: Subproblem) -> Array:
        """Those of its classes, in the order of `values`."""
        return np.concatenate([self._groups[code] for code in groups_of(subproblem)])

    def values(self, subproblem: Subproblem, workers: Workers) -> Array:
        """Valid until this thread's next call."""
        rows, start = self.rows(subproblem), 0
        values = workers.scratch.array("class blocks", (len(rows),) * 2, self.kernel.dtype)
        for code in groups_of(subproblem):
            own, end = self._groups[code], start + len(self._groups[code])
            if self._own:
                values[start:end, start:end] = self._own[code]
            else:
                self.kernel.block(own, own, values[start:end], workers, start)
            if start:
                self.kernel.block(rows[:start], own, values, workers, start)
                values[start:end, :start] = values[:start, start:end].T
            start = end
        return values
