"""The loop that passes dense rows over panels of columns, and adds up their distances.

A panel is `lanes` columns, transposed: a line for each feature. Four rows meet it at once, so a
line is read once for them all, and their sums stay in registers.
"""

from typing import Any

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, inlined
from maxmargin.compute.kernels.distances.column import column_distance
from maxmargin.compute.kernels.kernel import ABSOLUTE, CHI_SQUARED
from maxmargin.compute.kernels.loops import TERMS_IN_FLOAT32, kernel_function
from maxmargin.compute.simd import REGISTER_BYTES, REGISTERS, sized, store

#: The four rows' sums take half of the registers.
ROWS, LINE_BYTES = 4, REGISTERS // 8 * REGISTER_BYTES

_load, _fill = sized(lambda itemsize: LINE_BYTES // itemsize)


@compiled
def lay_out(points: Array, columns: Array, panels: Array) -> None:
    """Transpose these rows of `points`. The last of them also fills the lanes that are left."""
    lanes = panels.shape[2]
    for place in range(0, len(panels) * lanes, 2):
        first = points[columns[min(place, len(columns) - 1)]]
        second = points[columns[min(place + 1, len(columns) - 1)]]
        panel, lane = panels[place // lanes], place % lanes
        for j in range(len(first)):
            panel[j, lane], panel[j, lane + 1] = first[j], second[j]


@inlined
def _write_distances(
    points: Array, rows: Array, k: int, panel: Array, distance: int, sums: Array, at: int
) -> None:
    last, lanes = len(rows) - 1, panel.shape[1]
    a, b = points[rows[k]], points[rows[min(k + 1, last)]]
    c, d = points[rows[min(k + 2, last)]], points[rows[min(k + 3, last)]]
    s0 = s1 = s2 = s3 = _fill(panel, 0)
    for j in range(len(a)):
        line = _load(panel, j * lanes)
        s0 = s0 + column_distance(a[j], line, distance)
        s1 = s1 + column_distance(b[j], line, distance)
        s2 = s2 + column_distance(c[j], line, distance)
        s3 = s3 + column_distance(d[j], line, distance)
    store(sums, at, s0)
    store(sums, at + lanes, s1)
    store(sums, at + 2 * lanes, s2)
    store(sums, at + 3 * lanes, s3)


@compiled
def sweep_distances(
    points: Array,
    rows: Array,
    panels: Array,
    n_columns: int,
    function: tuple[int, float, int],
    sums: Array,
    coefficients: Array,
    total: Array,
    out: Array,
    start: int,
) -> None:
    """Add coefficients @ K[rows, columns] to `total`; or, with none, write K into `out`.

    K = f(−scale × Σ d), for the `function` (f, scale, d). `sums` is room for a batch of rows.
    """
    form, scale, distance = function
    lanes = panels.shape[2]
    for first in range(0, n_columns, lanes):
        panel, count = panels[first // lanes], min(lanes, n_columns - first)
        for batch in range(0, len(rows), TERMS_IN_FLOAT32):
            end = min(batch + TERMS_IN_FLOAT32, len(rows))
            for k in range(batch, end, ROWS):
                # A constant distance leaves no branch in the loop.
                if distance == ABSOLUTE:
                    _write_distances(points, rows, k, panel, ABSOLUTE, sums, (k - batch) * lanes)
                else:
                    _write_distances(points, rows, k, panel, CHI_SQUARED, sums, (k - batch) * lanes)
            partial: Any = _fill(sums, 0)
            for k in range(batch, end):
                values = kernel_function(_load(sums, (k - batch) * lanes) * -scale, form)
                if len(coefficients):
                    partial = partial + coefficients[k] * values
                elif count == lanes:
                    store(out, k * out.shape[1] + start + first, values)
                else:
                    store(sums, 0, values)
                    for lane in range(count):
                        out[k, start + first + lane] = sums[lane]
            if len(coefficients):
                store(sums, 0, partial)
                for lane in range(count):
                    total[first + lane] += sums[lane]
