"""Dual coordinate descent, for linear models with many columns and the L2 penalty.

With w = Σ β x kept up to date, maximising the dual over one β costs one pass over its row:

    β ← clip(β + (target − w·x − b − softness β) / (‖x‖² + softness + ρ))

That is Hsieh, Chang, Lin, Keerthi and Sundararajan's method. A free offset comes from the method of
multipliers on Σ β = total: b = b₀ + ρ (Σ β − total) follows every step, and b₀ catches up after
each pass. A penalised offset is the same with ρ = scaling² and b₀ = 0. Terms that sit well inside a
bound are left out until the next round.
"""

import math
from collections.abc import Iterator

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.row_loops import LOOK_AHEAD, add_row, fetch_row, row_dot
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Offset, Problem

# ρ as a share of the mean ‖x‖². More would shorten every step; less would let Σ β drift.
OFFSET_WEIGHT = 0.1
# How far b₀ moves toward b after a pass. A whole step overshoots, as passes are inexact.
MULTIPLIER_STEP = 0.5
# A round, which ends with a certificate, visits this many times the number of terms.
ROUND_VISITS = 4
# A round ends after this many passes at the latest, so that a crawl is seen and handed over.
MOST_ROUND_PASSES = 200
# A term is left out once its slope holds it at a bound by this share of the steepest free slope.
SETTLED = 0.2
# Rows that nearly repeat each other crawl along a valley long after the rest have settled. So the
# terms above this share of the steepest slope are visited again, for this share of a pass.
STEEP, STEEP_VISITS, MOST_REPEATS = 0.2, 0.15, 20


def offset_coupling(offset: Offset, X: Design) -> float:
    """ρ."""
    if offset.is_free:
        return OFFSET_WEIGHT * float(X.squared_norms.mean() or 1.0)
    return offset.scaling**2


def descent_rounds(
    problem: Problem, X: Design, beta: Array, monitor: Monitor
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the weights, offsets and multipliers after each round, without end."""
    loss, offset, control = problem.loss, problem.offset, monitor.control
    assert isinstance(loss, Hinges)
    rho = offset_coupling(offset, X)
    beta = beta.copy()
    weights = X.transposed_times(problem.per_row(beta), control.workers)
    curvature = np.maximum(problem.per_term(X.squared_norms) + loss.softness + rho, 1e-300)
    terms = loss.targets, loss.low, loss.high, loss.softness, curvature, beta
    anchors = np.zeros(len(offset.totals))
    random, settled = np.random.default_rng(0), math.inf

    def excess() -> Array:
        return np.subtract([beta[group].sum() for group in problem.groups], offset.totals)

    def sweep(order: Array, offsets: Array, settled: float) -> tuple[Array, Array]:
        slopes = np.empty(len(order))
        for batch in X.batches(len(order)):
            _visit(*X.rows, *terms, order[batch], weights, offsets, rho, settled, slopes[batch])
        kept = slopes >= 0
        return order[kept], slopes[kept]

    while True:
        active, visits, worst = np.arange(len(beta)), 0, math.inf
        for _ in range(MOST_ROUND_PASSES):
            random.shuffle(active)
            offsets, visits = anchors + rho * excess(), visits + len(active)
            active, slopes = sweep(active, offsets, settled)
            worst = slopes.max(initial=0.0)
            settled, steep = SETTLED * worst, active[slopes > STEEP * worst]
            repeats = min(int(STEEP_VISITS * len(active) / max(len(steep), 1)), MOST_REPEATS)
            sweep(np.tile(steep, repeats), offsets, math.inf)
            if offset.is_free:
                anchors += MULTIPLIER_STEP * (offsets - anchors)
            monitor.iterations += 1
            finished = worst < min(0.1 * control.violation_tol, 10 * control.tol)
            if visits >= ROUND_VISITS * len(beta) or finished or monitor.limit:
                break
        settled = worst
        yield weights.copy(), anchors + rho * excess(), beta.copy()


@compiled_sums
def _visit(
    starts: Array,
    features: Array | None,
    values: Array,
    targets: Array,
    low: Array,
    high: Array,
    softness: Array,
    curvature: Array,
    beta: Array,
    active: Array,
    w: Array,
    offsets: Array,
    rho: float,
    settled: float,
    slopes: Array,
) -> None:
    """One step on each active term. Its slope is written down: 0 if it is held, −1 if settled."""
    n = len(starts) - 1
    for k, v in enumerate(active):
        coming = active[min(k + LOOK_AHEAD, len(active) - 1)]
        fetch_row(starts, features, values, coming if coming < n else coming - n)
        row = v if v < n else v - n
        group = len(offsets) - 1 if high[v] == 0 else 0
        score = row_dot(starts, features, values, row, w) + offsets[group]
        gradient = targets[v] - score - softness[v] * beta[v]
        if (beta[v] == low[v] and gradient < -settled) or (
            beta[v] == high[v] and gradient > settled
        ):
            slopes[k] = -1
            continue
        new = min(max(beta[v] + gradient / curvature[v], low[v]), high[v])
        change, beta[v] = new - beta[v], new
        slopes[k] = abs(gradient) * (change != 0)
        if change != 0:
            offsets[group] += rho * change
            add_row(starts, features, values, row, change, w)
