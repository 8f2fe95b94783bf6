"""Skips the RBF values that are too small to matter.

With the columns in the order of a tree, each panel's fit in a small box. A row at a distance r from
the box has no value above 2^(−r²/2) in that panel. Most of a row is zeros, so r² is that of the
origin, corrected at the row's entries.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.panels.sweep import GROUP, Operand
from maxmargin.compute.simd import lanes_below, maximum, sized

#: By the bytes of a value, the bound on those that are skipped: 2 to minus this power. The first is
#: float32's own rounding. The second is so far below float64's that 2²⁴ of them add up to less.
SKIPPED_BITS = {4: 24, 8: 64}
# A tree's leaves are no larger than this, and a split is chosen from as many rows.
LEAF = 64
# From this many rows, it pays to try them against a whole strip's box first.
SIFTED_ROWS = 1024
# Rows that suit float32 have ‖z‖² below 10⁴, so r² sums up to 64 terms that are 4 × 10⁴ at most.
SPARE_REACH = 1.0

_load, _ = sized(lambda itemsize: GROUP)


class Tree:
    """An order of the rows that cuts the widest feature at its mean, again and again.

    Its rows are in float32 whatever the kernel's are. That moves r² by less than `SPARE_REACH`.
    """

    def __init__(self, operand: Operand, width: int) -> None:
        self.operand, n = operand, len(operand[3])
        order, self._ranks = np.arange(n), np.empty(n, np.intp)
        nodes, moments = [order], np.empty((2, width))
        while nodes:
            node = nodes.pop()
            if len(node) > LEAF and 0 < (cut := _split(operand, node, moments)) < len(node):
                nodes += node[:cut], node[cut:]
        self._ranks[order] = np.arange(n)

    def order_of(self, columns: Array) -> Array:
        """A column can come twice. Keys without ties sort alike by the quickest method."""
        return np.argsort(self._ranks[columns] * len(columns) + np.arange(len(columns)))


class Boxes:
    """Those of a strip's panels, and one around them all."""

    def __init__(self, panels: Array, width: int) -> None:
        lines = panels.reshape(len(panels), width + 1, -1)[:, 1:]
        low, high = lines.min(axis=2), lines.max(axis=2)
        self._own = _sides(low, high)
        self._around = _sides(low.min(axis=0, keepdims=True), high.max(axis=0, keepdims=True))
        self._reach = 2.0 * SKIPPED_BITS[panels.itemsize] + SPARE_REACH

    def near(self, tree: Tree, rows: Array) -> tuple[Array | slice, Array]:
        """Some of the rows, and their masks for `sweep_panels`. The others reach no panel."""
        taken: Array | slice = slice(None)
        if len(rows) >= SIFTED_ROWS:
            # It reaches further, so that no sum depends on where the strip ends.
            around = _masks(tree, rows, self._around, self._reach + 2 * SPARE_REACH)
            taken = (around[0] & 1).nonzero()[0]
        return taken, _masks(tree, rows[taken], self._own, self._reach)


def _sides(low: Array, high: Array) -> Array:
    """For each feature, three lines with an entry for each box: its lowest value, its highest, and
    the square of their distance from 0. The last line has the sums of those squares."""
    (count, width), squares = low.shape, np.maximum(np.maximum(low, -high), 0) ** 2
    sides = np.zeros((3 * width + 1, -(-count // GROUP) * GROUP), np.float32)
    for line, values in enumerate((low, high, squares)):
        sides[line:-1:3, :count] = values.T
    sides[-1, :count] = squares.sum(axis=1, dtype=np.float64)
    return sides


def _masks(tree: Tree, rows: Array, sides: Array, reach: float) -> Array:
    near = np.empty((sides.shape[1] // GROUP, len(rows)), np.uint16)
    _find_near(tree.operand, rows, sides, reach, near)
    return near


@compiled
def _split(operand: Operand, node: Array, moments: Array) -> int:
    """Move the rows that are below the widest feature's mean to the front, and count them."""
    starts, features, values, _ = operand
    for feature in range(moments.shape[1]):
        moments[0, feature] = moments[1, feature] = 0.0
    for k in range(LEAF):
        row = node[k * len(node) // LEAF]
        for entry in range(starts[row], starts[row + 1]):
            moments[0, features[entry]] += values[entry] / LEAF
            moments[1, features[entry]] += values[entry] * values[entry] / LEAF
    widest, most, cut = 0, 0.0, 0
    for feature in range(moments.shape[1]):
        variance = moments[1, feature] - moments[0, feature] * moments[0, feature]
        if variance > most:
            widest, most = feature, variance
    for k in range(len(node)):
        row, value = node[k], 0.0
        for entry in range(starts[row], starts[row + 1]):
            value += values[entry] * (features[entry] == widest)
        node[k], node[cut] = node[cut], row
        cut += value <= moments[0, widest]
    return cut


@compiled
def _find_near(operand: Operand, rows: Array, sides: Array, reach: float, near: Array) -> None:
    """For each group of boxes and each row, a bit for every box whose r² is below `reach`."""
    starts, features, values, _ = operand
    width = sides.shape[1]
    for first in range(0, width, GROUP):
        for k in range(len(rows)):
            squares = _load(sides, (len(sides) - 1) * width + first)
            for entry in range(starts[rows[k]], starts[rows[k] + 1]):
                at, value = 3 * width * np.intp(features[entry]) + first, values[entry]
                gap = maximum(
                    maximum(_load(sides, at) - value, value - _load(sides, at + width)), 0
                )
                squares = squares + (gap * gap - _load(sides, at + 2 * width))
            near[first // GROUP, k] = lanes_below(squares, reach)
