"""A model's one intercept takes in what was subtracted from the columns and from the targets.

Beside those, float64 cannot hold all of the offset's digits, and the certificate pays for the rest.
"""

from fractions import Fraction

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.certificate import SAME_GAP
from maxmargin.solvers.problem import Solution
from maxmargin.training.recipe import Recipe
from maxmargin.training.subproblems import Subproblem


def stored_error(
    offsets: Array, shift: float, drift: float = 0.0, exact_drift: Fraction | int = 0
) -> float:
    """The stored intercept less the true one, in exact arithmetic."""
    if not (shift or exact_drift) or not np.isfinite(offsets).all():
        return 0.0
    stored = Fraction(float(np.mean(offsets - drift)) + shift)
    return float(stored - Fraction(shift) + exact_drift - Fraction(float(np.mean(offsets))))


def matters(error: float, recipe: Recipe, subproblem: Subproblem, solution: Solution) -> bool:
    """Whether the error could move a regression's objective enough to repay a pass over rows."""
    most = abs(error) * getattr(recipe.formulation, "C", 0.0) * float(subproblem.row_weights.sum())
    return most > SAME_GAP * (solution.certificate.primal or 0.0)
