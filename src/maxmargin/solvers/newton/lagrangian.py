"""A binary linear `Problem`, set out for Newton's method.

The unknown `point` is w followed by one weight for each offset. A free offset's column is 1 and it
has no penalty; a penalised offset's column is its scaling.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.centring import sample_rows
from maxmargin.compute.design import Design
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.losses import Hinges, Smooth
from maxmargin.solvers.newton.band import TermMatrix
from maxmargin.solvers.newton.system import NewtonSystem
from maxmargin.solvers.problem import Offset, Penalty, Problem

# The first stiffness moves a multiplier across half its box for a typical shortfall, ...
FIRST_STIFFNESS = 0.5
# ... but not past this many times 1/‖x‖², which is the multipliers' size on separable data.
FIRST_CONDITION = 1e4
# A row is an outlier past this many times the median ‖x‖²: ten times the usual length.
OUTLIER_SQUARED_NORM = 100
# An offset whose band is empty has no curvature. This much, in terms, gives its step a length.
OFFSET_DAMPING = 1e-9
# Under a pure L1 penalty, a weight pays this share of the penalty's stiffness for leaving its last
# value, so that the Newton system is definite. The share falls as the stiffness grows.
PROXIMITY = 0.1
# The L1 term's first stiffness: its corner is as wide as a weight that moves a score by a
# shortfall.
L1_STIFFNESS = 1.0


@dataclass(frozen=True, eq=False)
class SmoothedPenalty:
    """½ ridge × point² − linear × point, plus the smoothed L1 term. `damping` only turns steps."""

    ridge: Array
    linear: Array
    damping: Array
    l1: Smooth | None

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        penalty_descent, curvature = self.linear - self.ridge * scores, self.ridge + self.damping
        if self.l1 is None:
            return penalty_descent, curvature
        l1_descent, l1_curvature = self.l1.derivatives(scores)
        return penalty_descent + l1_descent, curvature + l1_curvature

    def along(self, scores: Array, direction: Array, step: float) -> tuple[float, float]:
        slope = float((self.ridge * (scores + step * direction) - self.linear) @ direction)
        curvature = float((self.ridge * direction) @ direction)
        l1_slope, l1_curvature = self.l1.along(scores, direction, step) if self.l1 else (0.0, 0.0)
        return slope + l1_slope, curvature + l1_curvature


class PenaltyRounds:
    """The penalty on a point, round by round. It carries the L1 term's own multipliers."""

    def __init__(self, penalty: Penalty, penalised: Array, totals: Array, sizes: Array) -> None:
        """`sizes` is how much a unit of each weight moves a score, in units of the shortfall."""
        self._penalty, self._penalised, self._totals = penalty, penalised, totals
        self._sizes = np.where(sizes > 0, sizes, 1.0)
        bound, zeros = penalty.l1 * penalised, np.zeros(len(penalised))
        self._l1 = Hinges(zeros, -bound, bound, zeros) if penalty.l1 else None
        self._last: Smooth | None = None

    def smoothed(self, point: Array, growth: float, offset_damping: float) -> SmoothedPenalty:
        ridge, linear = self._penalty.l2 * self._penalised, -self._totals
        if self._l1 is not None:
            last = self._last
            anchor = last.derivatives(point)[0] if last else -np.sign(point) * self._l1.high
            stiffness = L1_STIFFNESS * self._penalty.l1 * self._sizes
            self._last = self._l1.smoothed(anchor, growth * stiffness)
            proximity = PROXIMITY / growth * stiffness * self._penalised
            ridge, linear = ridge + proximity, linear + proximity * point
        return SmoothedPenalty(ridge, linear, offset_damping * ~self._penalised, self._last)

    def sparsified(self, point: Array) -> Array:
        """Exact zeros for the weights that the L1 term holds in its rounded corner."""
        if self._last is None:
            return point
        return np.where(self._last.derivatives(point)[1] > 0, 0.0, point)


class Unknowns:
    """The half of the problem that has no rows: the layout of a point, and the penalty on it."""

    def __init__(
        self, offset: Offset, penalty: Penalty, d: int, sizes: Array | float, shortfall: float
    ) -> None:
        """`sizes` are the columns' root mean squares, which only an L1 penalty needs."""
        self._scaling, self._d = offset.column, d
        self.size = d + (len(offset.totals) if self._scaling else 0)
        totals, all_sizes = np.zeros(self.size), np.full(self.size, self._scaling)
        totals[d:], all_sizes[:d] = offset.totals[: self.size - d], sizes
        penalised = (np.arange(self.size) < d) | (not offset.is_free)
        self.penalty = PenaltyRounds(penalty, penalised, totals, all_sizes / shortfall)

    def point(self, weights: Array, offsets: Array) -> Array:
        return np.concatenate([weights, offsets / self._scaling]) if self._scaling else weights

    def model(self, point: Array) -> tuple[Array, Array]:
        """The weights and the offsets."""
        point, d = self.penalty.sparsified(point), self._d
        return point[:d], self._scaling * point[d:] if self._scaling else np.zeros(1)


class BinaryTerms:
    """The half of the problem that has rows. For some of the rows, it gives their share."""

    def __init__(self, problem: Problem, X: Design, monitor: Monitor) -> None:
        self.problem, self._X, self._workers = problem, X, monitor.control.workers
        self._scaling = problem.offset.column
        shape = len(problem.groups) if self._scaling else 0, len(problem.loss.low)
        self._columns = np.zeros(shape)
        for column, group in zip(self._columns, problem.groups, strict=False):
            column[group] = self._scaling
        rows = problem.per_term(np.arange(problem.n_rows))
        self.system = NewtonSystem(TermMatrix(X, rows, self._columns, self._workers), monitor)

    def scores(self, point: Array) -> Array:
        d = self._X.shape[1]
        scores = self._X.times(point[:d], self._workers)
        if not self._scaling:
            return self.problem.per_term(scores)
        return self.problem.with_offsets(scores, self._scaling * point[d:])

    def adjoint(self, beta: Array) -> Array:
        on_weights = self._X.transposed_times(self.problem.per_row(beta), self._workers)
        return np.concatenate([on_weights, self._columns @ beta])

    def solve(self, curvature: Array, ridge: Array, rhs: Array) -> Array:
        return self.system.solve(curvature, ridge, rhs)


class BinaryLagrangian(BinaryTerms):
    """All that `newton_rounds` needs of a problem in this process."""

    def __init__(self, problem: Problem, X: Design, start: Array, monitor: Monitor) -> None:
        super().__init__(problem, X, monitor)
        shortfall, squared_norms = self._typical_shortfall(start), problem.per_term(X.squared_norms)
        self.stiffness = first_stiffness(problem.loss.costs, shortfall, squared_norms)
        self._mean_stiffness, self._mean_cost = self.stiffness.mean(), problem.loss.costs.mean()
        sizes = X.column_sizes(monitor.control.workers) if problem.penalty.l1 else 1.0
        self.unknowns = Unknowns(problem.offset, problem.penalty, X.shape[1], sizes, shortfall)

    def smoothed(
        self, point: Array, beta: Array, growth: float
    ) -> tuple[Smooth, SmoothedPenalty, Array]:
        stiffness = growth * self.stiffness
        return self.problem.loss.smoothed(beta, stiffness), self.penalty(point, growth), stiffness

    def penalty(self, point: Array, growth: float) -> SmoothedPenalty:
        """The next round's."""
        damping = OFFSET_DAMPING * min(growth * self._mean_stiffness, self._mean_cost)
        return self.unknowns.penalty.smoothed(point, growth, damping)

    def _typical_shortfall(self, start: Array) -> float:
        loss = self.problem.loss
        if not isinstance(loss, Hinges):
            return 1.0
        if self.problem.is_homogeneous:
            return float(np.abs(loss.targets).mean()) or 1.0
        if loss.targets.any():
            return float(loss.targets.std()) or 1.0
        # Without targets (one-class, ν-classification) only the multipliers set a scale.
        point = self.adjoint(start)
        point[self._X.shape[1] :] = 0
        return float(self.scores(point).std()) or float(self._X.squared_norms.mean()) or 1.0


def first_stiffness(costs: Array, shortfall: float, squared_norms: Array) -> Array:
    """Each term's. An outlier is as much softer as it is longer, so that it neither swamps the
    Hessian nor holds back the other terms."""
    sample = sample_rows(squared_norms[squared_norms > 0][:, None])
    longest = OUTLIER_SQUARED_NORM * np.sort(sample, None)[len(sample) // 2] if len(sample) else 1
    softer = longest / np.maximum(squared_norms, longest)
    squared_norm = float((softer * squared_norms).mean())
    if np.isinf(costs[0]):
        return np.asarray(softer * FIRST_CONDITION / (squared_norm or 1.0))
    return np.asarray(softer * costs * stiffness_per_cost(costs.mean(), shortfall, squared_norm))


def stiffness_per_cost(cost: float, shortfall: float, squared_norm: float) -> float:
    """The first stiffness of a term of cost 1, from the terms' mean cost, shortfall and ‖x‖²."""
    return min(FIRST_STIFFNESS / shortfall, FIRST_CONDITION / (squared_norm or 1.0) / cost)
