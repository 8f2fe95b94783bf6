"""K = L Lᵀ by pivoted Cholesky, with no more columns than K's rank in float64.

Both forms factor the cosines K_ij / √(K_ii K_jj). On K itself, the rank would end where the longest
row's rounding begins.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from maxmargin.compute.arrays import EPSILON, Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.threads import Workers

# Pivots tried at once: enough for matrix products to run near their full rate.
PIVOTS = 128
# A pivot is taken only if it is this share of the largest that is left, which keeps L stable.
LEAST_PIVOT = 0.01


def factor_of_stored(gram: Array) -> Array:
    lengths = _lengths(gram.diagonal())
    cosines = gram / lengths
    cosines /= lengths[:, None]
    packed, order, rank, _ = dpstrf(cosines.T, lower=True, overwrite_a=True)
    factor = np.zeros((len(gram), max(rank, 1)))
    factor[order - 1, :rank] = np.tril(packed[:, :rank])
    factor *= lengths[:, None]
    return factor


def factor_of(
    kernel: KernelMatrix, most_columns: int, workers: Workers, is_late: Callable[[], object]
) -> Array | None:
    """From the pivots' rows of K alone. None if the rank is higher, or once `is_late()`."""
    lengths = _lengths(kernel.diagonal)
    n, rank = len(lengths), 0
    residuals, noise = kernel.diagonal / lengths**2, n * EPSILON
    columns = np.empty((min(n, most_columns), n))
    while (largest := residuals.max()) > noise:
        if rank == len(columns) or is_late():
            return None
        pivots = np.argsort(-residuals, kind="stable")[: min(PIVOTS, len(columns) - rank)]
        values = np.empty((len(pivots), n))
        kernel.block(pivots, np.arange(n), values, workers)
        values /= lengths
        values /= lengths[pivots, None]
        values -= columns[:rank, pivots].T @ columns[:rank]
        corner, order, taken, _ = dpstrf(values[:, pivots], LEAST_PIVOT * largest, lower=True)
        if taken == 0:
            break
        new = solve_triangular(corner[:taken, :taken], values[order[:taken] - 1], lower=True)
        columns[rank : rank + taken], rank = new, rank + taken
        residuals -= np.einsum("ij,ij->j", new, new)
        residuals[pivots[order[:taken] - 1]] = 0
    return np.multiply(columns[:rank].T, lengths[:, None], order="C") if rank else None


def _lengths(diagonal: Array) -> Array:
    return np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
