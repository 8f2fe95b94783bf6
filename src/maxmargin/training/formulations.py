"""Each kind of support vector machine, as the terms of a `Problem`.

A formulation is given one subproblem: `y` (signs or targets) and each row's weight.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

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


class NoMarginError(ValueError):
    """The optimum of a ν problem is w = 0, which cannot be scaled to a margin of 1."""


@dataclass(frozen=True)
class Formulation(ABC):
    """A kind of machine: the loss on each row, and what its multipliers must sum to."""

    task: ClassVar[Task] = "classification"

    @abstractmethod
    def terms(self, y: Array, row_weights: Array) -> Loss: ...

    def totals(self, y: Array, row_weights: Array) -> tuple[float, ...]:
        """What the multipliers sum to, for each free offset."""
        return (0.0,)

    def scale(self, solution: Solution) -> float:
        """The factor between the solution and the model that users see."""
        return 1.0

    def chosen(self, solution: Solution, y: Array, row_weights: Array) -> Solution:
        """Where several solutions are optimal, the one to keep."""
        return solution


def _two_sided(below: Array, above: Array, costs: Array, squared: bool) -> Hinges:
    signs = np.repeat([1.0, -1.0], len(costs))
    return Hinges.one_sided(np.r_[below, above], signs, np.r_[costs, costs], squared)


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

    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return Hinges.one_sided(np.zeros(len(y)), y, row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array) -> tuple[float, ...]:
        # Class weights can ask for more than the lighter side has. All of its rows then count.
        lighter = min(row_weights[y > 0].sum(), row_weights[y < 0].sum())
        half = min(self.nu * row_weights.sum() / 2, lighter)
        return half, -half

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

    def scale(self, solution: Solution) -> float:
        margin = (solution.offsets[1] - solution.offsets[0]) / 2
        # Only a negative objective proves that w, and so the margin ρ, is not 0.
        primal, stopped = solution.certificate.primal, solution.certificate.limit
        if (primal is None or primal < 0 or stopped) and margin != 0:
            return float(1 / abs(margin))
        if stopped in ("time", "iterations"):
            return 1.0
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
    C: float
    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return _two_sided(y, y, self.C * row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array) -> tuple[float, ...]:
        half = self.C * self.nu * row_weights.sum() / 2
        return half, -half


@dataclass(frozen=True)
class OneClass(Formulation):
    """Σ max(0, ρ − w·φ(x)) − ν n ρ. The offset is −ρ."""

    task: ClassVar[Task] = "one_class"
    nu: float

    def terms(self, y: Array, row_weights: Array) -> Loss:
        return Hinges.one_sided(np.zeros(len(y)), np.ones(len(y)), row_weights, squared=False)

    def totals(self, y: Array, row_weights: Array) -> tuple[float, ...]:
        return (self.nu * row_weights.sum(),)
