"""Some of the dual's multipliers, with the others held still."""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.kernel.selection import (
    find_urgency,
    free_gradients,
    mark_largest,
    mark_steepest,
    steepest_slopes,
)
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Offset, Problem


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

    @classmethod
    def of(cls, problem: Problem, beta: Array) -> "WorkingSet":
        """All of its terms, with scores of 0 so far."""
        loss, rows = problem.loss, problem.per_term(np.arange(problem.n_rows))
        assert isinstance(loss, Hinges)
        vectors = loss.targets, loss.low, loss.high, loss.softness
        return cls(rows, *vectors, beta, np.zeros(len(beta)), problem.offset)

    def __len__(self) -> int:
        return len(self.beta)

    def take(self, chosen: Array, total: float | None = None) -> "WorkingSet":
        """A caller who knows the `total` of all the multipliers saves a pass over them."""
        vectors = self.rows, self.targets, self.low, self.high, self.softness, self.beta
        rows, targets, low, high, softness, beta = (vector[chosen] for vector in vectors)
        scores, outside = self.scores[chosen], self.held_beside(beta, total)
        return WorkingSet(rows, targets, low, high, softness, beta, scores, self.offset, outside)

    def held_beside(self, beta: Array, total: float | None = None) -> float:
        """`outside`, for the terms that have these multipliers."""
        if self.offset.is_free:
            return 0.0
        return float((self.outside + self.beta.sum() if total is None else total) - beta.sum())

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

    def violation(self, gradient: Array | None = None) -> float:
        vectors, groups = self._vectors(gradient), len(self.offset.totals)
        # Without the equality, a multiplier can trade with the offset, whose gradient is 0.
        least = -np.inf if self.offset.is_free else 0.0
        tops = [steepest_slopes(*vectors, groups, group) for group in range(groups)]
        return max(0.0, *[max(rise, least) + max(fall, least) for rise, fall in tops])

    def urgency(self, gradient: Array | None = None, offsets: list[float] | None = None) -> Array:
        """How much each term violates its condition at these offsets, or at the likely ones."""
        vectors, urgency = self._vectors(gradient), np.empty(len(self))
        offsets = offsets or self.likely_offsets(vectors[0])
        find_urgency(*vectors, offsets[0], offsets[-1], urgency)
        return urgency

    def likely_offsets(self, gradient: Array) -> list[float]:
        """For each group, its free multipliers' mean gradient, or the middle of the conflict."""
        if not self.offset.is_free:
            return [0.0]
        vectors, groups, offsets = self._vectors(gradient), len(self.offset.totals), []
        for group in range(groups):
            total, count = free_gradients(*vectors, groups, group)
            if count == 0:
                rise, fall = steepest_slopes(*vectors, groups, group)
                ends = [end for end in (rise, -fall) if np.isfinite(end)]
                total, count = sum(ends), max(len(ends), 1)
            offsets.append(total / count)
        return offsets

    def mark_steepest(self, count: int, marks: Array, gradient: Array | None = None) -> None:
        """Mark up to `count` more terms, equally many for each direction."""
        work = np.empty((2, len(self)))
        mark_steepest(*self._vectors(gradient), len(self.offset.totals), count, work, marks)

    def _vectors(self, gradient: Array | None) -> tuple[Array, Array, Array, Array]:
        """A caller who has the gradient saves making it again."""
        return self.gradient() if gradient is None else gradient, self.beta, self.low, self.high


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, in order, without any that are −∞."""
    marks = np.zeros(len(values), bool)
    mark_largest(values, count, np.empty(len(values)), marks)
    return marks.nonzero()[0]
