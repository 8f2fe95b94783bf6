"""Means and variances of the data. A row's weight counts as repeating it."""

from collections.abc import Callable

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse, small_batches

# A smaller share of the weight without an entry in a column is only the rounding of the total.
LEAST_ABSENT = 1e-12


def column_moments(
    X: Matrix, sample_weights: Array, origin: Array, unit: Array
) -> tuple[Array, Array]:
    """Each column's mean and variance, measured from its `origin` and in its `unit`."""
    total, d = sample_weights.sum(), X.shape[1]
    if not is_sparse(X):

        def average(of: Callable[[Array], Array]) -> Array:
            terms = (of((X[b] - origin) / unit) * sample_weights[b, None] for b in small_batches(X))
            return np.asarray(sum(each.sum(axis=0) for each in terms) / total)

        means = average(lambda values: values)
        return means, average(lambda values: (values - means) ** 2)
    own, columns = np.repeat(sample_weights, np.diff(X.indptr)), X.indices.astype(np.intp)
    stored = (X.data - origin[columns]) / unit[columns]
    absent = total - np.bincount(columns, own, d)
    zero = np.where(absent > LEAST_ABSENT * total, -origin / unit, 0)
    means = (np.bincount(columns, own * stored, d) + absent * zero) / total
    squares = np.bincount(columns, own * (stored - means[columns]) ** 2, d)
    return means, (squares + absent * (zero - means) ** 2) / total


def entry_moments(X: Matrix, sample_weights: Array) -> tuple[float, float]:
    """The mean of all the entries together, and columns × their variance."""
    d, shares = X.shape[1], sample_weights / sample_weights.sum()
    if is_sparse(X):
        counts = np.diff(X.indptr)
        own = np.repeat(shares, counts)
        mean = own @ X.data / d
        return mean, own @ (X.data - mean) ** 2 + shares @ (d - counts) * mean**2
    # About a rough mean, one pass is as exact as two.
    rough, total, squares = float(X[np.argmax(sample_weights)].mean(dtype=np.float64)), 0.0, 0.0
    for batch in small_batches(X):
        centred = np.subtract(X[batch], rough, dtype=np.float64)
        total += (shares[batch] @ centred).sum()
        squares += shares[batch] @ np.einsum("ij,ij->i", centred, centred)
    return rough + total / d, squares - total**2 / d
