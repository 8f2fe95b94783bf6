"""What only a problem with too many terms for one block needs, and so is compiled apart."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled_apart
from maxmargin.compute.kernels.loops import kernel_function
from maxmargin.compute.linking import Linked
from maxmargin.compute.simd import LANES, load, prefetch, store
from maxmargin.solvers.batch.terms import (
    APPLIED,
    BETA,
    GRADIENT,
    HIGH,
    LOW,
    SCORE,
    is_free,
    is_in_group,
)
from maxmargin.solvers.kernel.selection import mark_largest


@compiled_apart
def _choose(
    table: Array,
    members: int,
    groups: int,
    room: int,
    keeps_free: bool,
    work: Array,
    marks: Array,
    chosen: Array,
) -> int:
    """List the free multipliers if they are kept, and `room` of the steepest others. Count them."""
    for v in range(members):
        marks[v] = keeps_free & is_free(table, v)
    slopes = work[0, :members]
    for way in range(2 * groups):
        sign, bounds = (1.0, table[HIGH]) if way % 2 else (-1.0, table[LOW])
        for v in range(members):
            can = (not marks[v]) & (table[BETA, v] != bounds[v])
            can &= is_in_group(table, v, way // 2, groups)
            slopes[v] = sign * table[GRADIENT, v] if can else -np.inf
        mark_largest(slopes, room // (2 * groups), work[1], marks)
    taken = 0
    for v in range(members):
        chosen[taken] = v
        taken += marks[v]
    return taken


@compiled_apart
def _add_whole_lines(
    gram: Array,
    form: int,
    scale: float,
    bias: float,
    rows: Array,
    table: Array,
    count: int,
    moved: Array,
    total: Array,
) -> int:
    """Bring the scores up to date, and count the multipliers that had moved.

    The rows are most of the matrix's, so it reads whole lines, and fetches each while it works on
    the one before. A line's last pack overlaps the one before it, and has its own place in `total`.
    """
    size, n, lines = len(rows), len(gram), 0
    last = n - n % LANES
    for v in range(count):
        moved[lines] = v
        lines += table[BETA, v] != table[APPLIED, v]
    for t in range(last + LANES):
        total[t] = 0.0
    for k in range(lines):
        v, coming = moved[k], moved[min(k + 1, lines - 1)]
        line, ahead = gram[rows[v % size]], gram[rows[coming % size]]
        change, table[APPLIED, v] = table[BETA, v] - table[APPLIED, v], table[BETA, v]
        for at in range(0, last + 1, LANES):
            prefetch(ahead, at)
            values = kernel_function(scale * load(line, min(at, n - LANES)) + bias, form)
            store(total, at, load(total, at) + change * values)
    for t in range(size):
        table[SCORE, t] += total[rows[t] if rows[t] < last else rows[t] + last + LANES - n]
    return lines


ADD_WHOLE_LINES = Linked(
    _add_whole_lines,
    "intp(Array(f8, 2, 'C', True), intp, f8, f8, intp[::1], f8[:, ::1], intp, intp[::1], f8[::1])",
)
CHOOSE = Linked(
    _choose, "intp(f8[:, ::1], intp, intp, intp, boolean, f8[:, ::1], boolean[::1], intp[::1])"
)
