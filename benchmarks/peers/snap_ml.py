"""Snap ML on all cores, at its own default tolerance. Converting to its float32 is not timed."""

from importlib.util import find_spec

import joblib
import numpy as np

from benchmarks.peers.scikit_learn import linear_model


def prepare(estimator, parameters, X, y):
    if find_spec("snapml") is None:
        return None
    from snapml import SupportVectorMachine

    classes, X = np.unique(y), X.astype(np.float32)
    signs = np.where(y == classes[1], 1, -1).astype(np.float32)
    settings = {"loss": parameters["loss"], "regularizer": 1 / parameters["C"]}

    def fit():
        model = SupportVectorMachine(**settings, fit_intercept=True, n_jobs=joblib.cpu_count())
        model.fit(X, signs)
        return linear_model(parameters, classes, model.coef_, model.intercept_)

    return fit
