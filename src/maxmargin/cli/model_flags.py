"""From the flags of `train` to an estimator."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import maxmargin
from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.kernel import FAMILIES, kernels_with_a_feature_space
from maxmargin.data.training_data import TrainingData
from maxmargin.model.labels import label_text
from maxmargin.model.model import Task

# The default width of the regression tube, in standard deviations of the target.
EPSILON = 0.1

_LOSSES = {
    "hinge": ("classification", "hinge"),
    "squared-hinge": ("classification", "squared_hinge"),
    "logistic": ("classification", "logistic"),
    "epsilon": ("regression", "epsilon_insensitive"),
    "squared-epsilon": ("regression", "squared_epsilon_insensitive"),
}
# Where a flag is not simply the parameter of the same name.
_FLAGS = {
    "C": "-C",
    "fit_intercept": "--offset",
    "penalized_intercept": "--offset",
    "n_jobs": "--jobs",
    "n_landmarks": "--landmarks",
}


@dataclass(frozen=True)
class ModelFlags:
    """Each field is the flag of the same name; None where it was not given."""

    kernel: str | None = None
    C: float | None = None
    gamma: str | None = None
    degree: int | None = None
    coef0: float | None = None
    nu: float | None = None
    epsilon: float | None = None
    loss: str | None = None
    penalty: str | None = None
    l1_ratio: float | None = None
    offset: str | None = None
    one_vs_rest: bool | None = None
    probability: bool | None = None
    class_weight: tuple[str, ...] | None = None
    tol: float | None = None
    max_time: float | None = None
    cache_size: float | None = None
    n_landmarks: int | None = None
    jobs: int | None = None
    seed: int = 0

    def implied_task(self) -> Task | None:
        if self.epsilon is not None or (self.loss and _LOSSES[self.loss][0] == "regression"):
            return "regression"
        for_classes = self.loss or self.probability or self.class_weight or self.one_vs_rest
        return "classification" if for_classes else None

    def estimator(self, data: TrainingData) -> Any:
        """Unfitted. A flag that it has no use for is an error, never ignored."""
        name = self._estimator_name(data.task)
        estimator = getattr(maxmargin, name)()
        accepted = estimator.get_params()
        given = self._given(data)
        kernel = (
            given.get("kernel", "rbf") if "kernel" in accepted else given.pop("kernel", "linear")
        )
        if "kernel" not in accepted and kernel != "linear":
            raise ValueError(f"{self._linear_flag(data.task)} needs --kernel linear, not {kernel}")
        for parameter in given:
            flag = _FLAGS.get(parameter, "--" + parameter.replace("_", "-"))
            if not _suits_kernel(parameter, kernel):
                raise ValueError(f"{flag} does not apply to the {kernel} kernel")
            if parameter not in accepted:
                task = data.task.replace("_", "-")
                raise ValueError(f"{flag} does not apply to this model ({name}, for {task})")
        defaults = {key: value for key, value in self._defaults(data).items() if key in accepted}
        return estimator.set_params(**defaults | given)

    def _estimator_name(self, task: Task) -> str:
        if task == "one_class":
            return "OneClassSVM"
        form = "Nu" if self.nu is not None else "Linear" if self._linear_flag(task) else ""
        form = form or ("Approximate" if self.n_landmarks else "")
        return form + ("SVC" if task == "classification" else "SVR")

    def _linear_flag(self, task: Task) -> str | None:
        """A flag that only the linear estimators can honour."""
        if self.loss in ("logistic", "squared-epsilon"):
            return f"--loss {self.loss}"
        if task == "regression" and self.offset not in (None, "free"):
            return f"--offset {self.offset} for regression"
        return "--penalty" if self.penalty else "--one-vs-rest" if self.one_vs_rest else None

    def _given(self, data: TrainingData) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        given |= {"seed": None, "jobs": None, "n_jobs": self.jobs, "offset": None, "loss": None}
        if data.task == "classification" and self.nu is None:
            given["one_vs_rest"] = None
        if self.offset == "none":
            given["fit_intercept"] = False
        if self.offset == "penalized":
            given["penalized_intercept"] = True
        if self.loss and _LOSSES[self.loss][0] != data.task:
            raise ValueError(f"--loss {self.loss} is for {_LOSSES[self.loss][0]}")
        if self.loss not in (None, "hinge", "epsilon"):
            given["loss"] = _LOSSES[self.loss][1]
        if self.l1_ratio is not None and self.penalty != "elasticnet":
            raise ValueError("--l1-ratio needs --penalty elasticnet")
        if self.gamma not in (None, "scale", "auto"):
            given["gamma"] = _number(self.gamma, "--gamma takes a number, scale or auto")
        if self.class_weight and data.task == "classification" and data.y is not None:
            given["class_weight"] = _class_weights(self.class_weight, data.y)
        return {key: value for key, value in given.items() if value is not None}

    def _defaults(self, data: TrainingData) -> dict[str, Any]:
        if data.task != "regression" or data.y is None:
            return {"random_state": self.seed % 2**32, "loss": "hinge"}
        # Where the columns are scaled, this is the model that standardised targets would give.
        unit = 1.0 if data.scale == "none" else float(f"{data.y.std():.3g}") or 1.0
        C = 1.0 if self.loss == "squared-epsilon" else unit
        return {"random_state": self.seed % 2**32, "C": C, "epsilon": EPSILON * unit}


def _suits_kernel(parameter: str, kernel: str) -> bool:
    if parameter == "n_landmarks":
        return kernel in kernels_with_a_feature_space()
    return parameter in FAMILIES[kernel].parameters or parameter not in ("gamma", "degree", "coef0")


def _class_weights(items: tuple[str, ...], y: Array) -> str | dict[Any, float]:
    if items == ("balanced",):
        return "balanced"
    classes = {label_text(label).lower(): label for label in np.unique(y).tolist()}
    weights = {}
    for item in items:
        name, _, weight = item.rpartition("=")
        name = name.strip().lower()
        if (label := classes.get(name, classes.get(name.removeprefix("+")))) is None:
            some = ", ".join(map(label_text, list(classes.values())[:10]))
            raise ValueError(
                f"--class-weight takes balanced or CLASS=WEIGHT, not {item!r}; classes are {some}"
            )
        weights[label] = _number(weight, "--class-weight takes CLASS=WEIGHT, with a number")
    return weights


def _number(text: str, rule: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{rule}, not {text!r}") from None
