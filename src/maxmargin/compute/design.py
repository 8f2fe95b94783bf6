"""The data matrix as the linear solvers see it: a few products, the same for dense and sparse."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin.compute import row_loops
from maxmargin.compute.arrays import (
    SMALL_BATCH_ENTRIES,
    Array,
    Matrix,
    dense,
    is_mapped,
    is_sparse,
    spans,
)
from maxmargin.compute.centring import sample_rows
from maxmargin.compute.packing import compress
from maxmargin.compute.threads import Workers

# Dense data with fewer nonzeros than this is faster, and smaller, compressed.
SPARSE_DENSITY = 0.3
# Below this many entries the conversion costs more than it saves.
WORTH_COMPRESSING = 1 << 16
# Entries in one thread's share of a product: about 100 µs of work.
SPAN_ENTRIES = 1 << 17
# A sum over rows is split into at most this many spans, since each has an accumulator of its own.
MOST_SPANS = 8
# Large accumulators get fewer spans, down to two, so that together they stay near 32 MB.
ACCUMULATOR_ENTRIES = 1 << 22
#: Adds the share of a span of rows to a total.
Adder = Callable[[slice, Array], None]


class Design:
    """Dense data in C order is used where it lies; so are CSR's values if they are float64."""

    def __init__(self, X: Matrix) -> None:
        n, d = self.shape = X.shape
        self._dense: Array | None = None
        features: Array | None = None
        if is_sparse(X):
            narrow = X.indices.dtype == np.int32
            features = X.indices.view(np.uint32) if narrow else X.indices.astype(np.uint32)
            starts, values = X.indptr.astype(np.uint64), X.data.astype(np.float64, copy=False)
        elif _is_worth_compressing(X):
            starts, features, values, _ = compress(X, None, 1.0)
        else:
            self._dense = _for_row_loops(X)
            starts, values = np.arange(n + 1, dtype=np.uint64) * np.uint64(d), self._dense.ravel()
        features = None if features is None else _frozen(features)
        #: The arguments that `row_loops` takes. `features` is None for dense rows.
        self.rows: tuple[Array, Any, Array] = starts, features, _frozen(values)
        self.row_length = max(len(values) / n, 1.0)
        self._every_row = np.arange(n)

    @cached_property
    def squared_norms(self) -> Array:
        norms = np.empty(self.shape[0])
        row_loops.squared_norms(self.rows[0], self.rows[2], norms)
        return norms

    def times(self, w: Array, workers: Workers, rows: Array | None = None) -> Array:
        """X[rows] @ w."""
        rows = self._every_row if rows is None else rows
        out = np.empty(len(rows))
        cuts = self._cuts(len(rows), self.row_length)
        workers.map(lambda span: row_loops.times(*self.rows, rows[span], w, out[span]), cuts)
        return out

    def absolute_times(self, w: Array) -> Array:
        """|X| @ |w|: the size of each score's terms before they cancel."""
        sizes, batch = np.abs(w), max(1, int(SMALL_BATCH_ENTRIES / self.row_length))
        blocks = (self.matrix[rows] for rows in spans(self.shape[0], batch))
        return np.concatenate([abs(rows.astype(np.float64)) @ sizes for rows in blocks])

    def transposed_times(
        self,
        coefficients: Array,
        workers: Workers,
        rows: Array | None = None,
        squared: bool = False,
    ) -> Array:
        """coefficients @ X[rows], or with X's entries squared. A 0 costs nothing."""
        chosen = self._every_row if rows is None else rows

        def add(span: slice, total: Array) -> None:
            row_loops.add_rows(*self.rows, chosen[span], coefficients[span], squared, total)

        return self._sum(add, len(chosen), self.row_length, (self.shape[1],), workers)

    def column_sizes(self, workers: Workers) -> Array:
        """Each column's root mean square."""
        n = self.shape[0]
        return np.sqrt(self.transposed_times(np.full(n, 1 / n), workers, squared=True))

    def column_gram(self, rows: Array, coefficients: Array, workers: Workers) -> Array:
        """The lower triangle, at least, of X[rows]ᵀ diag(coefficients) X[rows]."""
        d = self.shape[1]

        def add_sparse(span: slice, total: Array) -> None:
            row_loops.add_outer_products(*self.rows, rows[span], coefficients[span], total)

        def add_dense(span: slice, total: Array) -> None:
            for batch in spans(span.stop - span.start, max(d, SMALL_BATCH_ENTRIES // d)):
                workers.check()
                chosen, own = rows[span][batch], coefficients[span][batch, None]
                total += _weighted_gram(self.matrix[chosen], own)

        if self._dense is None and self.row_length < SPARSE_DENSITY * d:
            return self._sum(add_sparse, len(rows), self.row_length**2 / 2, (d, d), workers)
        return self._sum(add_dense, len(rows), d + d * d / 32, (d, d), workers)

    def row_gram(self, rows: Array, column_coefficients: Array, workers: Workers) -> Array:
        """X[rows] diag(column_coefficients) X[rows]ᵀ. None of those is negative."""
        d, scales = self.shape[1], np.sqrt(column_coefficients)
        if self._dense is None and self.row_length < SPARSE_DENSITY * d:
            scaled = self.matrix[rows] * scales
            return dense(scaled @ scaled.T)
        gram, chosen = np.zeros((len(rows),) * 2), None
        if self._dense is None:
            chosen = self.matrix[rows].tocsc()
        for batch in spans(d, max(256, SMALL_BATCH_ENTRIES // len(rows))):
            workers.check()
            block = self.matrix[rows, batch] if chosen is None else dense(chosen[:, batch])
            scaled = block * scales[batch]
            gram += scaled @ scaled.T
        return gram

    def batches(self, count: int, visits: int = 1) -> list[slice]:
        """Slices of `count` rows, each short enough for a loop that cannot be interrupted."""
        return spans(count, max(1, int(row_loops.ENTRIES_AT_ONCE / self.row_length / visits)))

    def take(self, rows: Array) -> "Design":
        return Design(self.matrix[rows])

    def by_columns(
        self, rows: Array, columns: Array, constant: float
    ) -> tuple[Array, Array, Array]:
        """X[rows, columns] and then a constant column, as CSC's (starts, rows, values)."""
        n, every = len(rows), np.arange(len(rows), dtype=np.uint32)
        if self._dense is None:
            block = self.matrix[rows][:, columns].tocsc()
            starts = np.append(block.indptr, block.nnz + n).astype(np.uint64)
            places = np.concatenate([block.indices.astype(np.uint32), every])
            return starts, places, np.append(block.data, np.full(n, constant))
        values = np.full((len(columns) + 1, n), constant)
        for batch in spans(n, max(1, SMALL_BATCH_ENTRIES // len(values))):
            values[:-1, batch] = self._dense[np.ix_(rows[batch], columns)].T
        starts = np.arange(len(values) + 1, dtype=np.uint64) * np.uint64(n)
        return starts, np.tile(every, len(values)), values.ravel()

    @cached_property
    def matrix(self) -> Matrix:
        if self._dense is not None:
            return self._dense
        starts, features, values = self.rows
        assert features is not None
        index = np.int32 if len(values) < 2**31 else np.int64
        arrays = values, features.view(np.int32), starts.astype(index)
        return scipy.sparse.csr_array(arrays, shape=self.shape)

    @staticmethod
    def _cuts(count: int, work: float, accumulator: int = 1) -> list[slice]:
        most = min(max(ACCUMULATOR_ENTRIES // accumulator, 2), MOST_SPANS)
        n_spans = int(min(count * work // max(SPAN_ENTRIES, 8 * accumulator), most))
        if n_spans < 2:
            return [slice(0, count)]
        # An even number, for the sake of two threads.
        return spans(count, -(-count // (n_spans - n_spans % 2)))

    def _sum(self, add: Adder, count: int, work: float, shape: Any, workers: Workers) -> Array:
        def sum_span(span: slice) -> Array:
            total = np.zeros(shape)
            add(span, total)
            return total

        cuts = self._cuts(count, work, math.prod(shape))
        total, *others = workers.map(sum_span, cuts)
        for other in others:
            total += other
        return total


def _weighted_gram(copied: Matrix, coefficients: Array) -> Array:
    block = dense(copied).astype(np.float64, copy=False)
    if coefficients.min() < 0:
        return np.asarray((block * coefficients).T @ block)
    block *= np.sqrt(coefficients)
    return np.asarray(block.T @ block)  # the symmetric product is half the work


def _for_row_loops(X: Array) -> Array:
    """The loops convert each integer as they read it. But they are compiled for each type anew, so
    small data is converted instead."""
    if X.dtype.kind in "iub" and X.dtype.isnative and X.size > SMALL_BATCH_ENTRIES:
        return np.ascontiguousarray(X.view(np.uint8) if X.dtype == bool else X)
    return np.ascontiguousarray(X, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)


def _is_worth_compressing(X: Array) -> bool:
    """Never a memory-mapped array, which may be larger than memory."""
    if X.size <= WORTH_COMPRESSING or is_mapped(X):
        return False
    # A compressed entry takes 12 bytes, so narrow integers must be sparser to be no larger.
    return bool(np.mean(sample_rows(X) != 0) < min(SPARSE_DENSITY, X.itemsize / 12))


def _frozen(array: Array) -> Any:
    """Read-only and writable arrays would each be compiled for."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
