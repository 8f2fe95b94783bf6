"""The rows' inner products, which give their distances, and so their kernel values at any γ."""

import numpy as np

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.compute.kernels.choice import EXPANSION_SENSITIVITY, kernel_matrix
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.kernels.loops import apply_kernel_function
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.supplied import StoredKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.simd import WIDE_BYTES
from maxmargin.compute.threads import Workers


class InnerProducts:
    """X Xᵀ in memory. For long rows, it is most of the cost of a kernel value."""

    def __init__(self, kernel: Kernel, X: Matrix, workers: Workers) -> None:
        """They serve every kernel that differs from this one only in γ."""
        self._X, every = X, np.arange(X.shape[0])
        expansion = Expansion.of(kernel, X)
        points = Expansion(expansion.form, 1.0, 0.0, expansion.shift).points(X)
        self._values = np.empty((len(every), len(every)))
        kernel_matrix(Kernel("linear"), points).block(every, every, self._values, workers)

    def matrix(self, kernel: Kernel) -> KernelMatrix:
        derived = DerivedKernel(self._values, Expansion.of(kernel, self._X), np.float64)
        accurate = derived.sensitivity < EXPANSION_SENSITIVITY
        return derived if accurate else kernel_matrix(kernel, self._X)


class DerivedKernel(TiledKernel):
    """A kernel matrix whose tiles are made from stored inner products."""

    cost = 3.0
    tile = (256, 256)

    def __init__(self, products: Array, expansion: Expansion, dtype: type) -> None:
        self._products, self._expansion, self.dtype = products, expansion, np.dtype(dtype)
        self._squared_norms = expansion.scale**2 * products.diagonal()
        self._biases = expansion.biases(self._squared_norms)
        self.sensitivity = expansion.sensitivity(self._squared_norms)

    def _diagonal(self) -> Array:
        return self._expansion.diagonal(self._squared_norms)

    def in_float32(self) -> KernelMatrix:
        if not self._expansion.suits_float32(self._squared_norms):
            return self
        return DerivedKernel(self._products, self._expansion, np.float32)

    def fill(self, rows: Array, columns: Array, out: Array, start: int, workers: Workers) -> None:
        workers.check()
        size = len(rows) * len(columns)
        flat = workers.scratch.array("derived", (size + -size % (WIDE_BYTES // 8),), np.float64)
        values = flat[:size].reshape(len(rows), len(columns))
        StoredKernel(self._products).fill(rows, columns, values, 0, workers)
        values *= self._expansion.scale**2
        values += self._biases[rows, None]
        values += self._biases[columns]
        apply_kernel_function(flat, self._expansion.form)
        out[:, start : start + len(columns)] = values
