"""Kernel values for long dense rows, by matrix products on tiles that stay in cache.

A row is stored as (z, h, 1). With the last two entries swapped on one side, a single product gives
the whole argument z·z′ + h + h′.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense, slabs, spans
from maxmargin.compute.kernels.expansion import Embedding
from maxmargin.compute.kernels.loops import apply_kernel_function
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.packing import embed_rows
from maxmargin.compute.simd import WIDE_BYTES
from maxmargin.compute.threads import Workers

# BLAS multiplies two 64-byte registers a cycle. Passing over the tile again, for the kernel
# function and the sum, costs as much as this many more columns.
BYTES_PER_CYCLE, TILE_COLUMNS = 128, 32
# Entries of one side of a tile, so that very wide data does not make the gathered rows large.
GATHERED_ENTRIES = 1 << 20
# Each strip gathers the rows again, which a narrower one would not repay.
NARROWEST_STRIP = 64


class _Side:
    """Embedded rows: kept if `keep` was called, and otherwise made from X when they are needed."""

    def __init__(self, embedding: Embedding, X: Matrix) -> None:
        self.embedding, self.X = embedding, X
        self._shift = np.zeros(X.shape[1]) if embedding.shift is None else dense(embedding.shift)[0]
        self._kept: Array | None = None

    def keep(self, dtype: Any) -> "_Side":
        side = _Side(self.embedding, self.X)
        side._kept = np.empty((self.X.shape[0], self.X.shape[1] + 2), dtype)
        for slab in slabs(self.X):
            self.embed(np.arange(slab.start, slab.stop), side._kept[slab])
        return side

    def gather(self, rows: Array, out: Array) -> None:
        if self._kept is None:
            self.embed(rows, out)
        else:
            self._kept.take(rows, axis=0, out=out, mode="clip")

    def embed(self, rows: Array, out: Array) -> Array:
        squared_norms = embed_rows(self.X, rows, self._shift, self.embedding.scale, out)
        out[:, -2], out[:, -1] = self.embedding.biases(squared_norms), 1
        return squared_norms


class BlasKernel(TiledKernel):
    is_embedded = True

    def __init__(self, rows: _Side, columns: _Side, squared_norms: Array, dtype: Any) -> None:
        self._rows, self._columns, self._squared_norms = rows, columns, squared_norms
        self._embedding, self._width = rows.embedding, rows.X.shape[1] + 2
        self.dtype = np.dtype(dtype)
        self.sensitivity = self._embedding.sensitivity(squared_norms)
        self.cost = (self._width + TILE_COLUMNS) * self.dtype.itemsize / BYTES_PER_CYCLE
        side = int(np.clip(GATHERED_ENTRIES // self._width, 32, 512))
        self.tile = (side, side)

    @classmethod
    def of(cls, embedding: Embedding, X: Matrix) -> "BlasKernel":
        side, norms = _Side(embedding, X), []
        for slab in slabs(X):
            rows = np.arange(slab.start, slab.stop)
            norms.append(side.embed(rows, np.empty((len(rows), X.shape[1] + 2))))
        return cls(side, side, np.concatenate(norms), np.float64)

    def _diagonal(self) -> Array:
        return self._embedding.diagonal(self._squared_norms)

    def against(self, X: Matrix) -> KernelMatrix:
        return BlasKernel(self._rows, _Side(self._embedding, X), self._squared_norms, self.dtype)

    def rounded(self) -> KernelMatrix:
        if not self._embedding.suits_float32(self._squared_norms):
            return self
        side = self._rows.keep(np.float32)
        return BlasKernel(side, side, self._squared_norms, np.float32)

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        for part, values in self._tiles(rows, columns, workers):
            out[part, start : start + len(columns)] = values

    _fill_strip = fill

    def _strip_width(self, n_rows: int, n_columns: int, threads: int) -> int:
        """An even number of equal strips, for two threads. Not by `threads`, since BLAS's order of
        sums follows the tile's shape."""
        strips = 2 * max(1, -(-n_columns // (2 * self.tile[1])))
        return min(max(-(-n_columns // strips), NARROWEST_STRIP), self.tile[1])

    def _tiles(
        self, rows: Array, columns: Array, workers: Workers
    ) -> Iterator[tuple[slice, Array]]:
        scratch, lanes = workers.scratch, WIDE_BYTES // self.dtype.itemsize
        right = scratch.array("right", (len(columns), self._width), self.dtype)
        self._columns.gather(columns, right)
        right[:, -1], right[:, -2] = right[:, -2], 1
        for part in spans(len(rows), self.tile[0]):
            workers.check()
            left = scratch.array("left", (part.stop - part.start, self._width), self.dtype)
            self._rows.gather(rows[part], left)
            size = len(left) * len(right)
            flat = scratch.array("tile", (size + -size % lanes,), self.dtype)
            values = flat[:size].reshape(len(left), len(right))
            np.matmul(left, right.T, out=values)
            apply_kernel_function(flat, self._embedding.form)
            yield part, values
