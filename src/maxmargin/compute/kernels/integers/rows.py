"""Expanded rows z (see `expansion`) as a step times 16-bit integers.

Pixels, counts and numbers of few decimals lie on a grid, and then this is exact. Any other row is
rounded, with a step of its own, so that one far row spoils no other. Rounded rows are data like any
other, and their kernel matrix is positive semidefinite if the true one is.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import EPSILON, Array, Matrix, dense, plain, small_batches
from maxmargin.compute.centring import sample_rows
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.kernel import RBF, SIGMOID
from maxmargin.compute.simd import IS_X86
from maxmargin.compute.threads import Workers

# No row is longer than this, so by Cauchy and Schwarz no sum overflows an int32.
LONGEST_ROW, LARGEST_ENTRY = 46_300, 32_767
# With more columns a panel leaves the second-level cache, and rounding takes too much of a row.
MOST_COLUMNS = 4096
# Where the typical ‖z‖² is larger, rounding moves an exponential too far to steer by.
LARGEST_SQUARED_NORM = 64
# Rows are on a grid if none is further from it than this share of the longest: float64's own error.
GRID_ROUNDING = 8 * EPSILON
# A grid is sought in this many entries. Fewer rows than the second number would not repay the
# search.
GRID_SAMPLE, LEAST_GRID_ROWS = 8192, 128


@dataclass(frozen=True, eq=False)
class IntegerRows:
    """z ≈ step × integers."""

    expansion: Expansion
    width: int
    #: The integers, in pairs.
    words: Array
    steps: Array
    #: Of the rows as they are held.
    squared_norms: Array
    #: Each row's distance from its z.
    errors: Array

    @classmethod
    def rounded(
        cls, expansion: Expansion, X: Matrix, workers: Workers, step: float = 0.0
    ) -> "IntegerRows":
        """Without a `step`, each row gets the finest that it can."""
        n, width = X.shape
        integers, figures = np.zeros((n, width + width % 2), np.int16), np.empty((n, 3))
        shift = expansion.shift_row(width)

        def round_batch(batch: slice) -> None:
            _round(plain(X[batch]), shift, expansion.scale, step, integers[batch], figures[batch])

        workers.map(round_batch, list(small_batches(X)))
        return cls(expansion, width, integers.view(np.int32), *figures.T.copy())

    @classmethod
    def on_grid(
        cls, expansion: Expansion, X: Matrix, workers: Workers, step: float | None
    ) -> "IntegerRows | None":
        """None unless the rows are exactly multiples of this step."""
        if step is None:
            return None
        rows = cls.rounded(expansion, X, workers, step)
        longest = math.sqrt(rows.squared_norms.max(initial=0.0))
        is_exact = rows.errors.max(initial=0.0) <= GRID_ROUNDING * longest
        return rows if is_exact and longest <= LONGEST_ROW * step else None


def grid_step(expansion: Expansion, X: Matrix) -> float | None:
    """The spacing that a sample of z's entries shares, if it is coarse enough for 16 bits."""
    if not _is_quicker(X.shape[1]) or X.shape[0] < LEAST_GRID_ROWS:
        return None
    sample = sample_rows(X)
    sample = sample[:: max(1, sample.shape[0] * X.shape[1] // GRID_SAMPLE)]
    sizes = np.unique(np.append(np.abs(dense(expansion.points(sample))), 0.0))
    gaps, noise = np.diff(sizes), GRID_ROUNDING * sizes[-1]
    least = gaps[gaps > noise].min(initial=np.inf)
    if not 0 < sizes[-1] / least <= LARGEST_ENTRY or not 1e-100 < least < 1e100:
        return None
    step = sizes[-1] / round(sizes[-1] / least)
    return float(step) if np.abs(sizes - step * np.rint(sizes / step)).max() <= noise else None


def suits_rounding(expansion: Expansion, width: int, squared_norms: Array) -> bool:
    is_magnified = expansion.form in (RBF, SIGMOID)
    is_too_long = is_magnified and np.median(squared_norms) > LARGEST_SQUARED_NORM
    return _is_quicker(width) and not is_too_long


def _is_quicker(width: int) -> bool:
    """Than BLAS. Other processors multiply 16-bit integers no faster than floats."""
    return IS_X86 and width <= MOST_COLUMNS


@compiled_sums
def _round(
    X: Array, shift: Array, scale: float, given: float, integers: Array, figures: Array
) -> None:
    """Write each row's integers; and its step, squared norm and error."""
    # Rounding can lengthen a row by half a step in each entry.
    room = LONGEST_ROW - 0.5 * math.sqrt(len(shift))
    for i in range(len(X)):
        row, line, step = X[i], integers[i], given
        if step == 0:
            squares = fourths = 0.0
            for j in range(len(row)):
                square = (row[j] - shift[j]) * (row[j] - shift[j])
                squares += square
                fourths += square * square
            # The 4-norm is at least the largest entry, and unlike it is a sum that vectorises.
            largest = math.sqrt(math.sqrt(fourths))
            step = max(scale * max(math.sqrt(squares) / room, largest / LARGEST_ENTRY), 1e-30)
        squares, errors, rate = 0.0, 0.0, 1 / step
        for j in range(len(row)):
            z = scale * (row[j] - shift[j])
            whole = min(max(np.rint(z * rate), -LARGEST_ENTRY), LARGEST_ENTRY)
            line[j] = np.int32(whole)
            squares += whole * whole
            errors += (z - step * whole) * (z - step * whole)
        figures[i, 0], figures[i, 1], figures[i, 2] = step, step * step * squares, math.sqrt(errors)
