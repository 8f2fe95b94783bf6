"""Picks the way to compute a kernel matrix from the kernel and the shape of the data."""

from functools import partial

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse, spans
from maxmargin.compute.centring import sample_rows
from maxmargin.compute.kernels.blas import BlasKernel
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.integers.matrix import GridKernel
from maxmargin.compute.kernels.integers.rows import IntegerRows, grid_step
from maxmargin.compute.kernels.kernel import RBF, Kernel
from maxmargin.compute.kernels.panels.matrix import PanelKernel
from maxmargin.compute.kernels.supplied import FunctionKernel, StoredKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.threads import Workers

# Up to this many nonzeros a row, a panel stays in the first-level cache and beats BLAS.
SHORT_ROW = 64
# Beyond that, a nonzero in a panel costs about as much as four entries in BLAS.
PANEL_DENSITY = 0.25
# Past this, expanding ‖x − x′‖² would leave fewer than nine good digits of an RBF value.
EXPANSION_SENSITIVITY = 1e7
# In sparse rows, the entries with γ x² below this keep those digits under the expansion.
LARGE_ENTRY = 1e3


def kernel_matrix(
    kernel: Kernel, X: Matrix, workers: Workers | None = None, like: Matrix | None = None
) -> TiledKernel:
    """The float64 kernel matrix of the rows of X, laid out to suit them or the rows `like`."""
    if kernel.is_precomputed:
        return StoredKernel(dense(X))
    if kernel.function is not None:
        return FunctionKernel(kernel.function, X, X)
    if kernel.family.values is not None:
        return FunctionKernel(partial(kernel.family.values, kernel), X, X, concurrent=True)
    like, workers = X if like is None else like, workers or Workers()
    expansion = Expansion.of(kernel, like)
    matrix = (PanelKernel.of if _suits_panels(expansion, like) else _of_long_rows)(
        expansion, X, workers
    )
    if expansion.form == RBF and not matrix.sensitivity < EXPANSION_SENSITIVITY:
        return FunctionKernel(partial(_rbf_by_differences, kernel.gamma), X, X)
    return matrix


def _of_long_rows(expansion: Expansion, X: Matrix, workers: Workers) -> TiledKernel:
    general = partial(BlasKernel.of, expansion, X)
    rows = IntegerRows.on_grid(expansion, X, workers, grid_step(expansion, X))
    return general(workers) if rows is None else GridKernel(rows, general, workers)


def _suits_panels(expansion: Expansion, X: Matrix) -> bool:
    if X.shape[1] <= SHORT_ROW:
        return True
    sample = expansion.points(sample_rows(X))
    entries = (sample.nnz if is_sparse(sample) else np.count_nonzero(sample)) / sample.shape[0]
    return bool(entries <= max(SHORT_ROW, PANEL_DENSITY * X.shape[1]))


def _rbf_by_differences(gamma: float, A: Matrix, B: Matrix) -> Array:
    from scipy.spatial.distance import cdist

    with np.errstate(over="ignore"):
        if not (is_sparse(A) or is_sparse(B)):
            return np.asarray(np.exp(-gamma * cdist(A, B, "sqeuclidean")))
        # Only the columns with large entries need differences; the rest stay sparse.
        both = scipy.sparse.vstack([scipy.sparse.csr_array(M, dtype=float) for M in (A, B)], "csr")
        large = np.unique(both.indices[gamma * both.data**2 > LARGE_ENTRY])
        split, small = A.shape[0], both.copy()
        small.data[np.isin(small.indices, large)] = 0
        norms = (small**2).sum(axis=1)
        distances = norms[:split, None] + norms[split:] - 2 * dense(small[:split] @ small[split:].T)
        for batch in spans(len(large), 256):
            columns = dense(both[:, large[batch]])
            distances += cdist(columns[:split], columns[split:], "sqeuclidean")
        return np.asarray(np.exp(-gamma * np.maximum(distances, 0)))
