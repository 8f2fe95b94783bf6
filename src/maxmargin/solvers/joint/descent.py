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
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.joint.problem import JointProblem
from maxmargin.solvers.linear.coordinate_descent import MULTIPLIER_STEP, offset_coupling

# Passes between two certificates, each of which costs a product with all the rows.
ROUND_PASSES = 20


def descent_candidates(problem: JointProblem, monitor: Monitor) -> Iterator[Candidate]:
    X, offset, workers = problem.X, problem.offset, monitor.control.workers
    rho = offset_coupling(offset, X)
    (n, k), random = problem.members.shape, np.random.default_rng(0)
    beta, weights, anchors = np.zeros((n, k)), np.zeros((k, X.shape[1])), np.zeros(k)
    rows = problem.members, problem.bounds, np.maximum(X.squared_norms + rho, 1e-100), beta
    visit, settled = partial(_visit, *X.rows, *rows), math.inf
    while True:
        active = np.ones((n, k), bool)
        for _ in range(ROUND_PASSES):
            order = random.permutation(np.flatnonzero(active.sum(axis=1) > 1))
            offsets, worst = anchors + rho * beta.sum(axis=0), 0.0
            for batch in X.batches(len(order), k):
                state = active, weights, offsets, rho, settled, np.empty(k)
                worst = max(worst, visit(order[batch], *state))
            settled = worst
            if offset.is_free:
                anchors += MULTIPLIER_STEP * (offsets - anchors)
            monitor.iterations += 1
            if monitor.limit:
                break
        candidate = problem.candidate(weights.copy(), offsets, beta.copy(), workers)
        if monitor.accepts(candidate.bounds):
            # Balancing moved β a little, and the model should be the one that β makes.
            assert candidate.dual_weights is not None
            candidate = problem.candidate(candidate.dual_weights, offsets, candidate.beta, workers)
        yield candidate


@inlined
def _level(aims: Array, bounds: Array) -> tuple[float, int]:
    """θ such that min(bounds, aims − θ) sums to 0 (Michelot's way), and how many are free."""
    # The first θ frees every class but the idle ones, whose aim is infinite.
    level, free = 1e300, len(aims) + 1
    while True:
        total, count = 0.0, 0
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
        level, free = _level(beta[i], bounds[i])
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
    active: Array,
    weights: Array,
    offsets: Array,
    rho: float,
    settled: float,
    aims: Array,
) -> float:
    worst = 0.0
    for k, i in enumerate(order):
        fetch_row(starts, features, values, order[min(k + LOOK_AHEAD, len(order) - 1)])
        for c in range(len(weights)):
            aims[c] = np.inf  # An idle class stays at its bound.
            if active[i, c]:
                score = row_dot(starts, features, values, i, weights[c]) + offsets[c]
                aims[c] = beta[i, c] + (members[i, c] - score) / curvature[i]
        level = _level(aims, bounds[i])[0]
        for c in range(len(weights)):
            new = min(aims[c] - level, bounds[i, c])
            change, beta[i, c] = new - beta[i, c], new
            if change != 0:
                worst = max(worst, abs(change) * curvature[i])
                offsets[c] += rho * change
                add_row(starts, features, values, i, change, weights[c])
            elif (aims[c] - level - bounds[i, c]) * curvature[i] > settled:
                active[i, c] = False
    return worst
