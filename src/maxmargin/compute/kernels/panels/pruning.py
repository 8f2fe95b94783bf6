"""Skips the RBF values that are too small to matter.

With the columns in the order of a tree, each panel's fit in a small box. A row at a distance r from
the box has no value above 2^(−r²/2) in that panel. Most of a row is zeros, so r² is that of the
origin, corrected at the row's entries.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, inlined
from maxmargin.compute.kernels.panels.sweep import GROUP, Operand
from maxmargin.compute.simd import (
    REGISTER_BYTES,
    lanes_below,
    largest,
    load,
    load_wide,
    maximum,
    wide_lanes,
)

#: By the bytes of a value, the bound on those that are skipped: 2 to minus this power. The first is
#: float32's own rounding. The second is so far below float64's that 2²⁴ of them add up to less.
SKIPPED_BITS = {4: 24, 8: 64}
# A tree's leaves are no larger than this, and a split is chosen from about as many rows.
LEAF = 64
# From this many rows, it pays to try them against a whole strip's box first.
SIFTED_ROWS = 1024


class Boxes:
    """Those of a strip's panels, and one around them all."""

    def __init__(self, panels: Array, width: int) -> None:
        self._own = np.zeros((3 * width + 1, -(-len(panels) // GROUP) * GROUP), panels.dtype)
        self._around = np.zeros((3 * width + 1, GROUP), panels.dtype)
        self._count = len(panels)
        _bound_panels(panels, self._own, self._around)
        # One more bit covers the rounding of r² itself.
        self._reach = 2.0 * (SKIPPED_BITS[panels.itemsize] + 1)

    def near(self, operand: Operand, rows: Array) -> tuple[Array | slice, Array]:
        """Some of the rows, and their masks for `sweep_panels`. The others reach no panel."""
        taken: Array | slice = slice(None)
        if len(rows) >= SIFTED_ROWS:
            # With room for rounding, so that no sum depends on where the strip ends.
            taken = (_masks(operand, rows, self._around, 1, self._reach + 1)[0] & 1).nonzero()[0]
        return taken, _masks(operand, rows[taken], self._own, self._count, self._reach)


def _masks(operand: Operand, rows: Array, boxes: Array, count: int, reach: float) -> Array:
    near = np.empty((-(-count // GROUP), len(rows)), np.uint16)
    _find_near(operand, rows, boxes, count, reach, near)
    return near


def tree_ranks(operand: Operand, width: int) -> Array:
    """Each row's place in the order of a tree that cuts the widest feature at its mean."""
    n = len(operand[3])
    order, ranks = np.arange(n), np.empty(n, np.intp)
    _grow(operand, order, np.empty((2, width)), np.empty(n + 1, np.intp))
    ranks[order] = np.arange(n)
    return ranks


@compiled
def _grow(operand: Operand, order: Array, moments: Array, ends: Array) -> None:
    """`ends` is a stack of the nodes still to be split. Each begins where the one above ends."""
    starts, features, values, _ = operand
    first, depth, ends[0] = 0, 0, len(order)
    while depth >= 0:
        end, cut = ends[depth], first
        if end - first > LEAF:
            for feature in range(moments.shape[1]):
                moments[0, feature] = moments[1, feature] = 0.0
            sample = range(first, end, (end - first) // LEAF)
            for k in sample:
                for entry in range(starts[order[k]], starts[order[k] + 1]):
                    moments[0, features[entry]] += values[entry] / len(sample)
                    moments[1, features[entry]] += values[entry] * values[entry] / len(sample)
            widest, most = 0, 0.0
            for feature in range(moments.shape[1]):
                variance = moments[1, feature] - moments[0, feature] * moments[0, feature]
                if variance > most:
                    widest, most = feature, variance
            for k in range(first, end):
                row, value = order[k], 0.0
                for entry in range(starts[row], starts[row + 1]):
                    value += values[entry] * (features[entry] == widest)
                order[k], order[cut] = order[cut], row
                cut += value <= moments[0, widest]
        if first < cut < end:
            depth += 1
            ends[depth] = cut
        else:
            first, depth = end, depth - 1


@compiled
def _bound_panels(panels: Array, boxes: Array, around: Array) -> None:
    """For each feature, three lines with an entry for each box: its lowest value, its highest, and
    the square of their distance from 0. The last line has the sums of those squares."""
    for feature in range(len(boxes) // 3):
        lowest, highest = np.inf, -np.inf
        for p in range(len(panels)):
            line = load_wide(panels[p], (feature + 1) * wide_lanes(panels))
            low, high = np.float64(-largest(-line)), np.float64(largest(line))
            lowest, highest = min(lowest, low), max(highest, high)
            _set_side(boxes, feature, p, low, high)
        _set_side(around, feature, 0, lowest, highest)


@inlined
def _set_side(boxes: Array, feature: int, box: int, low: float, high: float) -> None:
    gap = max(low, -high, 0.0)
    boxes[3 * feature, box], boxes[3 * feature + 1, box] = low, high
    boxes[3 * feature + 2, box] = gap * gap
    boxes[len(boxes) - 1, box] += gap * gap


@compiled
def _find_near(
    operand: Operand, rows: Array, boxes: Array, count: int, reach: float, near: Array
) -> None:
    """For each group of boxes and each row, a bit for every box whose r² is below `reach`."""
    starts, features, values, _ = operand
    width = boxes.shape[1]
    for first in range(0, count, REGISTER_BYTES // boxes.itemsize):
        masks, bit = near[first // GROUP], first % GROUP
        for k in range(len(rows)):
            squares = load(boxes, (len(boxes) - 1) * width + first)
            for entry in range(starts[rows[k]], starts[rows[k] + 1]):
                at, value = 3 * width * np.intp(features[entry]) + first, values[entry]
                gap = maximum(maximum(load(boxes, at) - value, value - load(boxes, at + width)), 0)
                squares = squares + (gap * gap - load(boxes, at + 2 * width))
            masks[k] = (masks[k] if bit else 0) | lanes_below(squares, reach) << bit
