"""Writing data in the LIBSVM (svmlight) text format."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse

from maxmargin.compute.arrays import Array, small_batches
from maxmargin.formats.streams import PathLike, compressed_write


def write_svmlight(X: Any, y: Any, path: PathLike, zero_based: bool = False) -> None:
    """Write data in the LIBSVM (svmlight) format, so that `read_svmlight` gives it back exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        Finite numbers. Zeros are left out, except one that records an empty last column.
    y : array-like of shape (n_rows,)
        Finite numbers.
    path : str or path
        Compressed if it ends in .gz, .bz2 or .xz; "-" is standard output.
    zero_based : bool, default False
        Whether the first column has index 0 rather than 1.
    """
    X, y = X.tocsr() if issparse(X) else _real(X, "X"), _real(y, "y")
    if X.ndim != 2 or y.shape != X.shape[:1] or not len(y):
        raise ValueError(f"X must have rows, and y one label a row; got {X.shape} and {y.shape}")
    base, last = 0 if zero_based else 1, X.shape[1] - 1
    has_width = last < 0
    with compressed_write(path) as file:
        for rows in small_batches(X):
            batch = csr_matrix(X[rows], copy=True)
            batch.sum_duplicates()
            batch.eliminate_zeros()
            values, indices = _words(_real(batch.data, "X"), "X"), (batch.indices + base).tolist()
            entries = [f" {index}:{value}" for index, value in zip(indices, values, strict=True)]
            labelled = zip(_words(y[rows], "y"), pairwise(batch.indptr.tolist()), strict=True)
            lines = [label + "".join(entries[start:end]) for label, (start, end) in labelled]
            has_width = has_width or last in batch.indices
            if rows.stop == len(y) and not has_width:
                lines[-1] += f" {last + base}:0"
            file.write(("\n".join(lines) + "\n").encode())


def _real(values: Any, name: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"LIBSVM text holds real numbers only, but {name} has type {array.dtype}")
    return array


def _words(numbers: Array, name: str) -> list[str]:
    """The shortest text that reads back as each number."""
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} holds NaN or infinity, which LIBSVM text cannot")
    return [repr(number).removesuffix(".0") for number in numbers.astype(float).tolist()]
