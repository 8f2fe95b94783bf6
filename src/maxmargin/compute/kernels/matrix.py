"""A matrix of kernel values that is never stored whole, and the operations that solvers use."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, spans
from maxmargin.compute.threads import Workers

# A symmetric product is summed in this many parts, each with a vector of its own: enough to keep
# the threads even, few enough that the vectors do not count.
SYMMETRIC_PARTS = 16
# Less work than this, in units of `cost`, is over before a second thread would wake (50 µs).
WORTH_A_THREAD = 400_000


class KernelMatrix(ABC):
    """K[i, j] = K(row i, column j). Both are the training rows, except after `against`.

    Subclasses compute one tile; this class cuts the work into tiles and spreads them over threads.
    """

    dtype: Any = np.dtype(np.float64)
    #: The time for one value, roughly in processor cycles.
    cost: float = 1.0
    #: The rows and columns of a tile.
    tile = (512, 512)
    #: How many times the unit roundoff a value's error can be, relative to the diagonal.
    sensitivity: float = 1.0
    #: Whether several threads may ask for values at once.
    concurrent = True
    #: Whether its values are those of `embedding`'s form.
    is_embedded = False

    @cached_property
    def diagonal(self) -> Array:
        """K[i, i] for every row, in float64."""
        return self._diagonal()

    @abstractmethod
    def _diagonal(self) -> Array: ...

    @abstractmethod
    def against(self, X: Matrix) -> "KernelMatrix":
        """The same rows, with the rows of X as the columns."""

    @abstractmethod
    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        """Write K[rows, columns] into the C-contiguous `out`, from its column `start`."""

    def rounded(self) -> "KernelMatrix":
        """The same matrix in float32, where that is faster and accurate enough to start with."""
        return self

    def focus(self, rows: Array) -> None:  # noqa: B027
        """A hint that many values among these rows are about to be asked for."""

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        """As `fill`, for any size."""

        def fill_strip(strip: slice) -> None:
            self._fill_strip(rows, columns[strip], out, start + strip.start, workers)

        self._spread(fill_strip, len(rows), len(columns), workers)

    def product(self, rows: Array, weights: Array, columns: Array, workers: Workers) -> Array:
        """weights @ K[rows, columns], in float64. `weights` is a vector or a matrix."""
        result = np.zeros((*weights.shape[:-1], len(columns)))
        weights = weights.astype(self.dtype)

        def sum_strip(strip: slice) -> None:
            self._add_product(rows, weights, columns[strip], result[..., strip], workers)

        # BLAS sums a matrix of weights, and its order of sums follows the tile's shape.
        self._spread(sum_strip, len(rows), len(columns), workers, fixed=weights.ndim > 1)
        return result

    def symmetric_product(self, rows: Array, weights: Array, workers: Workers) -> Array:
        """K[rows, rows] @ weights from half of the tiles."""
        if len(rows) <= 2 * self.tile[1]:
            return self.product(rows, weights, rows, workers)
        strips = self._strips(len(rows), self.tile[1])

        def sum_part(first: int) -> Array:
            total = np.zeros(len(rows))
            for strip in strips[first::SYMMETRIC_PARTS]:
                self._add_product(rows[strip], weights[strip], rows[strip], total[strip], workers)
                for above, values in self._tiles(rows[: strip.start], rows[strip], workers):
                    total[strip] += weights[above] @ values
                    total[above] += values @ weights[strip]
            return total

        parts = range(min(SYMMETRIC_PARTS, len(strips)))[::-1]
        return np.asarray(sum(workers.map(sum_part, parts, None if self.concurrent else 1)))

    def _add_product(
        self, rows: Array, weights: Array, columns: Array, total: Array, workers: Workers
    ) -> None:
        for part, values in self._tiles(rows, columns, workers):
            total += weights[..., part] @ values

    def _fill_strip(
        self, rows: Array, columns: Array, out: Array, start: int, workers: Workers
    ) -> None:
        for part in spans(len(rows), self.tile[0]):
            self.fill(rows[part], columns, out[part], start, workers)

    def _tiles(
        self, rows: Array, columns: Array, workers: Workers
    ) -> Iterator[tuple[slice, Array]]:
        """K[rows[part], columns] for each part of the rows. Each tile overwrites the last."""
        for part in spans(len(rows), self.tile[0]):
            yield part, self._tile(rows[part], columns, workers)

    def _tile(self, rows: Array, columns: Array, workers: Workers) -> Array:
        workers.check()
        values = workers.scratch.array("tile", (len(rows), len(columns)), self.dtype)
        self.fill(rows, columns, values, 0, workers)
        return values

    def _spread(
        self, task: Any, n_rows: int, n_columns: int, workers: Workers, fixed: bool = False
    ) -> None:
        if n_rows:
            small = n_rows * n_columns * self.cost < WORTH_A_THREAD
            width = self.tile[1] if fixed else self._strip_width(n_rows, n_columns, workers.count)
            alone = small or not self.concurrent
            workers.map(task, self._strips(n_columns, width), at_once=1 if alone else None)

    def _strip_width(self, n_rows: int, n_columns: int, threads: int) -> int:
        return self.tile[1]

    @staticmethod
    def _strips(count: int, width: int) -> list[slice]:
        return [slice(start, min(start + width, count)) for start in range(0, count, width)]


class SubsetKernel(KernelMatrix):
    """Some rows of a square kernel matrix, numbered from 0. Nothing is copied."""

    def __init__(self, whole: KernelMatrix, rows: Array) -> None:
        self._whole, self._rows = whole, rows
        self.dtype, self.cost, self.sensitivity = whole.dtype, whole.cost, whole.sensitivity
        self.concurrent = whole.concurrent

    def _diagonal(self) -> Array:
        return np.asarray(self._whole.diagonal[self._rows])

    def against(self, X: Matrix) -> KernelMatrix:
        raise TypeError("a subset is for training only")

    def focus(self, rows: Array) -> None:
        self._whole.focus(self._rows[rows])

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        self._whole.fill(self._rows[rows], self._rows[columns], out, start, workers)

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        self._whole.block(self._rows[rows], self._rows[columns], out, workers, start)

    def product(self, rows: Array, weights: Array, columns: Array, workers: Workers) -> Array:
        return self._whole.product(self._rows[rows], weights, self._rows[columns], workers)

    def symmetric_product(self, rows: Array, weights: Array, workers: Workers) -> Array:
        return self._whole.symmetric_product(self._rows[rows], weights, workers)
