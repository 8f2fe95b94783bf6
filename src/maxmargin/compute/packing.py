"""Compiled loops that copy rows into the layouts that the other loops read."""

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse, plain, small_batches
from maxmargin.compute.centring import shifted
from maxmargin.compute.jit import compiled, compiled_sums
from maxmargin.compute.threads import Workers


def compress(
    X: Matrix, shift: Matrix | None, scale: float, workers: Workers | None = None
) -> tuple[Array, Array, Array, Array]:
    """scale × (X − shift) as CSR (starts, features, values), and its rows' squared norms.

    The indices are unsigned, which spares compiled code a test for negative ones.
    """
    if is_sparse(X):
        Z = shifted(X, shift)
        starts, features, values = Z.indptr.astype(np.uint64), Z.indices.astype(np.uint32), Z.data
    else:
        row = np.zeros(X.shape[1]) if shift is None else dense(shift)[0]
        starts, features, values = _nonzeros(X, row, workers or Workers())
    squared_norms = np.empty(X.shape[0])
    _scale_rows(starts, values, scale, squared_norms)
    return starts, features, values, squared_norms


def _nonzeros(X: Array, shift: Array, workers: Workers) -> tuple[Array, Array, Array]:
    """They are counted first, so that they are never held twice."""
    batches, starts = list(small_batches(X)), np.zeros(len(X) + 1, np.uint64)
    ends = np.cumsum([0, *workers.map(lambda rows: np.count_nonzero(X[rows] != shift), batches)])
    features, values = np.empty(ends[-1], np.uint32), np.empty(ends[-1])

    def fill(k: int) -> None:
        rows, size = batches[k], ends[k + 1] - ends[k]
        spare = np.empty(size + 1, np.uint32), np.empty(size + 1)
        _copy_nonzeros(plain(X[rows]), shift, starts[1:][rows], *spare)
        features[ends[k] : ends[k + 1]], values[ends[k] : ends[k + 1]] = (v[:size] for v in spare)

    workers.map(fill, range(len(batches)))
    return starts.cumsum(), features, values


@compiled
def _copy_nonzeros(X: Array, shift: Array, counts: Array, features: Array, values: Array) -> None:
    end = np.uint64(0)
    for i in range(X.shape[0]):
        start = end
        for j in range(X.shape[1]):
            # Writing always and advancing sometimes avoids a branch that cannot be predicted.
            features[end], values[end] = j, X[i, j] - shift[j]
            end += np.uint64(X[i, j] != shift[j])
        counts[i] = end - start


@compiled
def _scale_rows(starts: Array, values: Array, scale: float, squared_norms: Array) -> None:
    for i in range(len(squared_norms)):
        total = 0.0
        for entry in range(starts[i], starts[i + 1]):
            values[entry] *= scale
            total += values[entry] * values[entry]
        squared_norms[i] = total


def expand_rows(X: Matrix, rows: Array, shift: Array, scale: float, out: Array) -> Array:
    """Write scale × (X[rows] − shift) into the first columns of `out`; return the squared norms."""
    if is_sparse(X) or X.dtype != np.float64 or not X.flags.c_contiguous:
        X, rows = X[rows], np.arange(len(rows))
    squared_norms = np.empty(len(rows))
    _expand_rows(plain(X), rows, shift, scale, out, squared_norms)
    return squared_norms


@compiled_sums
def _expand_rows(
    X: Array, rows: Array, shift: Array, scale: float, out: Array, squared_norms: Array
) -> None:
    for k in range(len(rows)):
        source, line, total = X[rows[k]], out[k], 0.0
        for j in range(len(source)):
            value = scale * (source[j] - shift[j])
            line[j] = value
            total += value * value
        squared_norms[k] = total
