"""The built-in kernels as one form: K(x, x′) = f(z·z′ + h + h′), with z = scale × (x − shift).

    RBF      f = 2^u        scale² = 2γ log₂e    h = −½‖z‖²
    poly     f = u^degree   scale² = γ           h = coef0 / 2
    sigmoid  f = tanh u     scale² = γ           h = coef0 / 2

The shift changes no RBF value, and saves the expansion of ‖x − x′‖² from cancellation.

The Laplacian and χ² kernels have the RBF's form too, with scale = γ log₂e, and with the sum of the
columns' overlaps (`distances/column.py`) in place of z·z′. So their "squared norm" is 2‖z‖₁. A
shift would change χ², so it has none.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense
from maxmargin.compute.centring import column_medians, shifted
from maxmargin.compute.kernels.kernel import RBF, SIGMOID, Kernel
from maxmargin.compute.ragged import sums
from maxmargin.compute.threads import Workers

# The largest `sensitivity` for float32. Values then have three good digits at worst, which still
# makes a useful first solution.
FLOAT32_SENSITIVITY = 1e4
# The largest K(x, x) for float32. The solver squares such numbers, and float32 ends at 3e38.
FLOAT32_RANGE = 1e12


@dataclass(frozen=True, eq=False)
class Expansion:
    """A kernel as a function of an inner product, which the compiled loops can compute."""

    #: f: a polynomial's degree, `RBF` or `SIGMOID`.
    form: int
    scale: float
    coef0: float
    shift: Matrix | None
    #: If set, the columns' overlaps under this distance stand for the inner product.
    distance: int | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> "Expansion":
        if distance := kernel.family.own_distance:
            shift = column_medians(X) if kernel.family.is_stationary else None
            return cls(RBF, kernel.gamma / math.log(2), 0.0, shift, distance)
        assert kernel.family.expansion is not None
        form, scale, coef0 = kernel.family.expansion(kernel)
        return cls(form, scale, coef0, column_medians(X) if form == RBF else None)

    def shift_row(self, width: int) -> Array:
        return np.zeros(width) if self.shift is None else np.asarray(dense(self.shift)[0])

    def points(self, X: Matrix) -> Matrix:
        """z for each row of X."""
        Z = shifted(X, self.shift)
        Z *= self.scale
        return Z

    def compressed(self, X: Matrix, workers: Workers) -> tuple[Array, Array, Array, Array]:
        """z for each row of X, as `compress` gives it."""
        from maxmargin.compute.packing import compress  # it loads Numba, which few rows do without

        starts, features, values, squared_norms = compress(X, self.shift, self.scale, workers)
        if self.distance:
            squared_norms = 2 * sums(np.abs(values), starts.astype(np.intp))
        return starts, features, values, squared_norms

    def biases(self, squared_norms: Array) -> Array:
        """h for each row."""
        if self.form == RBF or self.distance:
            return -0.5 * squared_norms
        return np.full(len(squared_norms), 0.5 * self.coef0)

    def diagonal(self, squared_norms: Array) -> Array:
        if self.form == RBF:
            return np.ones(len(squared_norms))
        argument = squared_norms + self.coef0
        with np.errstate(over="ignore"):
            return np.asarray(np.tanh(argument) if self.form == SIGMOID else argument**self.form)

    def sensitivity(self, squared_norms: Array) -> float:
        """How much f magnifies the rounding of its argument."""
        if self.form in (RBF, SIGMOID):
            return 1 + float(squared_norms.max(initial=0))
        return 1.0 + self.form

    def suits_float32(self, squared_norms: Array) -> bool:
        largest = np.abs(self.diagonal(squared_norms)).max()
        in_range = 1 / FLOAT32_RANGE < largest < FLOAT32_RANGE
        return in_range and self.sensitivity(squared_norms) < FLOAT32_SENSITIVITY
