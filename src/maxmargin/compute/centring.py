"""A sample of the rows, their centre, and the rows moved to it."""

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Matrix, dense, is_sparse

# The median of this many rows is near enough to the centre.
SAMPLE_ROWS = 255
# Of very wide dense data, that many rows could be most of it, and samples get copied.
WIDE_COLUMNS, WIDE_SAMPLE_ROWS = 4096, 31


def sample_rows(X: Matrix) -> Matrix:
    """Evenly spaced rows, enough to judge the columns by."""
    wide = isinstance(X, np.ndarray) and X.shape[1] > WIDE_COLUMNS
    step = X.shape[0] // (WIDE_SAMPLE_ROWS if wide else SAMPLE_ROWS)
    return X if step <= 1 and is_sparse(X) else X[:: max(1, step)]


def column_medians(X: Matrix) -> Matrix:
    """A central value of each column, as one row: sparse if X is.

    Unlike the mean, it is 0 for a column that is mostly 0, so subtracting it keeps data sparse,
    and makes a column that is mostly 1 sparse too. Nor does an outlier move it.
    """
    sample = sample_rows(X)
    middle = (sample.shape[0] - 1) // 2
    if not is_sparse(X):
        return np.sort(sample, axis=0)[middle : middle + 1].astype(np.float64)
    columns, counts = np.unique(sample.indices, return_counts=True)
    columns = columns[counts > middle]
    medians = np.sort(dense(sample[:, columns]), axis=0)[middle] if len(columns) else np.zeros(0)
    row = (medians.astype(np.float64), columns, [0, len(columns)])
    shift = scipy.sparse.csr_array(row, shape=(1, X.shape[1]))
    shift.eliminate_zeros()
    return shift


def shifted(X: Matrix, shift: Matrix | None) -> Matrix:
    """A new float64 matrix X − shift, sparse if X is."""
    if not is_sparse(X):
        return X.astype(np.float64) if shift is None else X - dense(shift)
    X = scipy.sparse.csr_array(X, dtype=np.float64)
    shift = None if shift is None else scipy.sparse.csr_array(shift)
    if shift is None or shift.nnz == 0:
        return X.copy()
    return X - shift[np.zeros(X.shape[0], np.intp)]  # a product would take memory for every column
