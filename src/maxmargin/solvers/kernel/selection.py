"""Compiled passes that find the multipliers most worth moving."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled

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
            pivot = source[seed % size] if source[seed % size] > pivot else pivot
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
        source, size = work, np.intp(kept)  # type: ignore[assignment]
    ties = count
    for k in range(len(values)):
        is_above = values[k] > least
        marks[k] |= is_above
        ties -= is_above
    for k in range(len(values) if least > -np.inf else 0):
        if values[k] == least and ties > 0:
            marks[k], ties = True, ties - 1


@compiled
def find_slopes(
    gradient: Array, beta: Array, low: Array, high: Array, side: int, rise: Array, fall: Array
) -> None:
    """How fast the dual grows as each multiplier rises, and as it falls; −∞ if it cannot.

    `side` is +1 for the rising terms only, −1 for the falling ones, and 0 for all.
    """
    for v in range(len(rise)):
        slope, member = gradient[v], (side == 0) | ((side > 0) == (high[v] > 0))
        rise[v] = slope if member & (beta[v] < high[v]) else -np.inf
        fall[v] = -slope if member & (beta[v] > low[v]) else -np.inf
