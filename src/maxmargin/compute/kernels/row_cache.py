"""The kernel matrix of one chunk. Rows are kept if they are costly, and likely to be used again."""

import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import WORTH_A_THREAD, Strips, TiledKernel
from maxmargin.compute.threads import Workers

# Reading a value back from memory costs about a cycle, so cheaper ones are computed again.
WORTH_KEEPING = 3.0
# The share of the budget for rows that have just been computed.
FRESH_SHARE = 0.05
# Picking a block out of this many kept rows waits on memory for about 50 µs.
LINES_A_THREAD = 32
# About this many of a block's multipliers move.
ROWS_A_PRODUCT = 256


class RowCache:
    """K[members, members], addressed by position among the members.

    Members can be added, up to `capacity`, without losing the rows already kept.
    """

    _matrix: TiledKernel
    _strips: Strips

    def __init__(self, kernel: KernelMatrix, capacity: int, budget: int, workers: Workers) -> None:
        self.kernel, self.capacity, self._workers = kernel, capacity, workers
        room = budget // (capacity * kernel.dtype.itemsize) if kernel.cost > WORTH_KEEPING else 0
        self._at_once = int(FRESH_SHARE * room)
        lines = min(capacity, room - self._at_once) if self._at_once else 0
        self._values = workers.scratch.array("cache", (lines, capacity), kernel.dtype)
        self._owner_of = np.full(lines, -1)
        self._line_of = np.full(capacity, -1)
        self._used = 0
        #: The members' rows in the kernel, and in the matrix that computes their values.
        self._rows = self._members = np.zeros(0, np.intp)

    @property
    def keeps_rows(self) -> bool:
        return len(self._values) > 0

    def add_members(self, rows: Array) -> Array:
        """Returns the order in which they have joined."""
        known = len(self._rows)
        matrix, members = self.kernel.nearby(np.concatenate([self._rows, rows]))
        order = matrix.arrangement(members[known:])
        self._rows = np.concatenate([self._rows, rows[order]])
        self._members = members = np.concatenate([members[:known], members[known:][order]])
        kept = members[self._owner_of[: self._used]]
        matrix.block(kept, members[known:], self._values, self._workers, start=known)
        self._matrix, self._strips = matrix, matrix.strips(members, ROWS_A_PRODUCT, self._workers)
        return order

    def errors(self, sizes: Array) -> Array:
        """How far products can have erred in all, if each member's coefficients had this size."""
        moved = sizes.nonzero()[0]
        return self._matrix.errors(self._members[moved], sizes[moved], self._members)

    def square(self, positions: Array, out: Array) -> None:
        """Write K[positions, positions] into the corner of `out`."""
        rows, lines, workers = self._members[positions], self._line_of[positions], self._workers
        missing = np.flatnonzero(lines < 0)
        if len(missing) == len(positions):
            self._matrix.block(rows, rows, out, workers)
            return
        # A kept row gives a row and a column, so only the missing rows' own square is computed.
        fresh = workers.scratch.array("fresh", (len(missing), len(missing)), out.dtype)
        self._matrix.block(rows[missing], rows[missing], fresh, workers)
        columns = positions.view(np.uintp)
        cuts = spans(len(lines), max(LINES_A_THREAD, -(-len(lines) // workers.count)))
        workers.map(lambda at: _copy_kept(self._values, lines[at], columns, out[at]), cuts)
        _fill_missing(len(lines), missing, fresh, out)

    def product(self, positions: Array, coefficients: Array, busy: Array | None = None) -> Array:
        """coefficients @ K[positions, members]. `busy` marks the members worth keeping rows for."""
        matrix, members, workers = self._matrix, self._members, self._workers
        if not self.keeps_rows:
            return matrix.product(members[positions], coefficients, self._strips, workers)
        lines, total = self._line_of[positions], np.zeros(len(members))
        if len(missing := np.flatnonzero(lines < 0)):
            lines[missing] = self._lines_for(positions[missing], positions, busy)
        if len(passing := np.flatnonzero(lines < 0)):
            total = matrix.product(members[positions[passing]], coefficients[passing], self._strips, workers)
        new = missing[lines[missing] >= 0]
        # Runs of adjacent lines are computed in place.
        for span in spans(len(new), self._at_once):
            own, first = lines[new[span]], lines[new[span.start]]
            is_run = own[-1] - first == len(own) - 1 and (np.diff(own) == 1).all()
            fresh = self._values[first:]
            if not is_run:
                fresh = workers.scratch.array("fresh", (len(own), len(total)), fresh.dtype)
            matrix.block(members[positions[new[span]]], self._strips, fresh, workers)
            if not is_run:
                self._values[own, : len(total)] = fresh
        self._add(lines[lines >= 0], coefficients[lines >= 0], total)
        return total

    def _add(self, lines: Array, coefficients: Array, total: Array) -> None:
        if len(lines):
            share = max(-(-len(total) // self._workers.count), WORTH_A_THREAD // (2 * len(lines)))
            self._workers.map(
                lambda at: add_lines(self._values, lines, coefficients, at.start, total[at]),
                spans(len(total), share),
            )

    def _lines_for(self, positions: Array, wanted: Array, busy: Array | None) -> Array:
        """Give the busy rows lines: unused ones, and then those of idle rows that are not `wanted`.
        The others get −1."""
        lines = np.full(len(positions), -1)
        if busy is None:
            return lines
        takers = np.flatnonzero(busy[positions])
        given = np.arange(self._used, min(self._used + len(takers), len(self._values)))
        if len(given) < len(takers):
            is_idle = ~busy
            is_idle[wanted] = False
            idle = np.flatnonzero(is_idle[self._owner_of[: self._used]])[: len(takers) - len(given)]
            self._line_of[self._owner_of[idle]] = -1
            self._used, given = len(self._values), np.concatenate([given, idle])
        else:
            self._used += len(given)
        takers = takers[: len(given)]
        lines[takers], self._owner_of[given] = given, positions[takers]
        self._line_of[positions[takers]] = given
        return lines


@compiled
def add_lines(values: Array, lines: Array, coefficients: Array, start: int, total: Array) -> None:
    """total += coefficients @ values[lines, start:]. Four lines at once keep memory busier."""
    whole = len(lines) - len(lines) % 4
    for k in range(0, whole, 4):
        a, b = values[lines[k], start:], values[lines[k + 1], start:]
        c, d = values[lines[k + 2], start:], values[lines[k + 3], start:]
        p, q, r, s = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
        for t in range(len(total)):
            total[t] += p * a[t] + q * b[t] + r * c[t] + s * d[t]
    for k in range(whole, len(lines)):
        line, weight = values[lines[k], start:], coefficients[k]
        for t in range(len(total)):
            total[t] += weight * line[t]


@compiled
def _copy_kept(values: Array, lines: Array, positions: Array, out: Array) -> None:
    for k in range(len(lines)):
        if lines[k] >= 0:
            source, line = values[lines[k]], out[k]
            for t in range(len(positions)):
                line[t] = source[positions[t]]


@compiled
def _fill_missing(size: int, missing: Array, fresh: Array, out: Array) -> None:
    for k in range(len(missing)):
        line = out[missing[k]]
        for t in range(size):
            line[t] = out[t, missing[k]]
        for t in range(len(missing)):
            line[missing[t]] = fresh[k, t]
