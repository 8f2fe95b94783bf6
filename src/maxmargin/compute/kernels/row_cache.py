"""Kernel rows of one chunk, kept while they are costly to compute and likely to be used again."""

from functools import partial

import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import WORTH_A_THREAD
from maxmargin.compute.threads import Workers

# Reading a value back from memory costs about a cycle, so cheaper ones are computed again.
WORTH_KEEPING = 3.0
# The share of the budget for rows that have just been computed.
FRESH_SHARE = 0.1
# Picking a block out of this many kept rows waits on memory for about 200 µs.
LINES_A_THREAD = 128


class RowCache:
    """K[members, members], addressed by position among the members.

    Members can be added, up to `capacity`, without losing the rows already kept.
    """

    def __init__(self, kernel: KernelMatrix, capacity: int, budget: int, workers: Workers) -> None:
        self.kernel, self.capacity, self._workers = kernel, capacity, workers
        room = budget // (capacity * kernel.dtype.itemsize) if kernel.cost > WORTH_KEEPING else 0
        self._at_once = int(FRESH_SHARE * room)
        lines = min(capacity, room - self._at_once) if self._at_once else 0
        self._values = workers.scratch.array("cache", (lines, capacity), kernel.dtype)
        self._owner_of = np.full(lines, -1)
        self._line_of = np.full(capacity, -1)
        self._used = 0
        self._members = np.zeros(0, np.intp)

    @property
    def keeps_rows(self) -> bool:
        return len(self._values) > 0

    def add_members(self, rows: Array) -> None:
        kept = self._members[self._owner_of[: self._used]]
        self.kernel.block(kept, rows, self._values, self._workers, start=len(self._members))
        self._members = np.concatenate([self._members, rows])

    def square(self, positions: Array, out: Array) -> None:
        """Write K[positions, positions] into the corner of `out`."""
        rows, lines = self._members[positions], self._line_of[positions]
        missing = np.flatnonzero(lines < 0)
        if len(missing) == len(positions):
            self.kernel.block(rows, rows, out, self._workers)
            return
        # A kept row gives a row and a column, so only the missing rows' own square is computed.
        fresh = self._workers.scratch.array("fresh", (len(missing), len(missing)), out.dtype)
        self.kernel.block(rows[missing], rows[missing], fresh, self._workers)
        columns, cuts = positions.view(np.uintp), spans(len(lines), LINES_A_THREAD)
        self._workers.map(lambda at: _copy_kept(self._values, lines[at], columns, out[at]), cuts)
        _fill_missing(len(lines), missing, fresh, out)

    def product(self, positions: Array, coefficients: Array, busy: Array | None = None) -> Array:
        """coefficients @ K[positions, members]. `busy` marks the members worth keeping rows for."""
        if not self.keeps_rows:
            rows = self._members[positions]
            return self.kernel.product(rows, coefficients, self._members, self._workers)
        total, lines = np.zeros(len(self._members)), self._line_of[positions]
        self._add(self._values, lines[lines >= 0], coefficients[lines >= 0], total)
        missing = np.flatnonzero(lines < 0)
        busy = np.zeros(len(total), bool) if busy is None else busy
        missing = missing[np.argsort(~busy[positions[missing]], kind="stable")]
        for span in spans(len(missing), self._at_once):
            new = positions[missing[span]]
            # While there is room the rows are computed in place, so every thread shares the cost
            # of touching fresh memory. The busy ones come first, and stay.
            fresh, in_place = self._values[self._used :], self._used + len(new) <= len(self._values)
            if not in_place:
                fresh = self._workers.scratch.array("fresh", (len(new), len(total)), fresh.dtype)
            self.kernel.block(self._members[new], self._members, fresh, self._workers)
            self._add(fresh, np.arange(len(new)), coefficients[missing[span]], total)
            self._keep(new[busy[new]], None if in_place else fresh, busy)
        return total

    def _add(self, values: Array, lines: Array, coefficients: Array, total: Array) -> None:
        if len(lines):
            cuts = spans(len(total), max(2048, WORTH_A_THREAD // len(lines)))
            add = partial(add_lines, values, lines, coefficients)
            self._workers.map(lambda at: add(at.start, total[at]), cuts)

    def _keep(self, positions: Array, fresh: Array | None, busy: Array) -> None:
        """Give these rows lines: unused ones, and then those of rows that have gone idle."""
        unused = np.arange(self._used, min(self._used + len(positions), len(self._values)))
        idle = np.flatnonzero(~busy[self._owner_of[: self._used]])[: len(positions) - len(unused)]
        self._line_of[self._owner_of[idle]] = -1
        self._used += len(unused)
        lines = np.concatenate([unused, idle])
        owners = positions[: len(lines)]
        self._owner_of[lines], self._line_of[owners] = owners, lines
        if fresh is not None:
            self._values[lines, : fresh.shape[1]] = fresh[: len(lines)]


@compiled_sums
def add_lines(values: Array, lines: Array, coefficients: Array, start: int, total: Array) -> None:
    """total += coefficients @ values[lines, start:]."""
    for k in range(len(lines)):
        line, weight = values[lines[k], start:], coefficients[k]
        for t in range(len(total)):
            total[t] += weight * line[t]


@compiled_sums
def _copy_kept(values: Array, lines: Array, positions: Array, out: Array) -> None:
    for k in range(len(lines)):
        if lines[k] >= 0:
            source, line = values[lines[k]], out[k]
            for t in range(len(positions)):
                line[t] = source[positions[t]]


@compiled_sums
def _fill_missing(size: int, missing: Array, fresh: Array, out: Array) -> None:
    for k in range(len(missing)):
        line = out[missing[k]]
        for t in range(size):
            line[t] = out[t, missing[k]]
        for t in range(len(missing)):
            line[missing[t]] = fresh[k, t]
