"""Some of the dual's multipliers, with the others held still; and the choice of a smaller set."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.solvers.problem import Offset


@dataclass(frozen=True, eq=False)
class Slopes:
    """How fast the dual grows as each multiplier of a group rises or falls; −∞ if it cannot."""

    rise: Array
    fall: Array
    top_rise: float
    top_fall: float

    @property
    def violation(self) -> float:
        return self.top_rise + self.top_fall

    @property
    def centre(self) -> float:
        """The middle of the gradients that are in conflict: a rough offset."""
        ends = [end for end in (self.top_rise, -self.top_fall) if np.isfinite(end)]
        return sum(ends) / max(len(ends), 1)


@dataclass(eq=False)
class WorkingSet:
    """The terms being solved for, with their boxes, multipliers and current scores."""

    #: Each term's row in the kernel matrix.
    rows: Array
    targets: Array
    low: Array
    high: Array
    softness: Array
    beta: Array
    #: (Kβ)_v, over all the multipliers.
    scores: Array
    offset: Offset
    #: The sum of the multipliers that are held still.
    outside: float = 0.0

    def __len__(self) -> int:
        return len(self.beta)

    def take(self, chosen: Array) -> "WorkingSet":
        vectors = self.rows, self.targets, self.low, self.high, self.softness, self.beta
        rows, targets, low, high, softness, beta = (vector[chosen] for vector in vectors)
        outside = 0.0 if self.offset.is_free else self.outside + self.beta.sum() - beta.sum()
        scores = self.scores[chosen]
        return WorkingSet(rows, targets, low, high, softness, beta, scores, self.offset, outside)

    def penalised_offset(self) -> float:
        """b = scaling² Σβ; or 0 for a free offset, which the gradient leaves out."""
        if self.offset.is_free:
            return 0.0
        return float(self.offset.scaling**2 * (self.outside + self.beta.sum()))

    def gradient(self) -> Array:
        gradient = self.targets - self.scores
        if self.softness[0]:
            gradient -= self.softness * self.beta
        if not self.offset.is_free:
            gradient -= self.penalised_offset()
        return np.asarray(gradient)

    def free(self) -> Array:
        return np.asarray((self.beta > self.low) & (self.beta < self.high))

    def slopes(self) -> list[Slopes]:
        gradient, groups = self.gradient(), []
        # Without the equality, a multiplier can trade with the offset, whose gradient is 0.
        least = -np.inf if self.offset.is_free else 0.0
        for side in (0,) if len(self.offset.totals) == 1 else (1, -1):
            rise, fall = np.empty(len(self)), np.empty(len(self))
            _slopes(gradient, self.beta, self.low, self.high, side, rise, fall)
            groups.append(Slopes(rise, fall, max(rise.max(), least), max(fall.max(), least)))
        return groups

    def urgency(self, groups: list[Slopes], free: Array) -> Array:
        """How much each term violates its condition at the likely offset; negative if it is met."""
        by_group, inside = [], free.nonzero()[0]
        for group in groups:
            gradients = group.rise[inside]
            gradients = gradients[gradients > -np.inf]
            offset = gradients.mean() if len(gradients) else group.centre
            offset = offset if self.offset.is_free else 0.0
            by_group.append(np.maximum(group.rise - offset, group.fall + offset))
        return np.asarray(reduce(np.maximum, by_group))


@compiled
def _slopes(
    gradient: Array, beta: Array, low: Array, high: Array, side: int, rise: Array, fall: Array
) -> None:
    """`side` is +1 for the rising terms only, −1 for the falling ones, and 0 for all."""
    for v in range(len(beta)):
        slope, member = gradient[v], (side == 0) | ((side > 0) == (high[v] > 0))
        rise[v] = slope if member & (beta[v] < high[v]) else -np.inf
        fall[v] = -slope if member & (beta[v] > low[v]) else -np.inf


def violation(groups: list[Slopes]) -> float:
    return max(0.0, *(group.violation for group in groups))


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, without any that are −∞."""
    least = least_of_largest(values, np.full(count, -np.inf)) if count < len(values) else -np.inf
    above = (values > least).nonzero()[0]
    if least == -np.inf:
        return above
    return np.concatenate([above, (values == least).nonzero()[0][: count - len(above)]])


@compiled
def least_of_largest(values: Array, heap: Array) -> float:
    """Passes the values through a heap with the least on top, which most of them never enter.

    On slopes, many of which are −∞ or tie, `np.partition` is 2 to 18 times slower.
    """
    for value in values:
        if value > heap[0]:
            place, child = 0, 1
            while child < len(heap):
                child += heap[min(child + 1, len(heap) - 1)] < heap[child]
                if heap[child] >= value:
                    break
                heap[place], place, child = heap[child], child, 2 * child + 1
            heap[place] = value
    return float(heap[0])


def steepest(groups: list[Slopes], size: int, kept: Array) -> Array:
    """`kept`, and then equally many of the steepest multipliers in each direction.

    It uses up the slopes.
    """
    chosen = np.zeros(len(groups[0].rise), bool)
    count = max(1, (size - len(kept)) // (2 * len(groups)))
    for group in groups:
        for slopes in (group.rise, group.fall):
            slopes[kept] = -np.inf
            chosen[largest(slopes, count)] = True
    return np.concatenate([kept, chosen.nonzero()[0]])
