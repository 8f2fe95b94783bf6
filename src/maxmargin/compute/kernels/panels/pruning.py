"""Skips the RBF values that are too small to matter.

With the columns in the order of a tree, each panel's fit in a small box. A row at a distance r from
the box has no value above 2^(−r²/2) in that panel. Most of a row is zeros, so r² is that of the
origin, corrected at the row's entries.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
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


def squared_reach(itemsize: int) -> float:
    """The r² beyond which a value is skipped. One more bit covers the rounding of r² itself."""
    return 2.0 * (SKIPPED_BITS[itemsize] + 1)


def tree_ranks(operand: Operand, width: int) -> Array:
    """Each row's place in the order of a tree that cuts the widest feature at its mean."""
    n = len(operand[3])
    order, ranks = np.arange(n), np.empty(n, np.intp)
    _grow(operand, order, np.empty((2, width)), np.empty(n + 1, np.intp))
    ranks[order] = np.arange(n)
    return ranks


@compiled
def _grow(operand: Operand, order: Array, moments: Array, ends: Array) -> None:
    """`ends` is a stack of where the nodes still to be split end; each begins where the last did."""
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
def bound_panels(panels: Array, boxes: Array) -> None:
    """For each feature, `boxes` gets three lines with an entry for each panel: the lowest value, the
    highest, and the square of their distance from 0. The last line has the sums of those squares."""
    lanes = wide_lanes(panels)
    for p in range(len(panels)):
        origin = 0.0
        for feature in range(len(boxes) // 3):
            line = load_wide(panels[p], (feature + 1) * lanes)
            low, high = -largest(-line), largest(line)
            gap = max(low, -high, 0)
            boxes[3 * feature, p], boxes[3 * feature + 1, p] = low, high
            boxes[3 * feature + 2, p] = gap * gap
            origin += gap * gap
        boxes[len(boxes) - 1, p] = origin


@compiled
def find_near(operand: Operand, rows: Array, boxes: Array, reach: float, near: Array) -> None:
    """For each group of panels and each row, a bit for every box within reach."""
    starts, features, values, _ = operand
    width = boxes.shape[1]
    for first in range(0, width, REGISTER_BYTES // boxes.itemsize):
        masks, bit = near[first // GROUP], first % GROUP
        for k in range(len(rows)):
            squares = load(boxes, (len(boxes) - 1) * width + first)
            for entry in range(starts[rows[k]], starts[rows[k] + 1]):
                at, value = 3 * width * np.intp(features[entry]) + first, values[entry]
                gap = maximum(maximum(load(boxes, at) - value, value - load(boxes, at + width)), 0)
                squares = squares + (gap * gap - load(boxes, at + 2 * width))
            masks[k] = (masks[k] if bit else 0) | lanes_below(squares, reach) << bit
