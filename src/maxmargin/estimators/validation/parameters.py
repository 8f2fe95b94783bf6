"""What each parameter may be. A name means the same in every estimator, so there is one table."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from maxmargin.compute.kernels.kernel import built_in_kernels

KernelSpec: TypeAlias = str | Callable[[Any, Any], Any]
ClassWeight: TypeAlias = Mapping[Any, float] | str | None


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may have, as words for an error and as a test."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        description = f"{self.description}, or {other.description}"
        return Rule(description, lambda value: self.accepts(value) or other.accepts(value))


def number(description: str, within: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(description, lambda value: isinstance(value, kind) and bool(within(value)))


def instance_of(description: str, kind: Any) -> Rule:
    return Rule(description, lambda value: isinstance(value, kind))


def one_of(*options: str) -> Rule:
    description = " or ".join(map(repr, options))
    return Rule(description, lambda value: isinstance(value, str) and value in options)


def kernel_from(names: Callable[[], list[str]]) -> Rule:
    """It asks the table of kernels when it is applied."""
    return Rule(one_of(*names()).description, lambda name: one_of(*names()).accepts(name))


Rules: TypeAlias = Mapping[str, Rule]

NONE = Rule("None", lambda value: value is None)
FLAG = instance_of("True or False", bool | np.bool_)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number, 0 or more", lambda value: 0 <= value < math.inf)
COUNT = number("a whole number, 0 or more", lambda value: value >= 0, Integral)
SHARE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
C_OR_HARD = number("a number above 0, or math.inf for a hard margin", lambda value: value > 0)
SPLITTER = Rule(
    "a splitter or a list of (train, test) indices",
    lambda value: hasattr(value, "get_n_splits") or (isinstance(value, list) and bool(value)),
)

RULES: Rules = {
    "C": POSITIVE,
    "average": FLAG,
    "break_ties": FLAG,
    "cache_size": POSITIVE | one_of("auto"),
    "class_weight": NONE | one_of("balanced") | instance_of("a dict", Mapping),
    "coef0": number("a finite number", math.isfinite),
    "decision_function_shape": one_of("ovr", "ovo"),
    "degree": COUNT,
    "dual": FLAG | one_of("auto"),
    "epsilon": NOT_NEGATIVE,
    "fit_intercept": FLAG,
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "intercept_scaling": POSITIVE,
    "kernel": kernel_from(lambda: [*built_in_kernels(), "precomputed"])
    | Rule("a function", callable),
    "l1_ratio": NONE | SHARE,
    "max_iter": NONE | number("a whole number (-1 for no limit)", lambda v: v >= -1, Integral),
    "max_time": NONE | number("a number of seconds, 0 or more", lambda value: value >= 0),
    "mu": NOT_NEGATIVE,
    "multi_class": one_of("ovr", "crammer_singer"),
    "n_jobs": NONE | number("a whole number other than 0", lambda value: value != 0, Integral),
    "n_samples": NONE | number("a whole number above 0", lambda value: value > 0, Integral),
    "nu": number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "penalized_intercept": FLAG,
    "penalty": one_of("l2", "l1", "elasticnet"),
    "probability": FLAG | one_of("deprecated") | SPLITTER,
    "quantile": number("a number between 0 and 1, as 0.9 is", lambda value: 0 < value < 1),
    "random_state": NONE | COUNT | instance_of("a RandomState", np.random.RandomState),
    "shrinking": FLAG,
    "shuffle": FLAG,
    "theta": number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1),
    "tol": POSITIVE,
    "verbose": FLAG | COUNT,
    "warm_start": FLAG,
}


def check_parameters(owner: str, parameters: Mapping[str, Any], own: Rules) -> None:
    for name, value in parameters.items():
        rule = own.get(name) or RULES[name]
        if not rule.accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {rule.description}. "
                f"Got {value!r} instead."
            )
