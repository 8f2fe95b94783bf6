"""Some of the dual's multipliers, with the others held still."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.kernel.selection import find_slopes, mark_largest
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

    def slopes(self, gradient: Array | None = None) -> "Slopes":
        """A caller who has the gradient saves making it again."""
        gradient = self.gradient() if gradient is None else gradient
        sides = (0,) if len(self.offset.totals) == 1 else (1, -1)
        values = np.empty((len(sides), 2, len(self)))
        for side, (rise, fall) in zip(sides, values, strict=True):
            find_slopes(gradient, self.beta, self.low, self.high, side, rise, fall)
        return Slopes(values, self.offset.is_free)


@dataclass(frozen=True, eq=False)
class Slopes:
    """For each group, how fast the dual grows as each multiplier rises and as it falls."""

    values: Array
    has_equality: bool

    @property
    def violation(self) -> float:
        # Without the equality, a multiplier can trade with the offset, whose gradient is 0.
        tops = self.values.max(axis=2, initial=-np.inf if self.has_equality else 0.0)
        return max(0.0, *(rise + fall for rise, fall in tops.tolist()))

    def likely_offsets(self, free: Array) -> list[float]:
        """For each group, its free multipliers' mean gradient, or the middle of the conflict."""
        if not self.has_equality:
            return [0.0]
        offsets, inside = [], free.nonzero()[0]
        for rise, fall in self.values:
            ends = rise[inside]
            if not len(ends := ends[ends > -np.inf]):
                ends = np.array([end for end in (rise.max(), -fall.max()) if np.isfinite(end)])
            offsets.append(float(ends.sum()) / max(len(ends), 1))
        return offsets

    def urgency(self, offsets: list[float]) -> Array:
        """How much each term violates its condition at these offsets; negative if it is met."""
        groups = zip(self.values, offsets, strict=True)
        each = (np.maximum(rise - offset, fall + offset) for (rise, fall), offset in groups)
        return np.asarray(reduce(np.maximum, each))

    def mark_steepest(self, count: int, marks: Array) -> None:
        """Mark up to `count` more terms, equally many for each direction. It uses up the slopes."""
        lines, work = self.values.reshape(-1, len(marks)), np.empty(len(marks))
        lines[:, marks.nonzero()[0]] = -np.inf
        for line in lines:
            mark_largest(line, max(1, count // len(lines)), work, marks)


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, in order, without any that are −∞."""
    marks = np.zeros(len(values), bool)
    mark_largest(values, count, np.empty(len(values)), marks)
    return marks.nonzero()[0]
