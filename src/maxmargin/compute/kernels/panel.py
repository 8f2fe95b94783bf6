"""Kernel values for rows with few nonzero entries, whether they arrive dense or sparse.

There a matrix product would multiply mostly zeros, or spend its time storing and reloading tiles.
`sweep_panels` does the product, the kernel function and the weighted sum in one pass.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, spans
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.loops import sweep_panels
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import WORTH_A_THREAD, TiledKernel
from maxmargin.compute.packing import compress
from maxmargin.compute.simd import WIDE_BYTES
from maxmargin.compute.threads import Workers

# Measured: the loop reads this much of a panel in a cycle, and the kernel function costs as much as
# this many more entries.
BYTES_PER_CYCLE, FUNCTION_ENTRIES = 96, 12
# The cost of one span: long beside the call from Python, short beside a second's wait for Ctrl-C.
SPAN_COST = 2_000_000
# Below this, storing tiles to use their symmetry costs more than computing both halves.
SYMMETRY_COST = 8_000_000
# The entries of a panel that no longer fits in the second-level cache.
WIDE_PANEL = 1 << 18
# Rows in one call of the compiled loop, which cannot be interrupted.
ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class _Operand:
    starts: Array
    features: Array
    values: Array
    biases: Array
    squared_norms: Array
    longest: int

    @classmethod
    def of(cls, expansion: Expansion, X: Matrix) -> "_Operand":
        starts, features, values, squared_norms = compress(X, expansion.shift, expansion.scale)
        longest = int((starts[1:] - starts[:-1]).max(initial=0))
        biases = expansion.biases(squared_norms)
        return cls(starts, features, values, biases, squared_norms, longest)

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.starts, self.features, self.values, self.biases


class PanelKernel(TiledKernel):
    """Both operands are held compressed, and `sweep_panels` computes every value."""

    tile = (512, 256)
    is_expanded = True

    def __init__(self, expansion: Expansion, width: int, rows: _Operand, columns: _Operand) -> None:
        self._expansion, self._width, self._rows, self._columns = expansion, width, rows, columns
        self.dtype = rows.values.dtype
        self.sensitivity = expansion.sensitivity(rows.squared_norms)
        entries = len(rows.values) / max(len(rows.biases), 1)
        self.cost = (entries + FUNCTION_ENTRIES) * self.dtype.itemsize / BYTES_PER_CYCLE
        self._lanes = WIDE_BYTES // self.dtype.itemsize
        self._panel_size = (min(width, self._lanes * columns.longest) + 3) * self._lanes
        self._no_coefficients, self._no_total = np.zeros(0, self.dtype), np.zeros(0)
        self._no_out = np.zeros((0, 0), self.dtype)

    @classmethod
    def of(cls, expansion: Expansion, X: Matrix) -> "PanelKernel":
        operand = _Operand.of(expansion, X)
        return cls(expansion, X.shape[1], operand, operand)

    def _diagonal(self) -> Array:
        return self._expansion.diagonal(self._rows.squared_norms)

    def against(self, X: Matrix) -> KernelMatrix:
        columns = _Operand.of(self._expansion, X)
        return PanelKernel(self._expansion, self._width, self._rows, columns)

    def in_float32(self) -> KernelMatrix:
        rows = self._rows
        if not self._expansion.suits_float32(rows.squared_norms):
            return self
        operand = replace(rows, values=rows.values.astype("f4"), biases=rows.biases.astype("f4"))
        return PanelKernel(self._expansion, self._width, operand, operand)

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        self._sweep(rows, columns, self._no_coefficients, self._no_total, out, start, workers)

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        def fill_span(span: slice) -> None:
            self.fill(rows, columns[span], out, start + span.start, workers)

        def fill_transposed(span: slice) -> None:
            values = self._tile(columns[span], rows, workers)
            out[: len(rows), start + span.start : start + span.stop] = values.T

        # With many features a panel is costly to fill, so the fewer rows should make it.
        wide = self._panel_size > WIDE_PANEL and self._rows is self._columns
        if wide and 0 < 2 * len(rows) < len(columns) and len(rows) < self.tile[0]:
            workers.map(fill_transposed, spans(len(columns), min(2048, -(-len(columns) // 2))))
        else:
            self._spread(fill_span, len(rows), len(columns), workers)

    def symmetric_product(self, rows: Array, coefficients: Array, workers: Workers) -> Array:
        if len(rows) ** 2 * self.cost < SYMMETRY_COST:
            return self.product(rows, coefficients, rows, workers)
        return super().symmetric_product(rows, coefficients, workers)

    def _add_product(
        self, rows: Array, coefficients: Array, columns: Array, total: Array, workers: Workers
    ) -> None:
        if coefficients.ndim > 1:
            super()._add_product(rows, coefficients, columns, total, workers)
            return
        for span in self._fixed_spans(len(rows), ROWS_AT_ONCE):
            self._sweep(rows[span], columns, coefficients[span], total, self._no_out, 0, workers)

    def _span_width(self, n_rows: int, n_columns: int, threads: int) -> int:
        # Each column's sum is its own, so the cut may follow the threads without changing a bit.
        shared = threads > 1 and n_rows * n_columns * self.cost >= WORTH_A_THREAD
        columns = SPAN_COST / (n_rows * self.cost) * (1 if shared else 16)
        packs = min(columns, n_columns / threads if shared else n_columns) / self._lanes
        return int(self._lanes * max(1, math.ceil(packs)))

    def _sweep(
        self,
        rows: Array,
        columns: Array,
        coefficients: Array,
        total: Array,
        out: Array,
        start: int,
        workers: Workers,
    ) -> None:
        workers.check()
        panel = workers.scratch.array("panel", (self._panel_size,), self.dtype)
        slots = workers.scratch.array("slots", (self._width,), np.uint32)
        operands = self._rows.arrays, rows, self._columns.arrays, columns
        sweep_panels(*operands, self._expansion.form, panel, slots, coefficients, total, out, start)
