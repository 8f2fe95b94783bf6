"""How a processor computes a `KernelMatrix`: in tiles that stay in cache, spread over threads."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.threads import Workers

# A symmetric product is summed in this many parts, each with a vector of its own: enough to keep
# the threads even, few enough that the vectors do not count.
SYMMETRIC_PARTS = 16
# Less work than this, in units of `cost`, is over before a second thread would wake (50 µs).
WORTH_A_THREAD = 400_000


class TiledKernel(KernelMatrix):
    """A subclass computes one tile, and this class cuts the work into tiles."""

    #: The rows and columns of a tile.
    tile = (512, 512)

    @abstractmethod
    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        """As `block`, for one tile and on one thread."""

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        def fill_strip(strip: slice) -> None:
            self._fill_strip(rows, columns[strip], out, start + strip.start, workers)

        self._spread(fill_strip, len(rows), len(columns), workers)

    def product(self, rows: Array, weights: Array, columns: Array, workers: Workers) -> Array:
        result = np.zeros((*weights.shape[:-1], len(columns)))
        weights = weights.astype(self.dtype)

        def sum_strip(strip: slice) -> None:
            self._add_product(rows, weights, columns[strip], result[..., strip], workers)

        # BLAS sums a matrix of weights, and its order of sums follows the tile's shape.
        self._spread(sum_strip, len(rows), len(columns), workers, fixed=weights.ndim > 1)
        return result

    def symmetric_product(self, rows: Array, weights: Array, workers: Workers) -> Array:
        """From half of the tiles."""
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
