"""Losses, as the solvers see them: a sum of convex terms, each a function of one row's score.

Term v belongs to row v mod n. Its multiplier β_v lies between `low` and `high`, and at the optimum
it is minus the term's slope, so that w = Σ β_v φ(x_v) under the L2 penalty. For a classifier,
β = y·α.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import entr, expit

from maxmargin.compute.arrays import EPSILON, Array
from maxmargin.compute.jit import compiled, compiled_sums, inlined

# Balancing a sum can leave a multiplier this share of its size away from the bound that it is on.
BOUND_ROUNDING = 1e-13
# Where all the others are on their bounds, one takes the rounding of every cost in that sum. It
# still counts as on its own, while that is below this share of its box.
SUMMED_ROUNDING = 1e-6


class Smooth(Protocol):
    """A differentiable loss, for Newton's method."""

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        """Each term's multiplier (minus its slope) and its curvature."""

    def along(self, scores: Array, direction: Array, step: float) -> tuple[float, float]:
        """The first two derivatives, in the step, of the loss at scores + step × direction."""


@dataclass(frozen=True, eq=False)
class Hinges:
    """Term v costs the largest β (target − score) − ½ softness β² with low ≤ β ≤ high.

    With softness 0 and the box [0, C], that is the hinge C max(0, target − score); the box [−C, 0]
    mirrors it. With the box [0, ∞) it is the squared hinge, or at softness 0 a hard constraint.
    A tube or a band of scores is two terms a row.
    """

    targets: Array
    low: Array
    high: Array
    softness: Array

    @classmethod
    def one_sided(cls, targets: Array, signs: Array, costs: Array, squared: bool) -> "Hinges":
        """Terms that charge for scores below their target (sign +1) or above it (sign −1)."""
        softness = 0.5 / costs if squared else np.zeros(len(costs))
        bounds = np.inf if squared else costs
        ends = signs * bounds
        return cls(targets, np.minimum(ends, 0), np.maximum(ends, 0), softness)

    @cached_property
    def signs(self) -> Array:
        return np.asarray(2.0 * (self.high > 0) - 1)

    @cached_property
    def is_squared(self) -> bool:
        return bool(self.softness[0] > 0)

    @cached_property
    def is_hard(self) -> bool:
        return not self.is_squared and bool(np.isinf(self.high[0] - self.low[0]))

    @cached_property
    def costs(self) -> Array:
        return np.asarray(0.5 / self.softness if self.is_squared else self.high - self.low)

    def value(self, scores: Array) -> float:
        """For hard constraints 0: the caller scales the model so that they hold."""
        if self.is_hard:
            return 0.0
        shortfall = self.targets - scores
        if self.is_squared:
            return 0.5 * float(np.clip(shortfall / self.softness, self.low, self.high) @ shortfall)
        return float(self.high @ np.maximum(shortfall, 0) + self.low @ np.minimum(shortfall, 0))

    def dual_value(self, beta: Array) -> float:
        penalty = 0.5 * (beta * self.softness) @ beta if self.is_squared else 0.0
        return float(self.targets @ beta - penalty)

    def violation(self, scores: Array, beta: Array) -> float:
        return _violation(self.targets, self.low, self.high, self.softness, scores, beta)

    def take(self, terms: Array) -> "Hinges":
        return Hinges(*(v[terms] for v in (self.targets, self.low, self.high, self.softness)))

    def within(self, reach: float, scores: Array, beta: Array) -> Array:
        """Whether each term is free, or would leave its bound if its score moved that far."""
        near = np.empty(len(scores), bool)
        _within(self.targets, self.low, self.high, reach, scores, beta, near)
        return near

    def smoothed(self, anchor: Array, stiffness: Array) -> "SmoothedHinges":
        """The augmented Lagrangian: each β also pays (β − anchor)² / (2 stiffness)."""
        rates = 1 / (1 / stiffness + self.softness)
        return SmoothedHinges(self.targets + anchor / stiffness, rates, self.low, self.high)


@dataclass(frozen=True, eq=False)
class SmoothedHinges:
    """Hinges with rounded corners: β = clip(rate × (target − score), low, high)."""

    targets: Array
    rates: Array
    low: Array
    high: Array

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        beta, curvature = np.empty(len(scores)), np.empty(len(scores))
        _derivatives(self.targets, self.rates, self.low, self.high, scores, beta, curvature)
        return beta, curvature

    def along(self, scores: Array, direction: Array, step: float) -> tuple[float, float]:
        return _along(self.targets, self.rates, self.low, self.high, scores, direction, step)

    def advance(self, step: float, change: Array, *state: Array) -> tuple[float, float]:
        """`Round.advance` in place, on its scores, β and curvature, with its anchor and stiffness.
        The scores' `change` is replaced by that of β."""
        return _advance(self.targets, self.rates, self.low, self.high, step, change, *state)


@compiled
def _within(
    targets: Array, low: Array, high: Array, reach: float, scores: Array, beta: Array, near: Array
) -> None:
    for v in range(len(scores)):
        shortfall = targets[v] - scores[v]
        can_fall = (beta[v] > low[v]) & (shortfall <= reach)
        near[v] = can_fall | ((beta[v] < high[v]) & (shortfall >= -reach))


@inlined
def bound_rounding(width: float, largest: float, count: int) -> float:
    """How far from its bound rounding can leave one of `count` multipliers."""
    summed = min(EPSILON * count * largest, SUMMED_ROUNDING * width)
    return max(BOUND_ROUNDING * min(width, largest), summed) if width < np.inf else 0.0


@compiled
def _violation(
    targets: Array, low: Array, high: Array, softness: Array, scores: Array, beta: Array
) -> float:
    worst = largest = 0.0
    for value in beta:
        largest = max(largest, abs(value))
    for v in range(len(scores)):
        gradient, width = targets[v] - scores[v] - softness[v] * beta[v], high[v] - low[v]
        room = high[v] - beta[v] if gradient > 0 else beta[v] - low[v]
        worst = max(worst, abs(gradient) * (room > bound_rounding(width, largest, len(beta))))
    return worst


@compiled_sums
def _derivatives(
    targets: Array,
    rates: Array,
    low: Array,
    high: Array,
    scores: Array,
    beta: Array,
    curvature: Array,
) -> None:
    for v in range(len(scores)):
        unclipped = rates[v] * (targets[v] - scores[v])
        beta[v] = min(max(unclipped, low[v]), high[v])
        curvature[v] = rates[v] * ((unclipped > low[v]) & (unclipped < high[v]))


@compiled_sums
def _advance(
    targets: Array,
    rates: Array,
    low: Array,
    high: Array,
    step: float,
    change: Array,
    scores: Array,
    beta: Array,
    curvature: Array,
    anchor: Array,
    stiffness: Array,
) -> tuple[float, float]:
    progress = work = 0.0
    for v in range(len(scores)):
        score = scores[v] + step * change[v]
        unclipped = rates[v] * (targets[v] - score)
        new = min(max(unclipped, low[v]), high[v])
        progress += (new - anchor[v]) * (new - anchor[v]) / stiffness[v]
        work += new * score
        curvature[v] = rates[v] * ((unclipped > low[v]) & (unclipped < high[v]))
        scores[v], change[v], beta[v] = score, new - beta[v], new
    return progress, work


@compiled_sums
def _along(
    targets: Array,
    rates: Array,
    low: Array,
    high: Array,
    scores: Array,
    direction: Array,
    step: float,
) -> tuple[float, float]:
    slope = curvature = 0.0
    for v in range(len(scores)):
        unclipped = rates[v] * (targets[v] - scores[v] - step * direction[v])
        slope -= min(max(unclipped, low[v]), high[v]) * direction[v]
        in_band = (unclipped > low[v]) & (unclipped < high[v])
        curvature += rates[v] * direction[v] * direction[v] * in_band
    return slope, curvature


@dataclass(frozen=True, eq=False)
class Logistic:
    """Term v costs C log(1 + exp(−sign × score)). Its dual is C times the entropy of |β| / C."""

    signs: Array
    costs: Array
    is_hard = False

    @cached_property
    def low(self) -> Array:
        return np.asarray(np.minimum(self.signs * self.costs, 0))

    @cached_property
    def high(self) -> Array:
        return np.asarray(np.maximum(self.signs * self.costs, 0))

    def value(self, scores: Array) -> float:
        return float(self.costs @ np.logaddexp(0, -self.signs * scores))

    def dual_value(self, beta: Array) -> float:
        share = np.minimum(np.abs(beta) / self.costs, 1)
        # log1p keeps the digits of a share too small to change 1 − share.
        rest = -(1 - share) * np.log1p(-share, where=share < 1, out=np.zeros(len(share)))
        return float(self.costs @ (entr(share) + rest))

    def violation(self, scores: Array, beta: Array) -> float:
        """In units of probability, since a saturated multiplier stands for any large score."""
        return float(np.abs(expit(-self.signs * scores) - np.abs(beta) / self.costs).max())

    def smoothed(self, anchor: Array, stiffness: Array) -> Smooth:
        return self

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        wrong = expit(-self.signs * scores)
        alpha = self.costs * wrong
        return self.signs * alpha, alpha * (1 - wrong)

    def along(self, scores: Array, direction: Array, step: float) -> tuple[float, float]:
        beta, curvature = self.derivatives(scores + step * direction)
        return -float(beta @ direction), float(curvature @ direction**2)


Loss = Hinges | Logistic


def as_smooth(loss: Loss) -> Smooth:
    """A loss that has no corner, as it is."""
    return loss.smoothed(np.zeros(len(loss.low)), np.full(len(loss.low), np.inf))
