"""The loop that passes sparse rows over panels of columns.

A panel is one wide pack of columns, transposed: a line of their biases, and a line for each
feature. So each entry of a row costs one multiply-add on a whole pack, and the sums, the
exponential and the total stay in registers. Each side's operand is CSR (starts, features, values)
with its biases.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.distances.column import column_overlap
from maxmargin.compute.kernels.loops import TERMS_IN_FLOAT32, kernel_function
from maxmargin.compute.simd import fill_wide, load_wide, prefetch, store, wide_lanes

#: The panels that one mask of `near` has a bit for.
GROUP = 16
#: CSR's (starts, features, values); and the same with each row's bias.
Entries = tuple[Array, Array, Array]
Operand = tuple[Array, Array, Array, Array]


@compiled
def list_entries(operand: Operand, columns: Array, entries: Entries) -> None:
    """For each panel of these columns, its nonzero entries with their places in it."""
    starts, features, values, biases = operand
    firsts, places, listed = entries
    lanes, at = wide_lanes(values), np.uint64(0)
    for k in range(len(columns)):
        column, lane = columns[k], k % lanes
        places[at], listed[at] = lane, biases[column]
        at += np.uint64(1)
        for entry in range(starts[column], starts[column + 1]):
            places[at], listed[at] = (features[entry] + 1) * lanes + lane, values[entry]
            at += np.uint64(1)
        firsts[k // lanes + 1] = at


@compiled
def lay_out(operand: Operand, columns: Array, panels: Array) -> None:
    starts, features, values, biases = operand
    lanes = wide_lanes(panels)
    for k in range(len(columns)):
        column, panel, lane = columns[k], panels[k // lanes], k % lanes
        if lane == 0:
            for at in range(0, len(panel), lanes):
                store(panel, at, fill_wide(panel, 0))
        panel[lane], lines = biases[column], panel[lanes + lane :]
        for entry in range(starts[column], starts[column + 1]):
            lines[features[entry] * np.uint64(lanes)] = values[entry]


@compiled
def sweep_panels(
    row_operand: Operand,
    rows: Array,
    n_columns: int,
    panels: Array,
    entries: Entries,
    form: int,
    distance: int | None,
    near: Array,
    rare: Array,
    work: tuple[Array, Array],
    coefficients: Array,
    total: Array,
    out: Array,
    start: int,
) -> None:
    """Add coefficients @ K[rows, columns] to `total`; or, with none, write K into `out`.

    Either the `panels` are laid out, or they are one panel of zeros that takes the `entries` in
    turn. `near` and `rare` may be empty. The first has a bit for each panel that a row is not to
    skip (see `pruning`), and the second is added to the inner products (see `rare`). Without a
    `distance`, the loops for overlaps are not compiled.
    """
    starts, features, values, biases = row_operand
    taken, spare = work
    firsts, places, listed = entries
    lanes, is_laid_out = wide_lanes(panels), len(firsts) == 0
    for k in range(len(rows)):
        taken[k] = k
    for p in range((n_columns + lanes - 1) // lanes):
        first, panel, n_taken = p * lanes, panels[p * is_laid_out], len(rows)
        count = min(lanes, n_columns - first)
        if len(near):
            n_taken, masks = 0, near[p // GROUP]
            for k in range(len(rows)):
                taken[n_taken] = k
                n_taken += (masks[k] >> (p % GROUP)) & 1
        if not is_laid_out:
            for at in range(firsts[p], firsts[p + 1]):
                panel[places[at]] = listed[at]
        for batch in range(0, n_taken, TERMS_IN_FLOAT32):
            partial = fill_wide(panel, 0)
            for place in range(batch, min(batch + TERMS_IN_FLOAT32, n_taken)):
                k = taken[np.uint64(place)]
                row = np.uint64(rows[k])
                u = load_wide(panel, 0) + biases[row]
                for at in range(0, lanes if len(out) else 0, 64 // panel.itemsize):
                    prefetch(out, (np.intp(k) + 2) * out.shape[1] + start + first + at)
                if len(rare):
                    u = u + load_wide(rare, np.intp(k) * rare.shape[1] + first)
                for entry in range(starts[row], starts[row + np.uint64(1)]):
                    others = load_wide(panel, (features[entry] + 1) * lanes)
                    if distance is None:
                        u = u + values[entry] * others
                    else:
                        u = u + column_overlap(values[entry], others, distance)
                kernel_values = kernel_function(u, form)
                if len(coefficients):
                    partial = partial + coefficients[k] * kernel_values
                elif count == lanes:
                    store(out, np.intp(k) * out.shape[1] + start + first, kernel_values)
                else:
                    store(spare, 0, kernel_values)
                    line = out[k, start + first :]
                    for lane in range(count):
                        line[lane] = spare[lane]
            if len(coefficients):
                store(spare, 0, partial)
                sums = total[first:]
                for lane in range(count):
                    sums[lane] += spare[lane]
        if not is_laid_out:
            for at in range(firsts[p], firsts[p + 1]):
                panel[places[at]] = 0
