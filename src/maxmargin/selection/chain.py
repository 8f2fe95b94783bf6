"""One binary subproblem of one fold, solved for one C after another."""

import time
from copy import copy
from dataclasses import replace

import numpy as np

from maxmargin.solvers.control import Control
from maxmargin.solvers.problem import Solution
from maxmargin.training.formulations import Formulation, SoftMargin
from maxmargin.training.routes.choice import Route
from maxmargin.training.subproblems import Subproblem
from maxmargin.training.train import Training

# Scaling a solution to the hard margin makes a gap of at most four times its violation.
HARD_MARGIN_AIM = 0.25


def with_formulation(
    training: Training, formulation: Formulation, route: Route | None = None
) -> Training:
    """The same subproblems at another C."""
    other = copy(training)
    other.recipe = replace(training.recipe, formulation=formulation)
    other.route = route or training.route
    return other


class Chain:
    """Each solve starts from the last. Past the hard margin nothing changes, so none is needed."""

    def __init__(self, training: Training, subproblem: Subproblem) -> None:
        self._training, self.subproblem = training, subproblem
        self._last: Solution | None = None
        self._hard_margin: Solution | None = None
        self._separates = False

    @property
    def is_settled(self) -> bool:
        return self._hard_margin is not None or self.subproblem.is_one_sided

    def solve(
        self, formulation: Formulation, route: Route, control: Control
    ) -> tuple[Solution, float]:
        """The solution and the seconds it took. C must not fall from one call to the next."""
        if self._hard_margin is not None:
            return self._hard_margin, 0.0
        started, aim = time.perf_counter(), control
        if self._separates:
            tight = HARD_MARGIN_AIM * min(control.tol, control.violation_tol)
            aim = replace(control, violation_tol=tight)
        training = with_formulation(self._training, formulation, route)
        self._last = training.solve(self.subproblem, aim, self._last)
        self._separates = _separates(self.subproblem, formulation, self._last)
        if self._separates:
            self._hard_margin = as_hard_margin(self._last, control)
        return self._last, time.perf_counter() - started


def _separates(subproblem: Subproblem, formulation: Formulation, solution: Solution) -> bool:
    """Whether no multiplier of the hinge is at its bound, so that no row has slack."""
    if not isinstance(formulation, SoftMargin) or formulation.loss != "hinge":
        return False
    below = np.abs(solution.coefficients) < formulation.C * subproblem.row_weights
    return solution.certificate.converged and not subproblem.is_one_sided and bool(below.all())


def as_hard_margin(solution: Solution, control: Control) -> Solution | None:
    """A separating solution scaled to have no loss, if that is within `tol` at every larger C.

    With the violation v, every margin is at least 1 − v and a support vector's at most 1 + v. So
    w / (1 − v) costs ½‖w‖² / (1 − v)² whatever C is, and the multipliers stay feasible as C grows.
    """
    certificate = solution.certificate
    violation, dual = certificate.violation, certificate.dual
    if violation is None or dual is None or violation >= 1 or dual <= 0:
        return None
    factor = 1 / (1 - violation)
    primal = max(dual, factor**2 * (float(np.abs(solution.coefficients).sum()) - dual))
    gap, violation = 1 - dual / primal, 2 * violation * factor
    if gap > control.tol or violation > control.violation_tol:
        return None
    certificate = replace(
        certificate, primal=primal, relative_gap=gap, violation=violation, iterations=0, history=()
    )
    return Solution(factor * solution.coefficients, factor * solution.offsets, certificate)
