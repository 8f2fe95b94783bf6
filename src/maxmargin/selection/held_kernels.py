"""One binary subproblem's whole kernel matrix in memory, for all of its folds and values of C."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import add_lines
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.threads import Workers
from maxmargin.training.routes.class_blocks import ClassBlocks
from maxmargin.training.subproblems import Subproblem

#: A value is held in float64 and in float32.
BYTES_PER_VALUE = 12


def held_kernel(
    blocks: ClassBlocks, subproblem: Subproblem, has_float32: bool, workers: Workers
) -> KernelMatrix:
    """It takes the data's row numbers, and is valid until this thread's next call."""
    exact, rows, values = blocks.kernel, blocks.rows(subproblem), blocks.values(subproblem, workers)
    places = np.zeros(len(exact.diagonal), np.intp)
    places[rows] = np.arange(len(rows))
    single = None
    if has_float32:
        copy = workers.scratch.array("held float32", values.shape, np.float32)
        copy[:] = values
        single = HeldKernel(exact, copy, places, None)
    return HeldKernel(exact, values, places, single)


class HeldKernel(TiledKernel):
    """Some rows of `whole`, in memory. A product reads whole lines, and picks its columns after."""

    cost = 1.0

    def __init__(
        self, whole: KernelMatrix, values: Array, places: Array, single: KernelMatrix | None
    ) -> None:
        self._whole, self._values, self._places, self._single = whole, values, places, single
        self._stored = StoredKernel(values, as_stored=True)
        self.dtype, self.sensitivity = values.dtype, whole.sensitivity

    def _diagonal(self) -> Array:
        return self._whole.diagonal

    def in_float32(self) -> KernelMatrix:
        return self._single or self

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        self._stored.fill(self._places[rows], self._places[columns], out, start, workers)

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        self.fill(rows, columns, out, start, workers)

    def product(self, rows: Array, coefficients: Array, columns: Array, workers: Workers) -> Array:
        if coefficients.ndim > 1:
            return super().product(rows, coefficients, columns, workers)
        total = np.zeros(len(self._values))
        add_lines(self._values, self._places[rows], coefficients, 0, total)
        return np.asarray(total[self._places[columns]])

    def symmetric_product(self, rows: Array, coefficients: Array, workers: Workers) -> Array:
        return self.product(rows, coefficients, rows, workers)
