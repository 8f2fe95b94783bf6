"""Shapley values by their definition: the model's own scores on every subset of the columns."""

from math import factorial

import numpy as np
import pandas as pd
from sklearn.base import is_regressor


def scorer(model):
    return model.predict if is_regressor(model) else model.decision_function


def by_all_subsets(score, X, background):
    """For arrays or pandas frames."""
    d = X.shape[1]
    subsets = (np.arange(2**d)[:, None] >> np.arange(d)) % 2 == 1
    rows, others = (
        np.asarray(own, object if hasattr(own, "iloc") else float) for own in (X, background)
    )
    mixed = np.where(subsets[:, None, None], rows[:, None], others).reshape(-1, d)
    if hasattr(X, "iloc"):
        mixed = pd.DataFrame(mixed, columns=X.columns).astype(X.dtypes.to_dict())
    scores = score(mixed)
    worth = scores.reshape(2**d, len(rows), len(others), *scores.shape[1:]).mean(axis=2)
    values = []
    for j in range(d):
        without = np.flatnonzero(~subsets[:, j])
        sizes = subsets[without].sum(axis=1)
        weights = [factorial(k) * factorial(d - k - 1) / factorial(d) for k in sizes]
        values.append(np.tensordot(weights, worth[without + 2**j] - worth[without], 1))
    return np.stack(values, axis=1)
