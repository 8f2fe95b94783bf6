"""Compiled passes that find the multipliers most worth moving, given the dual's gradient.

With two groups, the first has the rising terms and the second the falling ones.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, compiled_sums

# A pivot is the largest of up to this many values, so that one pass leaves few in the running.
PIVOT_SAMPLE = 16


@compiled
def mark_largest(values: Array, count: int, work: Array, marks: Array) -> None:
    """Mark the largest values, the first of any that tie, and none that is −∞.

    It is Hoare's selection, with passes that do not branch. `work` is as long as `values`.
    """
    least, source, size, wanted, seed = np.inf, values, len(values), count, 1
    while wanted > 0 and size > 0:
        pivot, above, equal = -np.inf, 0, 0
        for _ in range(min(size // (2 * wanted) + 1, PIVOT_SAMPLE)):
            seed = seed * 48271 % 2147483647
            pivot = max(pivot, source[seed % size])
        for k in range(size):
            above += source[k] > pivot
            equal += source[k] == pivot
        sign, kept = 1.0, np.uint64(0)
        if above < wanted:
            sign, least, wanted = -1.0, pivot, wanted - above - equal
        for k in range(size if wanted > 0 else 0):
            value = source[k]
            work[kept] = value
            kept += np.uint64(sign * value > sign * pivot)
        source, size = work, int(np.intp(kept))
    # So many more than were wanted are equal to the least.
    surplus = -wanted if least > -np.inf else 0
    for k in range(len(values)):
        marks[k] |= (values[k] >= least) & (values[k] > -np.inf)
    k = len(values)
    while surplus > 0:
        k -= 1
        if values[k] == least:
            marks[k], surplus = False, surplus - 1


@compiled
def mark_steepest(
    gradient: Array,
    beta: Array,
    low: Array,
    high: Array,
    groups: int,
    count: int,
    work: Array,
    marks: Array,
) -> None:
    """Mark up to `count` more terms: equally many of the steepest in each direction and group.

    `work` has two lines that are at least as long as `marks`.
    """
    slopes = work[0, : len(marks)]
    for way in range(2 * groups):
        sign, bounds = (-1.0, low) if way % 2 else (1.0, high)
        for v in range(len(marks)):
            can = (groups == 1) | ((high[v] > 0) == (way < 2))
            can &= (not marks[v]) & (sign * beta[v] < sign * bounds[v])
            slope = sign * gradient[v]
            slopes[v] = slope if can else -np.inf
        mark_largest(slopes, max(1, count // (2 * groups)), work[1], marks)


@compiled
def steepest_slopes(
    gradient: Array, beta: Array, low: Array, high: Array, groups: int, group: int
) -> tuple[float, float]:
    """How fast the dual can grow as one of the group's multipliers rises, and as one falls."""
    rise = fall = -np.inf
    for v in range(len(beta)):
        slope, is_member = gradient[v], (groups == 1) | ((high[v] > 0) == (group == 0))
        rise = max(rise, slope if is_member & (beta[v] < high[v]) else -np.inf)
        fall = max(fall, -slope if is_member & (beta[v] > low[v]) else -np.inf)
    return rise, fall


@compiled_sums
def free_gradients(
    gradient: Array, beta: Array, low: Array, high: Array, groups: int, group: int
) -> tuple[float, int]:
    """The sum of the gradients of the group's free multipliers, and their number."""
    total, count = 0.0, 0
    for v in range(len(beta)):
        slope, is_member = gradient[v], (groups == 1) | ((high[v] > 0) == (group == 0))
        is_free = is_member & (beta[v] > low[v]) & (beta[v] < high[v])
        total, count = total + (slope if is_free else 0.0), count + is_free
    return total, count


@compiled
def find_urgency(
    gradient: Array, beta: Array, low: Array, high: Array, first: float, last: float, out: Array
) -> None:
    """How much each term violates its condition at the groups' offsets; negative if it is met."""
    for v in range(len(beta)):
        slope = gradient[v] - (first if high[v] > 0 else last)
        rise = slope if beta[v] < high[v] else -np.inf
        fall = -slope if beta[v] > low[v] else -np.inf
        out[v] = rise if rise > fall else fall
