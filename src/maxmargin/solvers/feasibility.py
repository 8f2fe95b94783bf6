"""Multipliers that meet the box and the equality exactly. Any others bound nothing."""

from collections.abc import Iterator

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.problem import Problem

# No repair can bring a sum closer than the rounding of its largest term.
SUM_ROUNDING = 2e-16
# A multiplier below this share of the largest is rounding, and becomes 0.
DUST = 2e-15


def balanced(problem: Problem, beta: Array) -> Array:
    """A nearby β, still in the box, whose sums are the problem's totals."""
    # A row exactly on the margin can be left a rounding from 0, and is no support vector.
    # One of small cost is measured against its own box, or it could never have a multiplier.
    sizes = np.abs(beta)
    beta = np.asarray(beta * (sizes > DUST * np.minimum(sizes.max(), problem.loss.costs)))
    if not problem.offset.is_free:
        return beta
    low, high = problem.loss.low, problem.loss.high
    for group, total in zip(problem.groups, problem.offset.totals, strict=True):
        beta[group] = _balance(beta[group], low[group], high[group], total)
    return beta


def _balance(beta: Array, low: Array, high: Array, total: float) -> Array:
    excess = beta.sum() - total
    if abs(excess) <= SUM_ROUNDING * np.abs(beta).max():
        return beta
    for room in balancing_rooms(beta, low, high, excess):
        if room.sum() >= abs(excess):
            break
    return spend(beta, room, excess / room.sum(), low, high) if room.any() else beta


def balancing_rooms(beta: Array, low: Array, high: Array, excess: float) -> Iterator[Array]:
    """How far each multiplier may move to take up an excess in their sum; the best way first.

    Moving the free multipliers costs the dual nothing at first order. Next come those that shrink
    toward 0, and only then any that must leave 0.
    """
    yield np.minimum(beta - low, high - beta)
    yield np.maximum(beta * np.sign(excess), 0)
    yield beta - low if excess > 0 else high - beta


def spend(beta: Array, room: Array, share: float, low: Array, high: Array) -> Array:
    return np.asarray(np.clip(beta - room * share, low, high))


def as_terms(problem: Problem, coefficients: Array) -> Array:
    """Each row's coefficient, given to its term of that sign. The result may leave the box."""
    beta = problem.per_term(coefficients)
    if problem.terms_per_row == 1:
        return beta
    return np.where((beta > 0) == (problem.loss.high > 0), beta, 0.0)


def starting_point(problem: Problem, coefficients: Array | None) -> Array:
    """Feasible multipliers: near an earlier solution's `coefficients`, or else few and spread."""
    low, high = problem.loss.low, problem.loss.high
    beta = np.zeros(len(low))
    if coefficients is not None:
        beta = as_terms(problem, coefficients)
        # Shrinking all alike keeps the solution's shape, where clipping would unbalance it.
        beta = np.clip(beta / max(1.0, (np.abs(beta) / (high - low)).max()), low, high)
    for group, total in zip(problem.groups, problem.offset.totals, strict=True):
        if total:
            # A few rows make up the total, since spreading it would free every multiplier.
            # Files are often sorted, so the first rows would be a poor choice.
            terms = np.random.default_rng(0).permutation(np.arange(len(low))[group])
            sizes, widths = np.abs(beta[terms]), np.minimum((high - low)[terms], abs(total))
            missing = abs(total) - sizes.sum()
            room = np.maximum(widths - sizes, 0) if missing > 0 else sizes
            before = np.concatenate([[0], np.cumsum(room)[:-1]])
            beta[terms] += np.sign(total * missing) * np.clip(abs(missing) - before, 0, room)
    return beta if coefficients is None else balanced(problem, np.clip(beta, low, high))
