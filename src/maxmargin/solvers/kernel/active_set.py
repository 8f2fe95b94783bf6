"""An active-set method for a block of the dual that has few free multipliers.

SMO crawls where the free multipliers' matrix is ill-conditioned, as at a large C. This takes
Newton's step on all of them at once, as far as the first bound. A multiplier that meets its bound
leaves the free set; after a whole step, the worst violator joins it. Each change updates a Cholesky
factor R, in time proportional to its size.

RᵀR is K + ρ11ᵀ + δI on the free set. ρ changes nothing while the sum is fixed, and δ makes a
singular matrix give a long step along its flat direction. The line search is exact on K itself, so
every step improves the dual, even where K is indefinite.
"""

import math
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled_sums, inlined_sums

# δ, in units of the rounding of the matrix's entries.
RIDGE = 16.0
NOBODY = -1


@compiled_sums
def active_set(
    gram: Array,
    gradient: Array,
    beta: Array,
    low: Array,
    high: Array,
    softness: Array,
    tol: float,
    most_steps: int,
    resolution: float,
    factor: Array,
    free: Array,
    work: Array,
) -> tuple[int, bool]:
    """Improve β and its gradient in place, keeping Σβ. The arguments and the result are as `smo`'s.

    It gives up when more multipliers are free than `free` and the square `factor` have room for.
    `work` has three rows at least as long as β.
    """
    way, spare, effect = work[0], work[1], work[2, : len(beta)]
    # The diagonal's geometric mean: its largest entry would round the small ones away.
    logs, lengthy = 0.0, 0
    for t in range(len(beta)):
        if gram[t, t] > 0:
            logs, lengthy = logs + math.log(gram[t, t]), lengthy + 1
    rho = math.exp(logs / lengthy) if lengthy else 1e-300
    # A literal 0 would make Numba compile each part twice.
    count: Any = np.intp(0)
    steps, seen, joining = 0, 0, NOBODY
    while steps < most_steps:
        # The multipliers that start free all join before the first step.
        while joining == NOBODY and seen < len(beta):
            joining = seen if low[seen] < beta[seen] < high[seen] else NOBODY
            seen += 1
        if joining != NOBODY:
            if count == len(free):
                break
            free[count] = joining
            ridge = RIDGE * resolution * max(rho, gram[joining, joining])
            _append(gram, softness, rho, ridge, factor, free, count, spare)
            count, joining = count + 1, NOBODY
            continue

        steps, step = steps + 1, 0.0
        if count > 1:
            _newton_direction(factor, gradient, free, count, way, spare)
            step = _best_step(gram, gradient, softness, free, count, way, effect)
        if step > 0:
            step, leaving = _first_bound(beta, low, high, free, count, way, step)
            if not step < np.inf:
                break
            for k in range(count):
                t = free[k]
                beta[t] = min(max(beta[t] + step * way[k], low[t]), high[t])
            for t in range(len(beta)):
                gradient[t] -= step * effect[t]
            if leaving != NOBODY:
                t = free[leaving]
                beta[t] = high[t] if way[leaving] > 0 else low[t]
                _remove(factor, free, count, leaving)
                count -= 1
                continue

        riser, faller = _steepest(gradient, beta, low, high)
        if riser == NOBODY or faller == NOBODY or gradient[riser] - gradient[faller] <= tol:
            return steps, True
        level = gradient[free[0] if count else faller]
        joining = riser if gradient[riser] - level > level - gradient[faller] else faller
        for k in range(count):
            # δ left the step short, so it is taken again.
            joining = NOBODY if free[k] == joining else joining
        if joining == NOBODY and step == 0:
            break
    return steps, False


@inlined_sums
def _newton_direction(
    factor: Array, gradient: Array, free: Array, count: int, way: Array, ones: Array
) -> None:
    """way = (RᵀR)⁻¹ (gradient − b), with the b that makes it sum to 0."""
    for k in range(count):
        way[k], ones[k] = gradient[free[k]] - gradient[free[0]], 1.0
    _solve_transposed(factor, way, count)
    _solve_transposed(factor, ones, count)
    along = length = total = 0.0
    for k in range(count):
        along, length = along + way[k] * ones[k], length + ones[k] * ones[k]
    for k in range(count - 1, -1, -1):
        line, rest = factor[k, k + 1 : count], way[k + 1 : count]
        value = way[k] - along / length * ones[k]
        for t in range(len(line)):
            value -= line[t] * rest[t]
        way[k] = value / factor[k, k]
        total += way[k]
    way[0] -= total


@inlined_sums
def _best_step(
    gram: Array,
    gradient: Array,
    softness: Array,
    free: Array,
    count: int,
    way: Array,
    effect: Array,
) -> float:
    """How far the dual grows along `way`. `effect` becomes the gradient's fall for a unit step."""
    for t in range(len(effect)):
        effect[t] = 0.0
    for k in range(count):
        line, weight = gram[free[k]], way[k]
        for t in range(len(effect)):
            effect[t] += weight * line[t]
        effect[free[k]] += weight * softness[free[k]]
    slope = curvature = 0.0
    for k in range(count):
        slope += way[k] * (gradient[free[k]] - gradient[free[0]])
        curvature += way[k] * effect[free[k]]
    # The factor of an indefinite matrix can overflow.
    if not (0 < slope < np.inf and abs(curvature) < np.inf):
        return 0.0
    return slope / curvature if curvature > 0 else np.inf


@inlined_sums
def _first_bound(
    beta: Array, low: Array, high: Array, free: Array, count: int, way: Array, step: float
) -> tuple[float, int]:
    """The step, cut short at a bound; and the place in `free` of the multiplier that meets it."""
    leaving = NOBODY
    for k in range(count):
        room = (high[free[k]] if way[k] > 0 else low[free[k]]) - beta[free[k]]
        if way[k] != 0 and room / way[k] <= step:
            step, leaving = room / way[k], k
    return step, leaving


@inlined_sums
def _steepest(gradient: Array, beta: Array, low: Array, high: Array) -> tuple[int, int]:
    """The multipliers that most want to rise and to fall, among those that can."""
    rise, fall, riser, faller = -np.inf, np.inf, NOBODY, NOBODY
    for t in range(len(beta)):
        if gradient[t] > rise and beta[t] < high[t]:
            rise, riser = gradient[t], t
        if gradient[t] < fall and beta[t] > low[t]:
            fall, faller = gradient[t], t
    return riser, faller


@inlined_sums
def _append(
    gram: Array,
    softness: Array,
    rho: float,
    ridge: float,
    factor: Array,
    free: Array,
    count: int,
    column: Array,
) -> None:
    """Give R a column for `free[count]`."""
    new = free[count]
    for k in range(count):
        column[k] = gram[new, free[k]] + rho
    _solve_transposed(factor, column, count)
    pivot = gram[new, new] + softness[new] + rho
    for k in range(count):
        factor[k, count] = column[k]
        pivot -= column[k] * column[k]
    factor[count, count] = math.sqrt(abs(pivot) + ridge)


@inlined_sums
def _remove(factor: Array, free: Array, count: int, leaving: int) -> None:
    """Drop a column of R, and rotate the rows below it back into a triangle."""
    for k in range(count):
        line = factor[k, max(leaving, k - 1) : count]
        for t in range(len(line) - 1):
            line[t] = line[t + 1]
    for k in range(leaving, count - 1):
        free[k] = free[k + 1]
        upper, lower = factor[k, k : count - 1], factor[k + 1, k : count - 1]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for t in range(len(upper)):
            above, below = upper[t], lower[t]
            upper[t], lower[t] = cosine * above + sine * below, cosine * below - sine * above


@inlined_sums
def _solve_transposed(factor: Array, vector: Array, count: int) -> None:
    """vector = R⁻ᵀ vector."""
    for k in range(count):
        value = vector[k] = vector[k] / factor[k, k]
        line, rest = factor[k, k + 1 : count], vector[k + 1 : count]
        for t in range(len(line)):
            rest[t] -= value * line[t]
