"""How a processor computes a `KernelMatrix`: in tiles that stay in cache, spread over threads."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.threads import Workers

# A symmetric product is summed in this many shares, each with a vector of its own: enough to keep
# the threads even, few enough that the vectors do not count.
SYMMETRIC_SUMS = 16
# Less work than this, in units of `cost`, is over before a second thread would wake (50 µs).
WORTH_A_THREAD = 400_000
#: Each span of some rows, with its values.
Tiles = Iterator[tuple[slice, Array]]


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
        def fill_span(span: slice) -> None:
            self._fill_span(rows, columns[span], out, start + span.start, workers)

        self._spread(fill_span, len(rows), len(columns), workers)

    def product(self, rows: Array, coefficients: Array, columns: Array, workers: Workers) -> Array:
        result = np.zeros((*coefficients.shape[:-1], len(columns)))
        coefficients = coefficients.astype(self.dtype)

        def sum_span(span: slice) -> None:
            self._add_product(rows, coefficients, columns[span], result[..., span], workers)

        # BLAS sums a matrix of coefficients, and its order of sums follows the tile's shape.
        self._spread(sum_span, len(rows), len(columns), workers, fixed=coefficients.ndim > 1)
        return result

    def symmetric_product(self, rows: Array, coefficients: Array, workers: Workers) -> Array:
        """From half of the tiles."""
        if len(rows) <= 2 * self.tile[1]:
            return self.product(rows, coefficients, rows, workers)
        column_spans = self._fixed_spans(len(rows), self.tile[1])

        def sum_from(first: int) -> Array:
            total = np.zeros(len(rows))
            for span in column_spans[first::SYMMETRIC_SUMS]:
                self._add_product(rows[span], coefficients[span], rows[span], total[span], workers)
                for above, values in self._tiles(rows[: span.start], rows[span], workers):
                    total[span] += coefficients[above] @ values
                    total[above] += values @ coefficients[span]
            return total

        firsts = range(min(SYMMETRIC_SUMS, len(column_spans)))[::-1]
        return np.asarray(sum(workers.map(sum_from, firsts, None if self.concurrent else 1)))

    def _add_product(
        self, rows: Array, coefficients: Array, columns: Array, total: Array, workers: Workers
    ) -> None:
        for row_span, values in self._tiles(rows, columns, workers):
            total += coefficients[..., row_span] @ values

    def _fill_span(
        self, rows: Array, columns: Array, out: Array, start: int, workers: Workers
    ) -> None:
        for row_span in spans(len(rows), self.tile[0]):
            self.fill(rows[row_span], columns, out[row_span], start, workers)

    def _tiles(self, rows: Array, columns: Array, workers: Workers) -> Tiles:
        """K[rows[span], columns] for each span of the rows. Each tile overwrites the last."""
        for row_span in spans(len(rows), self.tile[0]):
            yield row_span, self._tile(rows[row_span], columns, workers)

    def _tile(self, rows: Array, columns: Array, workers: Workers) -> Array:
        workers.check()
        values = workers.scratch.array("tile", (len(rows), len(columns)), self.dtype)
        self.fill(rows, columns, values, 0, workers)
        return values

    def _spread(
        self, work: Any, n_rows: int, n_columns: int, workers: Workers, fixed: bool = False
    ) -> None:
        if n_rows:
            small = n_rows * n_columns * self.cost < WORTH_A_THREAD
            width = self.tile[1] if fixed else self._span_width(n_rows, n_columns, workers.count)
            alone = small or not self.concurrent
            workers.map(work, self._fixed_spans(n_columns, width), at_once=1 if alone else None)

    def _span_width(self, n_rows: int, n_columns: int, threads: int) -> int:
        return self.tile[1]

    @staticmethod
    def _fixed_spans(count: int, width: int) -> list[slice]:
        return [slice(start, min(start + width, count)) for start in range(0, count, width)]
