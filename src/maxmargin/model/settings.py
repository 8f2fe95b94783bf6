"""A model's problem in a few names and values, for people to read."""

from numbers import Real
from typing import Any

from maxmargin.model.model import Model


def settings_of(model: Model) -> dict[str, Any]:
    """Those that define the problem, with gamma as the number that was used."""
    kernel, given = model.kernel, model.parameters
    parameters = {"kernel": kernel.name, **kernel.settings}
    names = ["C", "nu", "epsilon", "quantile", "loss", "penalty", "class_weight", "n_landmarks"]
    names += ["l1_ratio"] if given.get("penalty") == "elasticnet" else []
    parameters |= {name: given[name] for name in names if given.get(name) is not None}
    if not given.get("fit_intercept", True) or given.get("penalized_intercept"):
        parameters["offset"] = "penalized" if given["fit_intercept"] else "none"
    return parameters


def quantile_of(model: Model) -> float | None:
    """The share of the targets that should lie below its predictions, if it is a quantile's."""
    if (quantile := model.parameters.get("quantile")) is None:
        return None
    if not (isinstance(quantile, Real) and 0 < float(quantile) < 1):  # a file may say anything
        raise ValueError(f"The model's quantile is {quantile!r}, which is not between 0 and 1.")
    return float(quantile)
