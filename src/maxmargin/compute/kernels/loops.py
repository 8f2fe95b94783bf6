"""Compiled loops that turn inner products into kernel values. `expansion` defines the form."""

import math
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, inlined
from maxmargin.compute.kernels.kernel import RBF, SIGMOID
from maxmargin.compute.simd import WIDE_BYTES, exp2, fill_wide, load_wide, store

TANH_SCALE = -2 / math.log(2)
# A float32 sum moves into float64 after this many terms, before its own rounding shows.
TERMS_IN_FLOAT32 = 128


@inlined
def kernel_function(u: Any, form: int) -> Any:
    if form == RBF:
        return exp2(u)
    if form == SIGMOID:
        return 2.0 / (exp2(u * TANH_SCALE) + 1.0) - 1.0
    power = u * 0.0 + 1.0
    for _ in range(form):
        power = power * u
    return power


@compiled
def apply_kernel_function(values: Array, form: int) -> None:
    """f in place, on a flat array whose length is a whole number of wide packs."""
    for at in range(0, len(values), WIDE_BYTES // values.itemsize):
        store(values, at, kernel_function(load_wide(values, at), form))


@compiled
def sweep_panels(
    row_operand: tuple[Array, Array, Array, Array],
    rows: Array,
    column_operand: tuple[Array, Array, Array, Array],
    columns: Array,
    form: int,
    panel: Array,
    slots: Array,
    coefficients: Array,
    total: Array,
    out: Array,
    start: int,
) -> None:
    """Add coefficients @ K[rows, columns] to `total`; or, with none, write K into `out`.

    Each side is CSR (starts, features, values) with its biases. One wide pack of columns at a
    time is transposed into `panel`, so that each entry of a row costs one multiply-add on a whole
    pack, and the sums, the exponential and the total stay in registers. `slots` maps a feature to
    its line of the panel. It is all 0 before and after, and line 0 is all zeros.
    """
    row_starts, row_features, row_values, row_biases = row_operand
    starts, features, values, biases = column_operand
    lanes = WIDE_BYTES // panel.itemsize
    bias_line, spare_line = lanes, 2 * lanes
    zeros = fill_wide(panel, 0)
    store(panel, 0, zeros)
    for first in range(0, len(columns), lanes):
        count, used = min(lanes, len(columns) - first), 3 * lanes
        store(panel, bias_line, zeros)
        for lane in range(count):
            column = columns[first + lane]
            panel[bias_line + lane] = biases[column]
            for entry in range(starts[column], starts[column + 1]):
                if slots[features[entry]] == 0:
                    slots[features[entry]] = used
                    store(panel, used, zeros)
                    used += lanes
                panel[slots[features[entry]] + np.uint64(lane)] = values[entry]

        for batch in range(0, len(rows), TERMS_IN_FLOAT32):
            partial = zeros
            for k in range(batch, min(batch + TERMS_IN_FLOAT32, len(rows))):
                row = rows[k]
                u = load_wide(panel, bias_line) + row_biases[row]
                for entry in range(row_starts[row], row_starts[row + 1]):
                    u = u + row_values[entry] * load_wide(panel, slots[row_features[entry]])
                kernel_values = kernel_function(u, form)
                if len(coefficients):
                    partial = partial + coefficients[k] * kernel_values
                elif count == lanes:
                    store(out, k * out.shape[1] + start + first, kernel_values)
                else:
                    store(panel, spare_line, kernel_values)
                    line = out[k, start + first :]
                    for lane in range(count):
                        line[lane] = panel[np.uint64(spare_line + lane)]
            if len(coefficients):
                store(panel, spare_line, partial)
                for lane in range(count):
                    total[first + lane] += panel[spare_line + lane]

        # Whichever is shorter: all the features, or the entries of these columns.
        if len(slots) <= 8 * lanes:
            for feature in range(len(slots)):
                slots[feature] = 0
        else:
            for column in columns[first : first + count]:
                for entry in range(starts[column], starts[column + 1]):
                    slots[features[entry]] = 0
