"""Integer rows in 8 bits, for processors that multiply four pairs of bytes at once.

The instruction takes unsigned bytes on one side and signed ones on the other. With q = a + m for
bytes a and a fixed row m, the rest of the product is one integer for each of the two rows:

    q·q′ = a·(a′ − 128) + (128 Σ a + m·a + m·m) + m·a′

It may overflow on the way, but the sum is right.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array, small_batches
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.integers.rows import IntegerRows
from maxmargin.compute.kernels.integers.sweep import HAS_VNNI
from maxmargin.compute.threads import Workers


@dataclass(frozen=True, eq=False)
class ByteRows:
    """The same integers as some `IntegerRows`."""

    #: The bytes a, in fours.
    words: Array
    #: m.
    floor: Array
    #: What each adds to a product, as a row and as a column.
    as_row: Array
    as_column: Array

    @classmethod
    def of(
        cls, rows: IntegerRows, workers: Workers, floor: Array | None = None
    ) -> "ByteRows | None":
        """None if they do not fit. Without a `floor`, the data's least value becomes 0."""
        if not HAS_VNNI:
            return None
        integers, expansion = rows.words.view(np.int16), rows.expansion
        n, width = integers.shape
        if floor is None:
            zero, shift = np.zeros(width), expansion.shift_row(rows.width)
            zero[: rows.width] = -np.rint(expansion.scale * shift / rows.steps[0])
            floor = zero + (integers.min(axis=0) - zero)[: rows.width].min()
            floor[rows.width :] = 0
            if np.abs(floor).max() > np.iinfo(np.int16).max:
                return None
            floor = floor.astype(np.int32)
        narrow, sums = np.zeros((n, width + -width % 4), np.uint8), np.empty((n, 2), np.int64)
        batches = list(small_batches(integers))
        if not all(
            workers.map(lambda at: _narrow(integers[at], floor, narrow[at], sums[at]), batches)
        ):
            return None
        as_row = 128 * sums[:, 0] + sums[:, 1] + floor.astype(np.int64) @ floor
        return cls(
            narrow.view(np.uint32), floor, as_row.astype(np.int32), sums[:, 1].astype(np.int32)
        )


@compiled
def _narrow(integers: Array, floor: Array, narrow: Array, sums: Array) -> bool:
    """Write a, Σ a and m·a. False if some a is no byte."""
    for i in range(len(integers)):
        total = product = bits = 0
        for j in range(len(floor)):
            narrow[i, j] = a = integers[i, j] - floor[j]
            total, product, bits = total + a, product + floor[j] * a, bits | a
        sums[i, 0], sums[i, 1] = total, product
        if bits >> 8:
            return False
    return True
