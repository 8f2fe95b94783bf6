"""Proximal Newton steps, for an L1 penalty on data with many rows and many columns.

The rounds are those of `newton`: the loss is smoothed around an anchor for its multipliers. But the
L1 term stays as it is. A step minimises it plus the loss's quadratic model, one weight at a time,

    w_j ← soft-threshold(h_j w_j − g_j, l1) / (h_j + l2)

over the columns in use and those of the steepest gradient, and over the rows that have curvature.
That is the scheme of glmnet and of Yuan, Ho and Lin's newGLMNET.
"""

from collections.abc import Callable, Iterator

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.row_loops import ENTRIES_AT_ONCE
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.kernel.working_set import largest
from maxmargin.solvers.line_search import minimise_along
from maxmargin.solvers.losses import Smooth
from maxmargin.solvers.newton.lagrangian import first_stiffness
from maxmargin.solvers.problem import Problem

# A stiffer round gains more, but coordinate descent solves it less well.
GROWTH, MOST_GROWTH = 2.0, 64.0
# A round ends when its residual is this share of the last gap, and a step at the second of its own.
ROUND_ACCURACY, STEP_ACCURACY = 0.3, 0.1
# The most steps in a round and passes in a step, so that a crawl is seen and handed over.
MOST_ROUND_STEPS, MOST_PASSES = 20, 300
# A step may bring in this many columns, or as many as are in use.
NEW_COLUMNS = 256
# The share of a column's curvature over all rows that stands in for the rows outside the band.
DAMPING = 1e-3
# A whole step keeps its exact zeros, so it is taken unless it overshoots by this share.
OVERSHOOT = 0.6


def proximal_rounds(
    problem: Problem,
    X: Design,
    weights: Array,
    offsets: Array,
    beta: Array,
    monitor: Monitor,
    last_gap: Callable[[], float],
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the weights, offset and multipliers after each round, without end."""
    offset, workers, d = problem.offset, monitor.control.workers, X.shape[1]
    scaling = offset.column
    # The offset is one more column.
    point = np.append(weights, offsets / (scaling or 1))
    l1, l2 = np.full(d + 1, problem.penalty.l1), np.full(d + 1, problem.penalty.l2)
    if offset.is_free:
        l1[d] = l2[d] = 0
    stiffness, growth = first_stiffness(problem.loss.costs, 1.0, X.squared_norms), 1.0
    squares = X.transposed_times(stiffness, workers, squared=True)
    squares = np.append(squares, scaling**2 * stiffness.sum())

    def scores_of(vector: Array) -> Array:
        return np.asarray(X.times(vector[:d], workers) + scaling * vector[d])

    while True:
        loss, scores = problem.loss.smoothed(beta, growth * stiffness), scores_of(point)
        goal = ROUND_ACCURACY * problem.penalty.l1 * max(last_gap(), monitor.control.tol)
        for step in range(MOST_ROUND_STEPS + 1):
            beta, curvature = loss.derivatives(scores)
            descent = np.append(X.transposed_times(beta, workers), scaling * beta.sum())
            descent -= l2 * point
            excess = np.abs(descent - l1 * np.sign(point)) - l1 * (point == 0)
            if (step and excess.max() <= goal) or step == MOST_ROUND_STEPS or monitor.limit:
                break
            used = int(np.count_nonzero(point))
            merit = np.where(point != 0, np.inf, np.where(excess > 0, excess, -np.inf))
            columns = np.sort(largest(merit[:d], used + max(used, NEW_COLUMNS)))
            band = np.flatnonzero(curvature > 0)
            block, columns = X.by_columns(band, columns, scaling), np.append(columns, d)
            new = point[columns]
            passes = int(np.clip(ENTRIES_AT_ONCE // max(len(block[2]), 1), 1, MOST_PASSES))
            model = descent[columns], l1[columns], l2[columns] + DAMPING * squares[columns]
            tol = STEP_ACCURACY * excess.max()
            work = model[2] + 1e-300, new.copy(), np.zeros(len(band))
            _minimise_model(*block, curvature[band], *model, tol, passes, new, work)
            del block  # The next one should not have to sit beside it.
            direction = np.zeros(d + 1)
            direction[columns] = new - point[columns]
            change = scores_of(direction)
            old = point[columns]
            length = _step_length(loss, scores, change, old, new, l1[columns], l2[columns])
            point[columns] = new if length == 1 else old + length * direction[columns]
            scores += length * change
            monitor.iterations += 1
        yield point[:d].copy(), scaling * point[d:], beta
        growth = min(GROWTH * growth, MOST_GROWTH)


def _step_length(
    loss: Smooth, scores: Array, change: Array, old: Array, new: Array, l1: Array, l2: Array
) -> float:
    direction = new - old

    def derivatives(step: float) -> tuple[float, float]:
        slope, curvature = loss.along(scores, change, step)
        point = old + step * direction
        return slope + (l1 * np.sign(point) + l2 * point) @ direction, curvature + l2 @ direction**2

    if derivatives(1 - 1e-9)[0] <= -OVERSHOOT * derivatives(1e-9)[0]:
        return 1.0
    return min(minimise_along(derivatives, 1e-2), 1.0)


@compiled_sums
def _minimise_model(
    starts: Array,
    rows: Array,
    values: Array,
    curvature: Array,
    descent: Array,
    l1: Array,
    ridge: Array,
    tol: float,
    passes: int,
    w: Array,
    work: tuple[Array, Array, Array],
) -> None:
    """Minimises −descent·δ + ½ δᵀ(Xᵀ diag(curvature) X + ridge) δ + l1 |w + δ|, in place."""
    diagonal, old, response = work
    for j in range(len(w)):
        for entry in range(starts[j], starts[j + 1]):
            diagonal[j] += curvature[rows[entry]] * values[entry] ** 2
    for _ in range(passes):
        worst = 0.0
        for j in range(len(w)):
            slope = descent[j] - ridge[j] * (w[j] - old[j])
            for entry in range(starts[j], starts[j + 1]):
                slope -= values[entry] * response[rows[entry]]
            aim = diagonal[j] * w[j] + slope
            new = (max(aim - l1[j], 0.0) + min(aim + l1[j], 0.0)) / diagonal[j]
            change, w[j] = new - w[j], new
            if change != 0:
                worst = max(worst, abs(change) * diagonal[j])
                for entry in range(starts[j], starts[j + 1]):
                    response[rows[entry]] += change * curvature[rows[entry]] * values[entry]
        if worst <= tol:
            break
