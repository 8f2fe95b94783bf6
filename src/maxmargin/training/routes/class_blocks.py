"""Kernel values that class pairs share.

A pair's matrix is its two classes' own blocks and the block between them, twice. Each own block is
computed once and serves all of its class's pairs, so a pair costs a quarter of its matrix.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import WORTH_KEEPING
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.threads import Workers
from maxmargin.solvers.control import Control
from maxmargin.training.subproblems import BinaryTask

# Larger pairs are solved from a fraction of their matrix, so that even a quarter is no saving.
LARGEST_PAIR = 2560


class PairKernels:
    def __init__(self, kernel: KernelMatrix, members: dict[int, Array], workers: Workers) -> None:
        self._kernel, self._members = kernel, members
        self._own = {k: np.empty((len(rows),) * 2, kernel.dtype) for k, rows in members.items()}
        for k, rows in members.items():
            kernel.block(rows, rows, self._own[k], workers)
        self.nbytes = sum(block.nbytes for block in self._own.values())

    @classmethod
    def where_worthwhile(
        cls, kernel: KernelMatrix, tasks: list[BinaryTask], control: Control
    ) -> "PairKernels | None":
        """None if computing a value again is cheaper than copying it, or memory is short."""
        if kernel.cost <= WORTH_KEEPING or kernel.dtype != np.float32:
            return None
        members = {}
        for task in tasks:
            if task.sides is None or task.sides[1] is None or len(task.rows) > LARGEST_PAIR:
                return None
            members[task.sides[0]] = task.rows[task.y > 0]
            members[task.sides[1]] = task.rows[task.y < 0]
        entries = sum(len(rows) ** 2 for rows in members.values())
        entries += max(len(task.rows) for task in tasks) ** 2
        fits = 2 * entries * kernel.dtype.itemsize <= control.cache_bytes
        return cls(kernel, members, control.workers) if fits else None

    def matrix(self, task: BinaryTask, workers: Workers) -> KernelMatrix | None:
        """The pair's whole matrix, valid until this thread's next call; None for other tasks."""
        if task.sides is None or task.sides[1] is None:
            return None
        first, second = self._members[task.sides[1]], self._members[task.sides[0]]
        if not np.array_equal(task.rows, np.concatenate([first, second])):
            return None
        split = len(first)
        values = workers.scratch.array("pair", (len(task.rows),) * 2, self._kernel.dtype)
        values[:split, :split] = self._own[task.sides[1]]
        values[split:, split:] = self._own[task.sides[0]]
        self._kernel.block(first, second, values, workers, start=split)
        values[split:, :split] = values[:split, split:].T
        return StoredKernel(values, as_stored=True)
