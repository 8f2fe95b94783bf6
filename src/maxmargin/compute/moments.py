"""Means and variances of the data. A row's weight counts as repeating it."""

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse, small_batches

# A smaller share of the weight without an entry in a column is only the rounding of the total.
LEAST_ABSENT = 1e-12


def column_moments(X: Matrix, sample_weights: Array) -> tuple[Array, Array]:
    """Each column's mean and variance."""
    total, d = sample_weights.sum(), X.shape[1]
    if is_sparse(X):
        own, columns = np.repeat(sample_weights, np.diff(X.indptr)), X.indices.astype(np.intp)
        means = np.bincount(columns, own * X.data, d) / total
        absent = 1 - np.bincount(columns, own, d) / total
        stored = np.bincount(columns, own * (X.data - means[columns]) ** 2, d) / total
        return means, stored + np.where(absent > LEAST_ABSENT, absent, 0) * means**2
    # Measured from the heaviest row, one pass is nearly as exact as two, and a constant column has
    # a variance of exactly 0.
    origin, (sums, squares) = X[np.argmax(sample_weights)].astype(np.float64), np.zeros((2, d))
    for batch in small_batches(X):
        centred = X[batch] - origin
        sums += sample_weights[batch] @ centred
        squares += sample_weights[batch] @ np.square(centred, out=centred)
    return origin + sums / total, np.maximum(squares / total - (sums / total) ** 2, 0)


def entry_moments(X: Matrix, sample_weights: Array) -> tuple[float, float]:
    """The mean and variance of all the entries together."""
    if not is_sparse(X):
        return pooled_moments(*column_moments(X, sample_weights), np.ones(X.shape[1]))
    # The stored entries are one group, and the zeros another.
    counts = np.diff(X.indptr)
    sizes = np.array([sample_weights @ counts, sample_weights @ (X.shape[1] - counts)])
    if not sizes[0]:
        return 0.0, 0.0
    means, variances = column_moments(X.data[:, None], np.repeat(sample_weights, counts))
    return pooled_moments(np.append(means, 0), np.append(variances, 0), sizes)


def pooled_moments(means: Array, variances: Array, sizes: Array) -> tuple[float, float]:
    """Those of the union of some groups, from each group's own."""
    shares = sizes / sizes.sum()
    mean = means[sizes.argmax()] + shares @ (means - means[sizes.argmax()])  # exact if all agree
    return float(mean), float(shares @ (variances + (means - mean) ** 2))
