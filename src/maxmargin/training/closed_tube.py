"""ν-regression whose tube has no width.

Its multipliers must still sum to Cνn, so each row's two are large and cancel, and at a huge C their
difference keeps too few digits. Regression with ε = 0 has no such sum. Where its coefficients fit
within Cνn, its optimum and its lower bound are ν-regression's too.
"""

from dataclasses import replace

import numpy as np

from maxmargin.solvers.control import Control
from maxmargin.solvers.problem import Solution
from maxmargin.training.formulations import EpsilonRegression, NuRegression
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.choice import Route
from maxmargin.training.subproblems import Subproblem

# Coefficients that use more than this share of Cνn may belong to a tube that is open.
CLOSED = 0.999


def past_a_stall(
    route: Route, recipe: Recipe, subproblem: Subproblem, control: Control, stalled: Solution
) -> Solution:
    """A better solution than `stalled`, if a closed tube was the cause; or else the same one."""
    formulation = recipe.formulation
    if not isinstance(formulation, NuRegression) or not len(stalled.coefficients):
        return stalled
    budget = CLOSED * 2 * formulation.totals(subproblem.y, subproblem.row_weights)[0]
    if np.abs(stalled.coefficients).sum() > budget:
        return stalled
    steps = stalled.certificate.iterations
    found = route.solve(
        replace(recipe, formulation=EpsilonRegression(formulation.C, 0.0)),
        subproblem,
        replace(control, keep=None, max_iter=control.max_iter - steps),
        replace(stalled, offsets=stalled.offsets.mean(keepdims=True)),
    )
    proof = replace(found.certificate, iterations=steps + found.certificate.iterations)
    is_better = (proof.primal or 0.0) < (stalled.certificate.primal or 0.0)
    if np.abs(found.coefficients).sum() > budget or not (proof.converged or is_better):
        return stalled
    return replace(found, offsets=found.offsets.repeat(2), certificate=proof)
