"""One binary task's whole kernel matrix in memory, for all of its folds and values of C."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import add_lines
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.threads import Workers
from maxmargin.training.subproblems import BinaryTask, Dataset

#: A value is held in float64 and in float32.
BYTES_PER_VALUE = 12


def row_groups(data: Dataset) -> list[Array]:
    """The rows of each class; for regression, all the rows as one group."""
    if data.classes is None:
        return [np.arange(len(data.y))]
    return [np.flatnonzero(data.y == code) for code in range(len(data.classes))]


def groups_of(task: BinaryTask) -> list[int]:
    """The `row_groups` that a kernel machine's task draws its rows from."""
    return [0] if task.sides is None else [task.sides[1] or 0, task.sides[0]]


class TaskKernels:
    """Makes the tasks' matrices. With `keeps_own`, a class's own block serves all of its pairs."""

    def __init__(
        self,
        exact: KernelMatrix,
        has_float32: bool,
        groups: list[Array],
        keeps_own: bool,
        workers: Workers,
    ) -> None:
        self._exact, self._has_float32, self._groups = exact, has_float32, groups
        self._own = [np.empty((len(rows), len(rows))) for rows in groups if keeps_own]
        for rows, block in zip(groups, self._own, strict=False):
            exact.block(rows, rows, block, workers)

    def matrix(self, task: BinaryTask, workers: Workers) -> KernelMatrix:
        """It takes the data's row numbers, and is valid until this thread's next call."""
        codes = groups_of(task)
        rows = np.concatenate([self._groups[code] for code in codes])
        values = workers.scratch.array("task", (len(rows), len(rows)), np.float64)
        start = 0
        for code in codes:
            own, end = self._groups[code], start + len(self._groups[code])
            if self._own:
                values[start:end, start:end] = self._own[code]
            else:
                self._exact.block(own, own, values[start:end], workers, start)
            if start:
                self._exact.block(rows[:start], own, values, workers, start)
                values[start:end, :start] = values[:start, start:end].T
            start = end
        places = np.zeros(len(self._exact.diagonal), np.intp)
        places[rows] = np.arange(len(rows))
        rounded = None
        if self._has_float32:
            copy = workers.scratch.array("rounded task", values.shape, np.float32)
            copy[:] = values
            rounded = HeldKernel(self._exact, copy, places, None)
        return HeldKernel(self._exact, values, places, rounded)


class HeldKernel(TiledKernel):
    """Some rows of `whole`, in memory. A product reads whole lines, and picks its columns after."""

    cost = 1.0

    def __init__(
        self, whole: KernelMatrix, values: Array, places: Array, rounded: KernelMatrix | None
    ) -> None:
        self._whole, self._values, self._places, self._rounded = whole, values, places, rounded
        self._stored = StoredKernel(values, as_stored=True)
        self.dtype, self.sensitivity = values.dtype, whole.sensitivity

    def _diagonal(self) -> Array:
        return self._whole.diagonal

    def rounded(self) -> KernelMatrix:
        return self._rounded or self

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        self._stored.fill(self._places[rows], self._places[columns], out, start, workers)

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        self.fill(rows, columns, out, start, workers)

    def product(self, rows: Array, weights: Array, columns: Array, workers: Workers) -> Array:
        if weights.ndim > 1:
            return super().product(rows, weights, columns, workers)
        total = np.zeros(len(self._values))
        add_lines(self._values, self._places[rows], weights, 0, total)
        return np.asarray(total[self._places[columns]])

    def symmetric_product(self, rows: Array, weights: Array, workers: Workers) -> Array:
        return self.product(rows, weights, rows, workers)
