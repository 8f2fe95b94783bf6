"""The hard margin's two outcomes: a separator, or rows that prove there is none.

Any α ≥ 0 that meets the equality bounds every margin by ‖Σ α y φ(x)‖ / Σ α. On data that cannot be
separated the dual is unbounded, the solvers' multipliers grow, and that bound falls to rounding.
"""

import numpy as np

from maxmargin.compute.arrays import Array

ROWS_NAMED = 8
# Kernel values resolve distances down to a few times √ε of the data's radius.
RESOLVED_MARGIN = 5e-8
# Rounding can stall the solver a little short of that.
STALLED_FACTOR = 20
# A curvature this far below 0, as a share of its terms' size, is beyond even float32's rounding.
NEGATIVE_CURVATURE = 1e-4


class NotSeparableError(ValueError):
    """A hard margin (`C=math.inf`) was asked for, but the classes overlap.

    Attributes
    ----------
    witness : ndarray of int
        Rows of X, counted from 0, heaviest first, that no boundary separates by more than
        `margin_bound`.
    weights : ndarray of float
        One for each witness row. They sum to 1, and Σ weight × y × φ(x) has length `margin_bound`.
        With a free offset, that is half the distance between a point in each class's convex hull.
    margin_bound : float
        No classifier of this kind has a larger margin. It is at the limit of float64.
    """

    def __init__(
        self, witness: Array, weights: Array, margin_bound: float, subject: str = "The classes"
    ) -> None:
        super().__init__(witness, weights, margin_bound, subject)
        self.witness, self.weights, self.margin_bound = witness, weights, margin_bound

    def __str__(self) -> str:
        rows = ", ".join(map(str, self.witness[:ROWS_NAMED]))
        if len(self.witness) > ROWS_NAMED:
            rows += f" and {len(self.witness) - ROWS_NAMED} more"
        return (
            f"{self.args[3]} cannot be separated: rows {rows} (counted from 0) allow no margin "
            f"above {self.margin_bound:.1e}. Use a finite C."
        )


def not_separable(beta: Array, norm: float, rows: Array | None = None) -> NotSeparableError:
    """From feasible multipliers, and an upper bound on the length of the w that they make."""
    alpha = np.abs(beta)
    order = np.argsort(-alpha, kind="stable")[: np.count_nonzero(alpha)]
    witness = order if rows is None else rows[order]
    return NotSeparableError(witness, alpha[order] / alpha.sum(), float(norm / alpha.sum()))


def check_kernel_margin(
    beta: Array, squared_norm: float, diagonal: Array, rows: Array, stalled: bool = False
) -> None:
    """Raise if β leaves no margin that a kernel can resolve. An indefinite one proves nothing."""
    reach = np.abs(beta) @ np.sqrt(np.abs(diagonal))
    limit = (RESOLVED_MARGIN * (STALLED_FACTOR if stalled else 1) * reach) ** 2
    if beta.any() and -NEGATIVE_CURVATURE * reach**2 <= squared_norm <= limit < np.inf:
        norm = np.sqrt(max(squared_norm, 0.0)) + 0.5 * RESOLVED_MARGIN * reach
        raise not_separable(beta, norm, rows)
