"""The way into an estimator, for searches, the API and the workflow.

An estimator's own methods are private, since every public one is a promise to users.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import maxmargin
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.estimators.core.base import Estimator, parameters_of, with_groups
from maxmargin.estimators.validation.parameters import Rules
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified
from maxmargin.training.recipe import Limits, Recipe
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Training


class Posed(NamedTuple):
    """What `fit` would train on, and how."""

    data: Dataset
    recipe: Recipe
    limits: Limits


def pose(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    outputs: bool = False,
) -> Posed:
    """Check all that `fit` checks, and solve nothing. The estimator records X's columns.

    Unless it may have several `outputs`, y must be one column.
    """
    data = with_groups(estimator._prepare(X, y, sample_weight, outputs), groups)
    return Posed(data, recipe_of(estimator, data), estimator._limits())


def recipe_of(estimator: Estimator, data: Dataset | None = None) -> Recipe:
    """Without data, a γ that would follow from it is NaN."""
    if data is not None:
        return estimator._recipe_for(data)
    estimator._check_parameters()
    return estimator._recipe()


def limits_of(estimator: Estimator) -> Limits:
    return estimator._limits()


def responder(estimator: Estimator, data: Dataset, method: str) -> Callable[[Array], Array]:
    """What its `method` would make of a model's scores, with classes as their positions."""
    recipe = estimator._recipe()
    classes = None if data.classes is None else np.arange(len(data.classes))
    scheme: Any = recipe.scheme
    # Only whether there are several problems matters here, and not their intercepts.
    intercepts, task = np.zeros(1 if classes is None else len(classes) - 1), recipe.formulation.task
    outline = Model(
        task, recipe.kernel, 0, intercepts, uncertified(""), classes=classes, scheme=scheme
    )
    informed = copy(estimator)
    informed._model = replace(outline, parameters=parameters_of(estimator))
    informed._predicted = lambda X, finish: finish(X)  # type: ignore[method-assign]
    informed._as_it_stands = informed._fitted  # type: ignore[method-assign]
    return getattr(informed, method)  # type: ignore[no-any-return]


def rules_of(estimator: Estimator) -> Rules:
    return estimator._rules


def fit_watched(estimator: Estimator, *data: Any, **watchers: Any) -> Any:
    """`fit` of (X, y, sample_weight, groups), which also takes an `observer` and a `checkpoint`."""
    return estimator._fit(*data, **watchers)


def rows_for(estimator: Estimator, X: Any) -> Matrix:
    """New rows, checked and preprocessed, as the fitted estimator's Model scores them."""
    return estimator._rows(X)


def model_of(estimator: Any) -> Model:
    """The Model of a fitted estimator, or of the one at the end of any searches and pipelines.

    The steps before that one become the Model's own, or an error names one that cannot.
    """
    fronts, is_searched = [], False
    while not isinstance(estimator, Estimator):
        if hasattr(estimator, "best_estimator_"):
            estimator, is_searched = estimator.best_estimator_, True
        elif hasattr(estimator, "named_steps"):
            from maxmargin.estimators.core.pipelines import behind, flattened  # slow to load

            *steps, estimator = flattened(estimator) or [None]
            fronts += steps
        else:
            kind = type(estimator)
            cure = " Convert it with `from_sklearn`." * kind.__module__.startswith("sklearn.svm")
            raise TypeError(f"Expected a maxmargin estimator, got {kind.__name__}.{cure}")
    model = estimator._as_it_stands()
    if is_searched:
        model = replace(model, is_searched=True)
    return behind(fronts, model) if fronts else model


def from_model(model: Model) -> Any:
    """The fitted estimator that `model.estimator` names. Missing parameters get their defaults."""
    kind = getattr(maxmargin, model.estimator, None) if model.estimator in dir(maxmargin) else None
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"This version of maxmargin has no estimator named {model.estimator!r}.")
    estimator = kind()
    estimator.set_params(**model.parameters)
    estimator._adopt(model)
    return estimator


def standing_for(
    estimator: Estimator, model: Model, calibrated_by: Training | None = None
) -> Estimator:
    """A copy that is fitted as this model; with probabilities, if its training is given."""
    fitted = copy(estimator)
    if calibrated_by is not None:
        model = fitted._calibrated(calibrated_by, model)
    fitted._adopt(replace(model, estimator=type(fitted).__name__, parameters=parameters_of(fitted)))
    return fitted


def knowing_scores(fitted: Estimator, X: Any, scores: Array) -> Estimator:
    """A copy that answers for this X from these scores, and computes any others."""
    # A scorer may change its rows before it predicts, as permutation importance does.
    known = X.copy() if isinstance(X, np.ndarray) and X.dtype != object else None

    def predicted(rows: Any, finish: Callable[[Array], Array]) -> Array:
        same = rows is X and known is not None and np.array_equal(rows, known)
        return finish(scores.copy()) if same else fitted._predicted(rows, finish)

    informed = copy(fitted)
    informed._predicted = predicted  # type: ignore[method-assign, assignment]
    return informed
