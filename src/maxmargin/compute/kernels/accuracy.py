"""How far a sum of float32 kernel values can be from the true one, in the worst case.

Write u for the argument of f (see `expansion`), and suppose that rounding the rows and their
product moves it by at most η times the size of its terms. Then

    RBF      |Δu| ≤ δ = η (‖z‖ + ‖z′‖)² / 2     |ΔK| ≤ (2^δ − 1) K
    poly     |Δu| ≤ η a a′                      |ΔK| ≤ ((1 + η)^degree − 1) (a a′)^degree
    sigmoid  |Δu| ≤ η a a′                      |ΔK| ≤ η a a′
    Tanimoto |Δu| ≤ η ‖z‖ ‖z′‖ ≤ η q            |ΔK| ≤ 2η / (1 − η)

with a² = ‖z‖² + |coef0|, and Tanimoto's denominator q = ‖z‖² + ‖z′‖² − u. The Laplacian and χ²
terms come to no more than ‖z‖₁ + ‖z′‖₁, which the RBF's bound covers by their "squared norms".

Evaluating f and summing add a share ρ of each term. Values that were skipped as too small add their
bound. Nothing is assumed to cancel.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.kernel import RBF, SIGMOID

#: Float32's unit roundoff.
UNIT = 2.0**-24
# The roundings in an argument besides its sum's: of both rows, their scales and the two biases. And
# those in one term besides its sum's: f's series, and the coefficient.
ARGUMENT_ROUNDINGS, FUNCTION_ROUNDINGS = 8, 16
# `exp2` returns no less than this in float32.
SMALLEST_VALUE = 2.0**-64
#: The `form` of a kernel that is Tanimoto's ratio of the inner products.
TANIMOTO = -3


@dataclass(frozen=True, eq=False)
class Accuracy:
    """The bounds above, for one matrix."""

    form: int
    #: ‖z‖ of each row for the RBF kernel, and otherwise a.
    lengths: Array
    eta: float
    rho: float
    #: The most that a value can be if it was taken for 0.
    skipped: float

    @classmethod
    def of(
        cls,
        expansion: Expansion,
        squared_norms: Array,
        entries: int,
        terms: int,
        row_error: float = 0.0,
        skipped: float = 0.0,
    ) -> "Accuracy":
        """Float32 sums an argument's `entries`, and then `terms` values. Each row has been moved by
        up to `row_error` of its length beforehand."""
        form = expansion.form
        eta = math.expm1(2 * row_error + (entries + ARGUMENT_ROUNDINGS) * UNIT)
        rho = math.expm1((terms + FUNCTION_ROUNDINGS + max(form, 0)) * UNIT)
        lengths = np.sqrt(squared_norms + (0.0 if form == RBF else abs(expansion.coef0)))
        return cls(form, lengths, eta, rho, skipped + SMALLEST_VALUE)

    @property
    def gains_from_sums(self) -> bool:
        """Whether values are positive and errors relative, so that small ones have small errors."""
        return self.form == RBF

    def errors(self, rows: Array, sizes: Array, columns: Array, sums: Array | None = None) -> Array:
        """For coefficients of these sizes on K[rows, columns]. `sums` is their computed product."""
        own, others, total = self.lengths[rows], self.lengths[columns], sizes.sum()
        if self.form == TANIMOTO:
            return np.full(len(columns), 2 * (self.eta / (1 - self.eta) + self.rho) * total)
        if self.form == SIGMOID:
            return np.asarray(self.eta * (sizes @ own) * others + 2 * self.rho * total)
        if self.form != RBF:
            share = math.expm1(self.form * self.eta + self.rho)
            return np.asarray(share * (sizes @ own**self.form) * others**self.form)
        delta = 0.5 * self.eta * (others + own.max(initial=0.0)) ** 2
        share = np.expm1(math.log(2) * delta + 2 * self.rho) * (1 + 2 * self.rho)
        return np.asarray(share * (total if sums is None else sums) + self.skipped * total)
