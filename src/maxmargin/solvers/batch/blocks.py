"""The choice of a block of terms, for a problem that has too many to take at once."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.linking import Linked
from maxmargin.solvers.batch.terms import BETA, GRADIENT, HIGH, LOW, SPARE, is_free, is_in_group
from maxmargin.solvers.kernel.working_set import least_of_largest


@compiled
def _choose(
    table: Array, members: int, groups: int, room: int, keeps_free: bool, heap: Array, marks: Array
) -> int:
    """Mark the free multipliers if they are kept, and `room` more: equally many of the steepest in
    each direction. Move the marked terms' numbers to the front of `marks`, and count them."""
    for v in range(members):
        marks[v] = keeps_free & is_free(table, v)
    slopes, heap = table[SPARE, :members], heap[: room // (2 * groups)]
    for way in range(2 * groups):
        sign, bounds = (1.0, table[HIGH]) if way % 2 else (-1.0, table[LOW])
        for v in range(members):
            can = (marks[v] == 0) & (table[BETA, v] != bounds[v])
            can &= is_in_group(table, v, way // 2, groups)
            slopes[v] = sign * table[GRADIENT, v] if can else -np.inf
        for k in range(len(heap)):
            heap[k] = -np.inf
        least, ties = least_of_largest(slopes, heap), 0
        for k in range(len(heap)):
            ties += heap[k] == least > -np.inf
        for v in range(members):
            if slopes[v] > least or (slopes[v] == least and ties > 0):
                marks[v], ties = 1, ties - (slopes[v] == least)
    taken = 0
    for v in range(members):
        if marks[v]:
            marks[taken], taken = v, taken + 1
    return taken


CHOOSE = Linked(_choose, "intp(f8[:, ::1], intp, intp, intp, boolean, f8[::1], intp[::1])")
