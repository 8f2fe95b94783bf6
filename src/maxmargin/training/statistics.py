"""Settings that follow from the data. Sample weights count as repeated rows in all of them."""

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse, slabs
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.partitioned.rows import PartitionedRows
from maxmargin.compute.partitioned.shard import Shard

# Enough rows to show a distance matrix or a misaligned one, and few enough to take no time.
KERNEL_PROBE_ROWS = 48
# Well above the rounding of values that were stored as float32, or printed to six digits.
KERNEL_ROUNDING = 1e-4


def scale_gamma(X: Matrix, weights: Array) -> float:
    """1 / (columns × the variance of all entries), or 1 if that variance is 0."""
    if isinstance(X, PartitionedRows):
        totals, means, spreads = np.transpose([each for each in X.each(_shard_moments) if each])
        mean = np.average(means, weights=totals)
        spread = np.average(spreads + X.shape[1] * (means - mean) ** 2, weights=totals)
    else:
        spread = _entry_moments(X, weights)[1]
    return float(1 / spread) if spread > 1e-300 else 1.0


def _shard_moments(shard: Shard) -> tuple[float, float, float] | None:
    total = shard.weights.sum()
    return (total, *_entry_moments(shard.X, shard.weights)) if total else None


def _entry_moments(X: Matrix, weights: Array) -> tuple[float, float]:
    """The mean of all entries, and columns × their variance."""
    d, shares = X.shape[1], weights / weights.sum()
    if is_sparse(X):
        counts = np.diff(X.indptr)
        entry_shares = np.repeat(shares, counts)
        mean = entry_shares @ X.data / d
        spread = entry_shares @ (X.data - mean) ** 2 + shares @ (d - counts) * mean**2
    else:
        # About a rough mean, one pass is as exact as two.
        rough = float(X[np.argmax(weights)].mean(dtype=np.float64))
        total = squares = 0.0
        for slab in slabs(X):
            centred = np.subtract(X[slab], rough, dtype=np.float64)
            total += (shares[slab] @ centred).sum()
            squares += shares[slab] @ np.einsum("ij,ij->i", centred, centred)
        mean, spread = rough + total / d, squares - total**2 / d
    return float(mean), float(spread)


def is_invalid(kernel: Kernel, X: Matrix) -> bool:
    """Whether a few rows prove that a supplied kernel is not positive semidefinite."""
    rows = np.arange(X.shape[0])[:: -(-X.shape[0] // KERNEL_PROBE_ROWS)]
    probe = kernel.function(X[rows], X[rows]) if kernel.function else X[np.ix_(rows, rows)]
    values = dense(probe).astype(np.float64)
    if values.shape != (len(rows), len(rows)) or not np.isfinite(values).all():
        return False  # Training reports these.
    eigenvalues = np.linalg.eigvalsh(values)
    fault = max(-eigenvalues[0], np.abs(values - values.T).max())
    return bool(fault > KERNEL_ROUNDING * np.abs(eigenvalues).max())


def balanced_class_weights(codes: Array, weights: Array, n_classes: int) -> Array:
    """Weights that give each class the same total. A class without weight is not counted."""
    totals = np.bincount(codes, weights, n_classes)
    present = totals > 0
    return np.asarray(totals.sum() / (present.sum() * np.where(present, totals, np.inf)))
