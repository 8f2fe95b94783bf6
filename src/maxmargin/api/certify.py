"""A model's certificate, recomputed from the model and its training data alone."""

from dataclasses import replace
from typing import Any

from sklearn.base import clone

from maxmargin.compute.threads import team
from maxmargin.estimators.core.access import model_of
from maxmargin.estimators.core.base import Estimator
from maxmargin.estimators.dask.collections import refuse_dask
from maxmargin.estimators.perceptron import Perceptron
from maxmargin.solvers.certificate import Certificate
from maxmargin.training.recheck import recheck


def certify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """How close to optimal a fitted model is on its training data, in float64 throughout.

    Nothing is taken from the fit but the model. Its own multipliers give the lower bound; a linear
    model without any is compared with a fresh solve.

    Parameters
    ----------
    model : estimator
        A fitted estimator from this package or from `sklearn.svm`. It is judged on its own problem
        (its loss, C and treatment of the offset), and against its own `tol`.
    X, y, sample_weight
        As they were given to `fit`.
    """
    estimator = getattr(model, "best_estimator_", model)
    if not isinstance(estimator, Estimator):
        from maxmargin.api.scikit_learn import from_sklearn

        estimator = from_sklearn(estimator)
    fitted = model_of(estimator)
    if isinstance(estimator, Perceptron):
        return fitted.certificate
    if "n_landmarks" in fitted.parameters:
        raise ValueError("certify judges exact problems, and this model solves an approximate one.")
    if not {"C", "nu"} & fitted.parameters.keys():
        raise ValueError("This model does not record its C or nu, so its problem is not known.")
    refuse_dask(X)
    rows, blank = estimator._rows(X), clone(estimator)
    data = blank._prepare(rows, y, sample_weight)
    if fitted.class_weights is not None and len(fitted.class_weights) == len(data.class_weights):
        data = replace(data, class_weights=fitted.class_weights)
    recipe = replace(blank._recipe(data), kernel=fitted.kernel)
    limits = replace(blank._limits(), max_iter=float("inf"), max_time=float("inf"))
    with team(estimator.n_jobs) as workers:
        return recheck(fitted, data, recipe, limits.control(workers))
