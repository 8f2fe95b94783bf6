"""Compiled loops over the rows of a matrix, given as CSR's (starts, features, values).

Dense rows have `features` None. Numba compiles only the branch that applies, so each loop is
written once and still vectorises on dense data.
"""

from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled_sums, inlined, inlined_sums
from maxmargin.compute.simd import prefetch

# Entries for one call of a loop that runs on one thread, since it cannot be interrupted.
ENTRIES_AT_ONCE = 1 << 26
# Rows visited in random order are fetched this many visits early, up to this many entries, after
# which the processor's own prefetching has caught up.
LOOK_AHEAD, MOST_FETCHED = 2, 400
# A row's beginning is fetched this many rows early: short rows pass quicker than memory answers.
START_AHEAD = 8


@inlined
def fetch_row(starts: Array, features: Any, values: Array, row: int) -> None:
    start = np.int64(starts[row])
    for entry in range(start, min(np.int64(starts[row + 1]), start + MOST_FETCHED), 16):
        prefetch(values, entry)
        prefetch(values, entry + 8)
        if features is not None:
            prefetch(features, entry)


@inlined
def _fetch_start(
    starts: Array, features: Any, values: Array, rows: Array, k: int, ahead: int
) -> None:
    """For rows in order but with gaps, which the processor's own prefetching cannot follow.

    Its callers take `ahead` None for small data, and are then compiled without it.
    """
    if k + 2 * ahead < len(rows):
        prefetch(starts, rows[k + 2 * ahead])
        start = np.int64(starts[rows[k + ahead]])
        prefetch(values, start)
        prefetch(values, start + 8)
        prefetch(values, start + 16)
        if features is not None:
            prefetch(features, start)
            prefetch(features, start + 12)


@inlined
def _sparse_dot(features: Array, values: Array, entry: Any, end: Any, w: Array) -> float:
    """Four sums in step: one would wait on each addition, and vector gathers are slower still."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    a = b = c = d = 0.0
    while entry + four <= end:
        a += values[entry] * w[features[entry]]
        b += values[entry + one] * w[features[entry + one]]
        c += values[entry + two] * w[features[entry + two]]
        d += values[entry + three] * w[features[entry + three]]
        entry += four
    for rest in range(entry, end):
        a += values[rest] * w[features[rest]]
    return (a + b) + (c + d)


@inlined_sums
def row_dot(starts: Array, features: Any, values: Array, row: int, w: Array) -> float:
    start, total = starts[row], 0.0
    if features is not None:
        return _sparse_dot(features, values, start, starts[row + 1], w)
    for entry in range(start, starts[row + 1]):
        total += values[entry] * w[entry - start]
    return total


@inlined_sums
def add_row(starts: Array, features: Any, values: Array, row: int, scale: float, w: Array) -> None:
    start = starts[row]
    for entry in range(start, starts[row + 1]):
        if features is None:
            w[entry - start] += scale * values[entry]
        else:
            w[features[entry]] += scale * values[entry]


@compiled_sums
def times(
    starts: Array,
    features: Any,
    values: Array,
    ahead: int | None,
    rows: Array,
    w: Array,
    out: Array,
) -> None:
    for k in range(len(rows)):
        if ahead is not None:
            _fetch_start(starts, features, values, rows, k, ahead)
        out[k] = row_dot(starts, features, values, rows[k], w)


@compiled_sums
def add_rows(
    starts: Array,
    features: Any,
    values: Array,
    ahead: int | None,
    rows: Array,
    coefficients: Array,
    squared: bool,
    total: Array,
) -> None:
    for k in range(len(rows)):
        if coefficients[k] == 0:
            continue
        if ahead is not None:
            _fetch_start(starts, features, values, rows, k, ahead)
        if not squared:
            add_row(starts, features, values, rows[k], coefficients[k], total)
            continue
        start = starts[rows[k]]
        for entry in range(start, starts[rows[k] + 1]):
            square = coefficients[k] * values[entry] * values[entry]
            if features is None:
                total[entry - start] += square
            else:
                total[features[entry]] += square


@compiled_sums
def add_outer_products(
    starts: Array,
    features: Any,
    values: Array,
    ahead: int | None,
    rows: Array,
    appended: Array,
    coefficients: Array,
    first: int,
    last: int,
    total: Array,
) -> None:
    """The upper triangle, for sparse rows with sorted features and then the `appended` columns."""
    d, one = len(total) - len(appended), np.uint64(1)
    for k in range(first, last):
        if ahead is not None:
            _fetch_start(starts, features, values, rows, k, ahead)
        start, end = starts[rows[k]], starts[rows[k] + 1]
        # Two lines at once share their loads, and halve the loops whose end cannot be predicted.
        entry = start
        while entry + one < end:
            line, scale = total[features[entry]], coefficients[k] * values[entry]
            line[features[entry]] += scale * values[entry]
            entry += one
            next_line, next_scale = total[features[entry]], coefficients[k] * values[entry]
            for other in range(entry, end):
                feature, value = features[other], values[other]
                line[feature] += scale * value
                next_line[feature] += next_scale * value
            entry += one
        if entry < end:
            total[features[entry], features[entry]] += (
                coefficients[k] * values[entry] * values[entry]
            )
        for j in range(len(appended)):
            scale = coefficients[k] * appended[j, k]
            for entry in range(start, end):
                total[features[entry], d + j] += scale * values[entry]
            for i in range(j + 1):
                total[d + i, d + j] += scale * appended[i, k]


@compiled_sums
def scaled_rows(
    starts: Array, features: Any, values: Array, rows: Array, scales: Array, out: Array
) -> None:
    for k in range(len(rows)):
        line = out[k]
        for j in range(len(line)):
            line[j] = 0
        add_row(starts, features, values, rows[k], scales[k], line)


@compiled_sums
def squared_norms(starts: Array, values: Array, out: Array) -> None:
    for row in range(len(out)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += np.float64(values[entry]) * values[entry]
        out[row] = total
