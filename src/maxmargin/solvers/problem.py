"""The one problem that the solvers solve, and their one kind of result.

    minimise   penalty(w) + Σ_v loss_v(w·φ(x_v) + b) + total × b

Its dual, for the L2 penalty and `Hinges`, is a quadratic programme with a box and an equality:

    maximise   Σ_v (target_v β_v − ½ softness_v β_v²) − ½ βᵀKβ    with Σ β = total

Classification, regression, one-class and the hard margin differ only in these vectors. The ν forms
have two offsets, one for the terms of each sign, and so two equalities.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.compute.arrays import Array, dense
from maxmargin.compute.used_columns import on_columns, sparse_row
from maxmargin.solvers.certificate import Certificate
from maxmargin.solvers.losses import Loss


@dataclass(frozen=True)
class Penalty:
    """l1 ‖w‖₁ + ½ l2 ‖w‖²."""

    l1: float = 0.0
    l2: float = 1.0

    def value(self, w: Array) -> float:
        return float(self.l1 * np.abs(w).sum() + 0.5 * self.l2 * (w @ w))

    def feasible_share(self, dual_weights: Array) -> float:
        """The factor that brings Xᵀβ into the set where `conjugate` is finite."""
        return 1.0 if self.l2 else self.l1 / max(self.l1, float(np.abs(dual_weights).max()))

    def conjugate(self, dual_weights: Array) -> float:
        excess = np.maximum(np.abs(dual_weights) - self.l1, 0) if self.l1 else dual_weights
        return float(excess @ excess) / (2 * self.l2) if self.l2 else 0.0


@dataclass(frozen=True)
class Offset:
    """Free (`scaling` = ∞), absent (0), or the penalised weight of a constant feature `scaling`."""

    scaling: float = math.inf
    #: For a free offset, what the multipliers must sum to; or the rising and the falling ones.
    totals: tuple[float, ...] = (0.0,)

    @property
    def is_free(self) -> bool:
        return self.scaling == math.inf

    @property
    def column(self) -> float:
        """The constant feature whose weight gives the offset."""
        return 1.0 if self.is_free else self.scaling

    @property
    def is_threshold(self) -> bool:
        """Whether it is a one-class threshold, which the rows on it must pass despite rounding."""
        return len(self.totals) == 1 and self.totals[0] > 0


@dataclass(frozen=True, eq=False)
class Problem:
    """One score's loss, offset and penalty.

    It holds no rows: a solver is given those beside it, as a `KernelMatrix` or a `Design`.
    """

    loss: Loss
    n_rows: int
    offset: Offset = Offset()
    penalty: Penalty = Penalty()

    @property
    def terms_per_row(self) -> int:
        return len(self.loss.low) // self.n_rows

    @property
    def is_homogeneous(self) -> bool:
        """Whether a multiple of feasible multipliers still meets the equality."""
        return not any(self.offset.totals)

    @property
    def is_signed(self) -> bool:
        """Whether the objective can be negative: it rewards a margin ρ of the solver's choosing."""
        return self.terms_per_row == 1 and not self.is_homogeneous

    @property
    def has_constant_model(self) -> bool:
        """Whether w = 0 is a model with feasible multipliers, which any other has to beat."""
        return not (self.is_signed or self.loss.is_hard)

    @cached_property
    def groups(self) -> tuple[Array | slice, ...]:
        """The terms that each offset applies to."""
        if len(self.offset.totals) == 1:
            return (slice(None),)
        return np.flatnonzero(self.loss.high > 0), np.flatnonzero(self.loss.high == 0)

    def per_term(self, per_row: Array) -> Array:
        return per_row if self.terms_per_row == 1 else np.tile(per_row, self.terms_per_row)

    def per_row(self, per_term: Array) -> Array:
        count = self.terms_per_row
        return per_term if count == 1 else per_term.reshape(count, -1).sum(axis=0)

    def with_offsets(self, scores: Array, offsets: Array) -> Array:
        """Each term's whole score, from each row's w·φ(x)."""
        if len(offsets) == 1:
            return self.per_term(scores + offsets[0])
        return np.asarray(self.per_term(scores) + np.where(self.loss.high > 0, *offsets))


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's model of one `Problem`, with the certificate of how good it is."""

    #: One for each row: the sum of its terms' multipliers.
    coefficients: Array
    #: One for each of the problem's groups.
    offsets: Array
    certificate: Certificate
    #: From the linear solvers only.
    weights: Array | None = None
    #: If set, `weights` are those of these sorted columns alone, and every other is 0.
    columns: Array | None = None

    def weights_on(self, columns: Array | None, width: int) -> Array:
        """The weights of these sorted columns; for None, of all `width`."""
        assert self.weights is not None
        if self.columns is None:
            return self.weights if columns is None else self.weights[columns]
        row = sparse_row(self.weights, self.columns, width)
        return np.asarray(dense(row if columns is None else on_columns(row, columns))[0])
