"""LIBSVM's rule for columns that training never saw: they count in an RBF distance, and no more."""

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Matrix
from maxmargin.model.model import Model


def on_known_columns(model: Model, X: Matrix, first: int) -> tuple[Model, Matrix, int]:
    """CSR data of any width, whose column `first` is the model's first.

    Returns the model to score with, the rows for it, and how many have entries in other columns.
    """
    (n_rows, _), width = X.shape, model.n_features
    norms = np.zeros(n_rows)
    if first or X.shape[1] > width:
        outside = np.flatnonzero((X.indices < first) | (X.indices >= first + width))
        np.hypot.at(norms, np.searchsorted(X.indptr, outside, "right") - 1, X.data[outside])
        X = X[:, first : first + width]
    X = scipy.sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(n_rows, width))
    if norms.any() and model.kernel.family.is_gaussian and model.preprocessing is None:
        # Against support vectors that are zero there, any number of columns act as their norm.
        X = scipy.sparse.hstack([X, scipy.sparse.csr_matrix(norms[:, None])], format="csr")
    return model.widened(X.shape[1]), X, int(np.count_nonzero(norms))
