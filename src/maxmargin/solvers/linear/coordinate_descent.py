"""Dual coordinate descent, for linear models with many columns and the L2 penalty.

With w = Σ β x kept up to date, maximising the dual over one β costs one pass over its row:

    β ← clip(β + (target − w·x − b − softness β) / (‖x‖² + softness + ρ))

That is Hsieh, Chang, Lin, Keerthi and Sundararajan's method. A free offset comes from the method of
multipliers on Σ β = total: b = b₀ + ρ (Σ β − total) follows every step, and b₀ catches up after
each pass. A penalised offset is the same with ρ = scaling² and b₀ = 0. Terms that sit well inside a
bound are left out, until the scores of a round's certificate call them back. Long sparse rows take
their steps in float32 (`gathers`) for as long as that resolves them.
"""

import math
from collections.abc import Iterator

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.row_loops import LOOK_AHEAD, add_row, fetch_row, row_dot
from maxmargin.compute.simd import prefetch
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.duality import dual_candidate
from maxmargin.solvers.linear.gathers import HAS_GATHERS, LANES, gathered_dot, scattered_add
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Offset, Problem

# ρ as a share of the mean ‖x‖². More would shorten every step; less would let Σ β drift.
OFFSET_WEIGHT = 0.1
# How far b₀ moves toward b after a pass. A whole step overshoots, as passes are inexact.
MULTIPLIER_STEP = 0.5
# A round, which ends with a certificate, visits this many times the number of terms.
ROUND_VISITS = 5
# A round ends after this many passes at the latest, so that a crawl is seen and handed over.
MOST_ROUND_PASSES = 200
# A term is left out once its slope holds it at a bound by this share of the steepest free slope.
SETTLED = 0.2
# Rows that nearly repeat each other crawl along a valley long after the rest have settled. So the
# terms above this share of the steepest slope are visited again, for this share of a pass.
STEEP, STEEP_VISITS, MOST_REPEATS = 0.2, 0.15, 20
# Passes over many terms hold Σ β well enough with this share of that ρ, and converge sooner.
MANY_TERMS_SHARE = 0.5
# A plain hinge's steps overshoot by this factor, as in successive over-relaxation.
RELAXATION = 1.3
# Steps take float32 while the steepest slope is above this share of ‖w‖ ‖x‖: thirty roundings.
ROUGH_ROUNDING = 4e-6
# The rows' length and the scores' size must be within this factor of 1, for float32's range.
ROUGH_RANGE = 1e6
# The columns of the table of terms. Each term's figures lie together, for visits in random order.
TARGET, LOW, HIGH, SOFTNESS, STEP, BETA, FIGURES = range(7)
#: `Design.rows`, and for float32 the room for one row's weights.
Rows = tuple[Array, Array | None, Array, Array | None]


def offset_coupling(offset: Offset, X: Design) -> float:
    """ρ."""
    if offset.is_free:
        return OFFSET_WEIGHT * float(X.squared_norms.mean() or 1.0)
    return offset.scaling**2


def descent_rounds(
    problem: Problem, X: Design, beta: Array, monitor: Monitor
) -> Iterator[Candidate]:
    """Yield a candidate after each round, without end."""
    loss, offset, control = problem.loss, problem.offset, monitor.control
    assert isinstance(loss, Hinges)
    rho = offset_coupling(offset, X) * (MANY_TERMS_SHARE if offset.is_free else 1)
    weights = X.transposed_times(problem.per_row(beta), control.workers)
    curvature = np.maximum(problem.per_term(X.squared_norms) + loss.softness + rho, 1e-300)
    steps = (1.0 if loss.is_squared else RELAXATION) / curvature
    terms = np.column_stack([loss.targets, loss.low, loss.high, loss.softness, steps, beta])
    beta, anchors, random = terms[:, BETA], np.zeros(len(offset.totals)), np.random.default_rng(0)
    active, settled, worst, aim, rounding = np.arange(len(beta)), math.inf, math.inf, 1.0, 0.0
    exact: Rows = (*X.rows, None)
    rows, rough = exact, _rough_rows(X, loss.targets, weights)

    def excess() -> Array:
        return np.subtract([beta[group].sum() for group in problem.groups], offset.totals)

    def sweep(order: Array, offsets: Array, settled: float) -> tuple[Array, Array, float]:
        slopes, gap = np.empty(len(order)), 0.0
        for batch in X.batches(len(order)):
            gap += _visit(*rows, terms, order[batch], weights, offsets, rho, settled, slopes[batch])
        kept = slopes >= 0
        return order[kept], slopes[kept], gap

    def looks_solved(worst: float, gap: float) -> bool:
        if worst > aim * control.violation_tol:
            return False
        dual = loss.dual_value(beta) - float(weights @ weights) / 2
        return gap <= aim * control.tol * abs(dual)

    while True:
        visits = 0
        for _ in range(MOST_ROUND_PASSES):
            rows = rough if rough and worst > rounding else exact
            weights = weights.astype(np.float64 if rows is exact else np.float32, copy=False)
            random.shuffle(active)
            offsets, visits = anchors + rho * excess(), visits + len(active)
            active, slopes, gap = sweep(active, offsets, settled)
            worst = slopes.max(initial=0.0)
            settled, steep = SETTLED * worst, active[slopes > STEEP * worst]
            repeats = min(int(STEEP_VISITS * len(active) / max(len(steep), 1)), MOST_REPEATS)
            sweep(np.tile(steep, repeats), offsets, math.inf)
            if offset.is_free:
                anchors += MULTIPLIER_STEP * (offsets - anchors)
            monitor.iterations += 1
            finished = looks_solved(worst, gap)
            if visits >= ROUND_VISITS * len(beta) or finished or monitor.limit:
                break
        candidate, scores = dual_candidate(problem, X, beta.copy(), control.workers)
        yield candidate
        assert candidate.weights is not None
        # Going on from the candidate also clears the weights of float32's rounding.
        weights, beta[:] = candidate.weights.copy(), candidate.beta
        rounding = ROUGH_ROUNDING * math.sqrt(weights @ weights * X.squared_norms.max())
        active, settled = loss.within(worst, scores, candidate.beta).nonzero()[0], worst
        if finished:  # too soon
            aim /= 2


def _rough_rows(X: Design, targets: Array, weights: Array) -> Rows | None:
    """The rows in float32; None unless gathers suit them."""
    starts, features, values = X.rows
    is_long = features is not None and X.row_length >= 2 * LANES
    length = math.sqrt(X.squared_norms.max())
    sizes = length, max(np.abs(targets).max(), length * np.abs(weights).max())
    if not (HAS_GATHERS and is_long and 1 / ROUGH_RANGE < min(sizes) <= max(sizes) < ROUGH_RANGE):
        return None
    gathered = np.empty(int(np.diff(starts).max()) + LANES, np.float32)
    return starts, features, values.astype(np.float32), gathered


@compiled_sums
def _visit(
    starts: Array,
    features: Array | None,
    values: Array,
    gathered: Array | None,
    terms: Array,
    active: Array,
    w: Array,
    offsets: Array,
    rho: float,
    settled: float,
    slopes: Array,
) -> float:
    """One step on each active term. Its slope is written down: 0 if it is held, −1 if settled.

    Returns the sum of the terms' shares of the duality gap, each as it was before its step.
    """
    n, last, gap = len(starts) - 1, len(active) - 1, 0.0
    for k, v in enumerate(active):
        coming, later = active[min(k + LOOK_AHEAD, last)], active[min(k + 2 * LOOK_AHEAD, last)]
        fetch_row(starts, features, values, coming if coming < n else coming - n)
        prefetch(starts, later if later < n else later - n)
        prefetch(terms, FIGURES * later)
        prefetch(terms, FIGURES * later + BETA)
        row, own = v if v < n else v - n, terms[v]
        low, high, softness, beta = own[LOW], own[HIGH], own[SOFTNESS], own[BETA]
        group = len(offsets) - 1 if high == 0 else 0
        if gathered is None:
            score = row_dot(starts, features, values, row, w)
        else:
            score = gathered_dot(starts, features, values, row, w, gathered)
        gradient = own[TARGET] - score - offsets[group] - softness * beta
        if (beta == low and gradient < -settled) or (beta == high and gradient > settled):
            slopes[k] = -1
            continue
        own[BETA] = min(max(beta + own[STEP] * gradient, low), high)
        change = own[BETA] - beta
        slopes[k] = abs(gradient) * (change != 0)
        if change != 0:
            best = min(max(gradient / softness, low - beta), high - beta)
            gap += best * (gradient - 0.5 * softness * best)
            offsets[group] += rho * change
            if gathered is None:
                add_row(starts, features, values, row, change, w)
            else:
                scattered_add(starts, features, values, row, change, w, gathered)
    return gap
