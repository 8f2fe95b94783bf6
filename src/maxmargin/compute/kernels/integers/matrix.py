"""The kernel matrix of `IntegerRows`: exact if they lie on a grid, and otherwise for steering."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin.compute.arrays import EPSILON, Array, Matrix
from maxmargin.compute.kernels.accuracy import Accuracy
from maxmargin.compute.kernels.integers.rows import IntegerRows
from maxmargin.compute.kernels.integers.sweep import COLUMNS, lay_out, sweep_words
from maxmargin.compute.kernels.loops import TERMS_IN_FLOAT32
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import Strip, TiledKernel, fixed_spans
from maxmargin.compute.scratch import Scratch
from maxmargin.compute.threads import Workers

# Measured: the loop takes this many entries in a cycle, and the kernel function costs as much as
# this many more for each byte of a value.
ENTRIES_PER_CYCLE, FUNCTION_ENTRIES = 56, 12
# The words of one strip, and of the rows that pass over it in one call: 512 kB and 768 kB, which
# share the second-level cache.
STRIP_WORDS, ROW_WORDS = 1 << 17, 3 << 16


class IntegerKernel(TiledKernel):
    """`sweep_words` computes every value."""

    is_expanded = True

    def __init__(self, rows: IntegerRows, columns: IntegerRows, dtype: Any) -> None:
        self._rows, self._columns, self._expansion = rows, columns, rows.expansion
        self.dtype, width = np.dtype(dtype), rows.words.shape[1]
        self.cost = (2 * width + FUNCTION_ENTRIES * self.dtype.itemsize) / ENTRIES_PER_CYCLE
        self.tile = (min(512, ROW_WORDS // width), 256)
        self._operand, self._column_operand = self._arrays(rows), self._arrays(columns)
        self._nothing = np.zeros(0, dtype), np.zeros(0), np.zeros((0, 0), dtype)
        self._general: Callable[[Workers], KernelMatrix] | None = None
        self._in_floats: KernelMatrix | None = None

    @classmethod
    def exact(
        cls, rows: IntegerRows, general: Callable[[Workers], KernelMatrix]
    ) -> "IntegerKernel":
        """`general` gives the same matrix in floats, for new rows that are off the grid."""
        matrix = cls(rows, rows, np.float64)
        matrix._general = general
        longest = np.sqrt(rows.squared_norms.max()) or 1.0
        rounding = 1 + 2 * float(rows.errors.max() / longest) / EPSILON
        matrix.sensitivity = rounding * rows.expansion.sensitivity(rows.squared_norms)
        return matrix

    @classmethod
    def steering(cls, rows: IntegerRows, squared_norms: Array) -> "IntegerKernel":
        """`squared_norms` are those of the true rows."""
        matrix, lengths = cls(rows, rows, np.float32), np.sqrt(squared_norms)
        moved = float((rows.errors / np.where(rows.errors > 0, lengths, 1)).max())
        matrix.accuracy = Accuracy.of(rows.expansion, squared_norms, 0, TERMS_IN_FLOAT32, moved)
        return matrix

    def _diagonal(self) -> Array:
        return self._expansion.diagonal(self._rows.squared_norms)

    def against(self, X: Matrix, workers: Workers) -> KernelMatrix:
        assert self._general is not None
        columns = IntegerRows.on_grid(self._expansion, X, workers, self._rows.steps[0])
        if columns is None:
            self._in_floats = self._in_floats or self._general(workers)
            return self._in_floats.against(X, workers)
        return IntegerKernel(self._rows, columns, self.dtype)

    def in_float32(self, workers: Workers) -> KernelMatrix:
        return (
            self.rounded(workers)
            if self._expansion.suits_float32(self._rows.squared_norms)
            else self
        )

    def rounded(self, workers: Workers) -> TiledKernel:
        return self.steering(self._rows, self._rows.squared_norms + self._rows.errors**2)

    def fill(self, rows: Array, strip: Strip, out: Array, start: int, workers: Workers) -> None:
        self._sweep(rows, strip, *self._nothing[:2], out, start, workers=workers)

    def _add_product(
        self, rows: Array, coefficients: Array, strip: Strip, total: Array, workers: Workers
    ) -> None:
        if coefficients.ndim > 1:
            super()._add_product(rows, coefficients, strip, total, workers)
            return
        for span in fixed_spans(len(rows), ROW_WORDS // self._rows.words.shape[1]):
            workers.check()
            no_out = self._nothing[2]
            self._sweep(rows[span], strip, coefficients[span], total, no_out, 0, workers=workers)

    def _arrays(self, rows: IntegerRows) -> tuple[Array, Array, Array]:
        biases = self._expansion.biases(rows.squared_norms)
        return rows.words, rows.steps.astype(self.dtype), biases.astype(self.dtype)

    def _strip(self, columns: Array, scratch: Scratch) -> Strip:
        words, steps, biases = self._column_operand
        count = -(-len(columns) // COLUMNS)
        panels = scratch.array("words", (count, words.shape[1], COLUMNS), np.int32)
        padded = np.resize(columns, count * COLUMNS)
        lay_out(words, padded, panels)
        return Strip(columns, (panels, steps[padded], biases[padded], len(columns)))

    def _span_width(self, n_rows: int, n_columns: int, threads: int) -> int:
        most = STRIP_WORDS // self._rows.words.shape[1]
        return self._even_width(n_rows, n_columns, threads, COLUMNS, most)

    def _sweep(self, rows: Array, strip: Strip, *results: Any, workers: Workers) -> None:
        sums = workers.scratch.array("sums", (TERMS_IN_FLOAT32 * COLUMNS,), np.int32)
        spare = workers.scratch.array("spare", (COLUMNS,), self.dtype)
        sweep_words(self._operand, rows, strip.layout, self._expansion.form, sums, spare, *results)
