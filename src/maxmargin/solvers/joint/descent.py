"""Dual descent on the joint problem, one row's multipliers at a time.

The dual's curvature in a row's β is ‖x‖² I, so the best β is the projection of a gradient step onto
the row's simplex. Offsets, and rows that have settled, are treated as in `coordinate_descent`.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, compiled_sums, inlined
from maxmargin.compute.row_loops import LOOK_AHEAD, add_row, fetch_row, row_dot
from maxmargin.solvers.candidate import AGREEMENT, Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.joint.problem import JointProblem
from maxmargin.solvers.linear.coordinate_descent import (
    MULTIPLIER_STEP,
    offset_coupling,
)

# The most passes between two certificates, each of which costs a product with all the rows.
ROUND_PASSES = 50


def descent_candidates(problem: JointProblem, monitor: Monitor) -> Iterator[Candidate]:
    X, offset, workers = problem.X, problem.offset, monitor.control.workers
    rho = offset_coupling(offset, X)
    (n, k), random = problem.members.shape, np.random.default_rng(0)
    beta, weights, (anchors, totals) = np.zeros((n, k)), np.zeros((k, X.shape[1])), np.zeros((2, k))
    rows = problem.members, problem.bounds, np.maximum(X.squared_norms + rho, 1e-100), beta
    visit, settled = partial(_visit, *X.rows, *rows), math.inf
    control, work = monitor.control, np.empty((2, k))
    aim = min(control.violation_tol, control.tol) / 10
    while True:
        # Row i's active classes are the first counts[i] of its line.
        classes, counts = np.tile(np.arange(k, dtype=np.int32), (n, 1)), np.full(n, k)
        for _ in range(ROUND_PASSES):
            order = random.permutation(np.flatnonzero(counts > 1))
            offsets, worst = anchors + rho * totals, 0.0
            for batch in X.batches(len(order), k):
                state = classes, counts, weights, offsets, totals, rho, settled, work
                worst = max(worst, visit(order[batch], *state))
            settled = worst
            if offset.is_free:
                anchors += MULTIPLIER_STEP * (offsets - anchors)
            monitor.iterations += 1
            if worst < aim or monitor.limit:
                aim /= 100
                break
        candidate = problem.candidate(weights.copy(), offsets, beta.copy(), workers)
        assert candidate.dual_weights is not None
        apart = np.linalg.norm(candidate.dual_weights - weights)
        agrees = apart <= min(AGREEMENT, control.tol) * np.linalg.norm(weights)
        if monitor.accepts(candidate.bounds) and not agrees:
            # Balancing moved β a little, and the model should be the one that β makes.
            candidate = problem.candidate(candidate.dual_weights, offsets, candidate.beta, workers)
        yield candidate


@inlined
def _level(aims: Array, bounds: Array, held: float) -> tuple[float, int]:
    """θ such that min(bounds, aims − θ) sums to −held (Michelot's way), and how many are free."""
    # The first θ frees every class.
    level, free = 1e300, len(aims) + 1
    while True:
        total, count = held, 0
        for c in range(len(aims)):
            below = aims[c] - level < bounds[c]
            total += aims[c] if below else bounds[c]
            count += below
        if count >= free or count == 0:
            return level, free
        level, free = total / count, count


@compiled
def project_rows(beta: Array, bounds: Array, stiffness: Array, curvature: Array) -> None:
    """Project each row of β onto its simplex, and mark its free classes with its stiffness."""
    for i in range(len(beta)):
        level, free = _level(beta[i], bounds[i], 0.0)
        for c in range(beta.shape[1]):
            below = beta[i, c] - level < bounds[i, c]
            curvature[i, c] = stiffness[i] if below and free > 1 else 0.0
            beta[i, c] = beta[i, c] - level if below else bounds[i, c]


@compiled_sums
def _visit(
    starts: Array,
    features: Array | None,
    values: Array,
    members: Array,
    bounds: Array,
    curvature: Array,
    beta: Array,
    order: Array,
    classes: Array,
    counts: Array,
    weights: Array,
    offsets: Array,
    totals: Array,
    rho: float,
    settled: float,
    work: Array,
) -> float:
    """The classes that are not active stay at their bounds, whose sum is `held`."""
    worst = 0.0
    for k, i in enumerate(order):
        fetch_row(starts, features, values, order[min(k + LOOK_AHEAD, len(order) - 1)])
        active, count, held = classes[i], counts[i], 0.0
        aims, limits = work[0, :count], work[1, :count]
        for t in range(count):
            c = active[t]
            score = row_dot(starts, features, values, i, weights[c]) + offsets[c]
            aims[t], limits[t] = beta[i, c] + (members[i, c] - score) / curvature[i], bounds[i, c]
            held -= beta[i, c]
        level = _level(aims, limits, held)[0]
        for t in range(count - 1, -1, -1):
            c, new = active[t], min(aims[t] - level, limits[t])
            change, beta[i, c] = new - beta[i, c], new
            if change != 0:
                worst = max(worst, abs(change) * curvature[i])
                offsets[c], totals[c] = offsets[c] + rho * change, totals[c] + change
                add_row(starts, features, values, i, change, weights[c])
            elif (aims[t] - level - limits[t]) * curvature[i] > settled:
                counts[i] -= 1
                active[t], active[counts[i]] = active[counts[i]], c
    return worst
