"""Rows a few at a time, so that predicting and analysing take no more memory for more of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse, spans

# A batch's entries: at most 32 MB in float64, and enough to share among many threads.
BATCH_ENTRIES = 1 << 22
# A batch's scores (8 MB). One-vs-one scores every row for every pair of classes.
BATCH_SCORES = 1 << 20
# Fewer rows would not repay reading the support vectors again; more would save little.
FEWEST_ROWS, MOST_ROWS = 256, 2048
# Predicting does so little with a row that checking each batch would show in its time.
PREDICTED_ROWS = 8192


@dataclass(frozen=True, eq=False)
class PreparedRows:
    """Stands for a matrix that is never held whole: `X[rows]` preprocesses just those rows."""

    read: Callable[[Array | slice], Matrix]
    shape: tuple[int, int]
    entries_a_row: int

    def __getitem__(self, rows: Array | slice) -> Matrix:
        return self.read(rows)


def entries_a_row(X: Any) -> int:
    if isinstance(X, PreparedRows):
        return X.entries_a_row
    if is_sparse(X):
        return int(X.nnz // max(X.shape[0], 1))
    shape: tuple[int, ...] = getattr(X, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 1


def row_batches(X: Any, count: int, most_rows: int = MOST_ROWS) -> list[slice]:
    """Cut `count` rows like X's."""
    size = max(BATCH_ENTRIES // max(entries_a_row(X), 1), FEWEST_ROWS)
    return spans(count, max(min(size, most_rows), 1))


def rows_in(X: Any, batch: slice) -> Any:
    """`X[batch]`, by position. SciPy's own slicing takes four times as long as scoring the rows."""
    if not is_sparse(X) or X.format != "csr":
        return getattr(X, "iloc", X)[batch]
    if batch.stop - batch.start == X.shape[0]:
        return X
    starts = X.indptr[batch.start : batch.stop + 1]
    entries, shape = slice(starts[0], starts[-1]), (len(starts) - 1, X.shape[1])
    return type(X)((X.data[entries], X.indices[entries], starts - starts[0]), shape, copy=True)


def gathered(results: Iterable[tuple[slice, Array]], count: int) -> Array:
    """The batches' results as one array, without holding them twice."""
    whole = None
    for batch, result in results:
        if whole is None:
            if len(result) == count:
                return result
            whole = np.empty((count, *result.shape[1:]), result.dtype)
        whole[batch] = result
    assert whole is not None
    return whole
