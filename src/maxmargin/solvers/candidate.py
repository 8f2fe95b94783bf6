"""What every method yields: a model, feasible multipliers, and the bounds that they prove."""

from dataclasses import dataclass, replace

from maxmargin.compute.arrays import Array
from maxmargin.solvers.certificate import relative_gap

# `coef_` and the w that `dual_coef_` makes agree to this share of ‖w‖, or to `tol` if that is less.
AGREEMENT = 1e-6


@dataclass(frozen=True)
class Bounds:
    """dual ≤ optimum ≤ primal, and how far the optimality conditions are from holding."""

    primal: float
    dual: float
    violation: float
    #: Where the optimum can be 0, the objective's own rounding there (see `zero_optimum`).
    rounding: float = 0.0
    #: Whether the objective can be negative, as for ν-classification and one class.
    is_signed: bool = False

    @property
    def is_zero(self) -> bool:
        """Whether the optimum is 0 to within rounding, so that no ratio to it means anything."""
        is_floored = -self.rounding <= self.dual or not self.is_signed
        return is_floored and 0 <= self.primal <= self.rounding

    @property
    def gap(self) -> float:
        return 0.0 if self.is_zero else relative_gap(self.primal, self.dual)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, feasible multipliers, and what they prove."""

    beta: Array
    offsets: Array
    bounds: Bounds
    weights: Array | None = None
    #: For a linear model, the w that the multipliers make under the L2 penalty.
    dual_weights: Array | None = None
    #: For a kernel model, the factor by which it has been scaled from the multipliers it was given.
    scale: float = 1.0

    def merged(self, other: "Candidate") -> "Candidate":
        """The better model of the two, with the better lower bound."""
        better = min(self, other, key=lambda candidate: candidate.bounds.primal)
        dual = max(self.bounds.dual, other.bounds.dual)
        return replace(better, bounds=replace(better.bounds, dual=dual))

    def copy(self) -> "Candidate":
        """Methods go on to change their multipliers and weights in place."""
        weights = None if self.weights is None else self.weights.copy()
        return replace(self, beta=self.beta.copy(), offsets=self.offsets.copy(), weights=weights)
