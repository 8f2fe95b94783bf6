"""From an estimator to its Model, and back."""

from typing import Any

import maxmargin
from maxmargin.estimators.core.base import Estimator
from maxmargin.model.model import Model


def model_of(estimator: Any) -> Model:
    """The Model of a fitted estimator, or of the best estimator of a search."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Estimator):
        raise TypeError(f"Expected a maxmargin estimator, got {type(estimator).__name__}.")
    return estimator._as_it_stands()


def from_model(model: Model) -> Any:
    """The fitted estimator that `model.estimator` names. Missing parameters get their defaults."""
    kind = (
        getattr(maxmargin, model.estimator, None) if model.estimator in maxmargin.__all__ else None
    )
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"This version of maxmargin has no estimator named {model.estimator!r}.")
    estimator = kind()
    estimator.set_params(**model.parameters)
    estimator._adopt(model)
    return estimator
