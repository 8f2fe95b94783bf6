"""One binary task's whole kernel matrix in memory, for all of its folds and values of C."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import add_lines
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.threads import Workers
from maxmargin.training.routes.class_blocks import ClassBlocks
from maxmargin.training.subproblems import BinaryTask

#: A value is held in float64 and in float32.
BYTES_PER_VALUE = 12


def held_kernel(
    blocks: ClassBlocks, task: BinaryTask, has_float32: bool, workers: Workers
) -> KernelMatrix:
    """It takes the data's row numbers, and is valid until this thread's next call."""
    exact, rows, values = blocks.kernel, blocks.rows(task), blocks.values(task, workers)
    places = np.zeros(len(exact.diagonal), np.intp)
    places[rows] = np.arange(len(rows))
    rounded = None
    if has_float32:
        copy = workers.scratch.array("held float32", values.shape, np.float32)
        copy[:] = values
        rounded = HeldKernel(exact, copy, places, None)
    return HeldKernel(exact, values, places, rounded)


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
