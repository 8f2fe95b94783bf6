"""The built-in kernels as one form: K(x, x′) = f(z·z′ + h + h′), with z = scale × (x − shift).

    RBF      f = 2^u        scale² = 2γ log₂e    h = −½‖z‖²
    poly     f = u^degree   scale² = γ           h = coef0 / 2
    sigmoid  f = tanh u     scale² = γ           h = coef0 / 2

The shift changes no RBF value, and saves the expansion of ‖x − x′‖² from cancellation.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse
from maxmargin.compute.kernels.kernel import Kernel

# `form` is the degree of a polynomial, or one of these.
RBF, SIGMOID = -1, -2
# The median of this many rows is near enough to the centre.
SAMPLE_ROWS = 255
# Of very wide dense data, that many rows could be most of it, and samples get copied.
WIDE_COLUMNS, WIDE_SAMPLE_ROWS = 4096, 31


def sample_rows(X: Matrix) -> Matrix:
    wide = isinstance(X, np.ndarray) and X.shape[1] > WIDE_COLUMNS
    return X[:: max(1, X.shape[0] // (WIDE_SAMPLE_ROWS if wide else SAMPLE_ROWS))]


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
    return X - scipy.sparse.csr_array(np.ones((X.shape[0], 1))) @ shift


@dataclass(frozen=True, eq=False)
class Embedding:
    form: int
    scale: float
    coef0: float
    shift: Matrix | None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> "Embedding":
        if kernel.name == "rbf":
            return cls(RBF, math.sqrt(2 * kernel.gamma / math.log(2)), 0.0, column_medians(X))
        if kernel.name == "linear":
            return cls(1, 1.0, 0.0, None)
        form = SIGMOID if kernel.name == "sigmoid" else kernel.degree
        return cls(form, math.sqrt(kernel.gamma), kernel.coef0, None)

    def points(self, X: Matrix) -> Matrix:
        """z for each row of X."""
        Z = shifted(X, self.shift)
        Z *= self.scale
        return Z

    def biases(self, squared_norms: Array) -> Array:
        """h for each row."""
        if self.form == RBF:
            return -0.5 * squared_norms
        return np.full(len(squared_norms), 0.5 * self.coef0)

    def diagonal(self, squared_norms: Array) -> Array:
        if self.form == RBF:
            return np.ones(len(squared_norms))
        argument = squared_norms + self.coef0
        with np.errstate(over="ignore"):
            return np.asarray(np.tanh(argument) if self.form == SIGMOID else argument**self.form)

    def sensitivity(self, squared_norms: Array) -> float:
        """How much f magnifies the rounding of its argument."""
        if self.form in (RBF, SIGMOID):
            return 1 + float(squared_norms.max(initial=0))
        return 1.0 + self.form

    def suits_float32(self, squared_norms: Array) -> bool:
        largest = np.abs(self.diagonal(squared_norms)).max()
        in_range = 1 / FLOAT32_RANGE < largest < FLOAT32_RANGE
        return in_range and self.sensitivity(squared_norms) < FLOAT32_SENSITIVITY


# Float32 values then have three good digits at worst, which still makes a useful first solution.
FLOAT32_SENSITIVITY = 1e4
# The solver squares numbers of this size, and float32 ends at 3e38.
FLOAT32_RANGE = 1e12
