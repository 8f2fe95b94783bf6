"""Each kind of support vector machine, as the terms of a `Problem`.

A formulation is given one subproblem: `y` (signs or targets) and each row's weight. Or it is
given several end to end, with a function `add` that sums a vector over each.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.model.model import Task
from maxmargin.solvers.losses import Hinges, Logistic, Loss
from maxmargin.solvers.problem import Solution

# The objective goes with the margin's square, so where it is 0 in float64 a margin of this share
# of the data's radius may remain. A finer `tol` cannot be met, and its fit stalls with what it has.
UNRESOLVED_MARGIN = 1e-7
THIN_MARGIN = "Any margin is too thin to tell from rounding: raise nu."
NO_MARGIN_FOUND = "No margin has been found. If the classes overlap, raise nu."

Add = Callable[[Array], Any]


class NoMarginError(ValueError):
    """The optimum of a ν problem is w = 0, which cannot be scaled to a margin of 1."""


@dataclass(frozen=True)
class Formulation(ABC):
    """A kind of machine: the loss on each row, and what its multipliers must sum to."""

    task: ClassVar[Task] = "classification"
    #: How many free offsets it has.
    offsets: ClassVar[int] = 1

    @abstractmethod
    def terms(self, y: Array, row_weights: Array) -> Loss: ...

    @property
    def has_hinges(self) -> bool:
        return isinstance(_terms_of_one_row(self), Hinges)

    @property
    def is_squared(self) -> bool:
        loss = _terms_of_one_row(self)
        return isinstance(loss, Hinges) and loss.is_squared

    @property
    def terms_per_row(self) -> int:
        return len(_terms_of_one_row(self).low)

    def totals(self, y: Array, row_weights: Array, add: Add = np.sum) -> tuple[Any, ...]:
        """What the multipliers sum to, for each free offset."""
        return (0.0,)

    def scales(self, offsets: Array) -> Array:
        """The factor between each solution, given its offsets, and the model that users see."""
        return np.ones(len(offsets))

    def check_scalable(self, solution: Solution) -> None:  # noqa: B027
        """Raise if no factor makes a model of it."""

    def is_plain(self, y: Array, row_weights: Array, add: Add) -> Array | bool:
        """Whether any optimal solution will do, so that it need not be `chosen`."""
        return True

    def chosen(self, solution: Solution, y: Array, row_weights: Array) -> Solution:
        """Where several solutions are optimal, the one to keep."""
        return solution


@lru_cache(maxsize=64)
def _terms_of_one_row(formulation: Formulation) -> Loss:
    return formulation.terms(np.ones(1), np.ones(1))


def _two_sided(
    below: Array, above: Array, costs: Array, squared: bool, shares: tuple[float, float] = (1, 1)
) -> Hinges:
    """A score under `below` pays the first share of the cost; one over `above`, the second."""
    signs, costs = np.array([1.0, -1.0]).repeat(len(costs)), np.outer(shares, costs).ravel()
    return Hinges.one_sided(np.append(below, above), signs, costs, squared)


@dataclass(frozen=True)
class SoftMargin(Formulation):
    """Σ C loss(y f). At C = ∞ every loss is the hard margin."""

    C: float
    #: "hinge", "squared_hinge" or "logistic".
    loss: str = "hinge"

    def terms(self, y: Array, row_weights: Array) -> Loss:
        if self.loss == "logistic":
            return Logistic(y, self.C * row_weights)
        squared = self.loss == "squared_hinge" and math.inf > self.C
        return Hinges.one_sided(y, y, self.C * row_weights, squared)


@dataclass(frozen=True)
class MarginDistribution(Formulation):
    """Σ C [max(0, 1 − θ − y f)² + μ max(0, y f − 1 − θ)²]."""

    C: float
    theta: float
    mu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        targets, signs, costs = (1 - self.theta) * y, y, self.C * row_weights
        if self.mu:
            targets, signs = np.r_[targets, (1 + self.theta) * y], np.r_[y, -y]
            costs = np.r_[costs, self.mu * costs]
        return Hinges.one_sided(targets, signs, costs, squared=True)


@dataclass(frozen=True)
class NuMargin(Formulation):
    """Σ max(0, ρ − y f) − ν n ρ. The two signs' offsets are b − ρ and b + ρ."""

    offsets: ClassVar[int] = 2
    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return Hinges.one_sided(np.zeros(len(y)), y, row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array, add: Add = np.sum) -> tuple[Any, ...]:
        # Class weights can ask for more than the lighter side has. All of its rows then count.
        lighter = np.minimum(add(row_weights * (y > 0)), add(row_weights * (y < 0)))
        half = np.minimum(self.nu * add(row_weights) / 2, lighter)
        return half, -half

    def is_plain(self, y: Array, row_weights: Array, add: Add) -> Array | bool:
        return np.asarray(self.totals(y, row_weights, add)[0] == self.nu * add(row_weights) / 2)

    def chosen(self, solution: Solution, y: Array, row_weights: Array) -> Solution:
        """Once the whole lighter side is inside the margin, any wider margin into it is optimal
        too. It widens as far as the side falls short, so that more weight still has more effect."""
        proof = solution.certificate
        if proof.rounding is not None and proof.converged and (proof.tol or 0) < UNRESOLVED_MARGIN:
            proof = replace(proof, status="stopped", limit="stall", notes=(THIN_MARGIN,))
        elif proof.limit and (proof.primal or 0) > 0:
            proof = replace(proof, notes=(*proof.notes, NO_MARGIN_FOUND))
        solution = replace(solution, certificate=proof)
        sides = np.array([row_weights[y > 0].sum(), row_weights[y < 0].sum()])
        shortfall, light = self.nu * sides.mean() / sides.min(), int(sides.argmin())
        if shortfall <= 1:
            return solution
        offsets = solution.offsets.copy()
        offsets[light] += (shortfall - 1) * (offsets[light] - offsets[1 - light])
        return replace(solution, offsets=offsets)

    def scales(self, offsets: Array) -> Array:
        margins = np.abs(offsets[:, 1] - offsets[:, 0]) / 2
        return np.asarray(1 / np.where(margins, margins, 1))

    def check_scalable(self, solution: Solution) -> None:
        # Only a negative objective proves that w, and so the margin ρ, is not 0.
        primal, stopped = solution.certificate.primal, solution.certificate.limit
        has_margin = (primal is None or primal < 0 or stopped) and np.ptp(solution.offsets)
        if has_margin or stopped in ("time", "iterations"):
            return
        raise NoMarginError(
            f"At nu={self.nu:g} the classes overlap too much to leave any margin: the "
            "optimum is 0, as far as float64 can tell. Raise nu, scale the columns, or use "
            "milder class weights."
        )


@dataclass(frozen=True)
class EpsilonRegression(Formulation):
    """Σ C max(0, |y − f| − ε), or its square."""

    task: ClassVar[Task] = "regression"
    C: float
    epsilon: float
    squared: bool = False

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return _two_sided(y - self.epsilon, y + self.epsilon, self.C * row_weights, self.squared)


@dataclass(frozen=True)
class NuRegression(Formulation):
    """C (ν n ε + Σ max(0, |y − f| − ε)). The two signs' offsets are b + ε and b − ε."""

    task: ClassVar[Task] = "regression"
    offsets: ClassVar[int] = 2
    C: float
    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return _two_sided(y, y, self.C * row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array, add: Add = np.sum) -> tuple[Any, ...]:
        half = self.C * self.nu * add(row_weights) / 2
        return half, -half


@dataclass(frozen=True)
class QuantileRegression(Formulation):
    """Σ C [τ max(0, y − f) + (1 − τ) max(0, f − y)]: the pinball loss, two hinges at one target."""

    task: ClassVar[Task] = "regression"
    C: float
    quantile: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        shares = self.quantile, 1 - self.quantile
        return _two_sided(y, y, self.C * row_weights, squared=False, shares=shares)


@dataclass(frozen=True)
class OneClass(Formulation):
    """Σ max(0, ρ − w·φ(x)) − ν n ρ. The offset is −ρ."""

    task: ClassVar[Task] = "one_class"
    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return Hinges.one_sided(np.zeros(len(y)), np.ones(len(y)), row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array, add: Add = np.sum) -> tuple[Any, ...]:
        return (self.nu * add(row_weights),)
