"""A search's `preprocessing`, learned from some of the rows and applied to all."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.estimators.core.table_warnings import TableWarning


def rows_after(preprocessing: Any, X: Any, y: Any, trained: Array) -> Matrix:
    """Every row, as a pipeline that was fitted on the `trained` ones would pass it on.

    y is as the user gave it: by its name, a `TableEncoder` knows a copy of it among the columns.
    """
    transformer, others = clone(preprocessing), np.setdiff1d(np.arange(len(y)), trained)
    # The fit on all the rows has said what was assumed, and a fold is bound to lack some category.
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        parts = [transformer.fit_transform(_safe_indexing(X, trained), _safe_indexing(y, trained))]
        parts += [transformer.transform(_safe_indexing(X, others))] if len(others) else []
    rows = scipy.sparse.vstack(parts, "csr") if is_sparse(parts[0]) else np.concatenate(parts)
    places = np.empty(len(y), np.intp)
    places[np.concatenate([trained, others])] = np.arange(rows.shape[0])
    return rows[places]
