"""Trains a `Recipe` on a `Dataset`: its subproblems are solved, and assembled into a Model."""

from dataclasses import replace

import numpy as np

from maxmargin.compute.partitioned.rows import PartitionedRows
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import Certificate
from maxmargin.solvers.control import Control
from maxmargin.solvers.problem import Solution
from maxmargin.solvers.separability import NotSeparableError
from maxmargin.training.absent_classes import with_absent_classes
from maxmargin.training.assembly import assemble, earlier_solutions
from maxmargin.training.checkpoint import Checkpoint
from maxmargin.training.closed_tube import past_a_stall
from maxmargin.training.joint import JointFit, is_joint
from maxmargin.training.recipe import Recipe
from maxmargin.training.reporter import Reporter
from maxmargin.training.routes.choice import Route, route_for
from maxmargin.training.routes.linear import LinearRoute
from maxmargin.training.routes.partitioned import partitioned_route
from maxmargin.training.subproblems import Dataset, Subproblem, subproblems_of

#: Where a fit starts: from nothing, from a model that was trained on the same first rows, or from a
#: checkpoint, which it then keeps up to date.
Start = Model | Checkpoint | None


class Training:
    """One fit. Calibration and searches use its route for related fits on the same rows."""

    def __init__(
        self, data: Dataset, recipe: Recipe, control: Control, route: Route | None = None
    ) -> None:
        self.data, self.recipe = data, recipe
        self._reporter = Reporter(control)
        self.subproblems = subproblems_of(data, recipe)
        if route is None and isinstance(data.X, PartitionedRows):
            route = partitioned_route(data, recipe)
        self.route = route or route_for(data.X, recipe)
        self.control, self._at_once = self.route.share(self.subproblems, control)

    def run(self, start: Start = None) -> Model:
        earlier, checkpoint = (None, start) if isinstance(start, Checkpoint) else (start, None)
        data, recipe, subproblems = self.data, self.recipe, self.subproblems
        control = self._reporter.watching(self.control)
        if is_joint(recipe, subproblems):
            assert isinstance(self.route, LinearRoute)
            return JointFit(data, recipe, self.route).train(control, earlier)
        starts = earlier_solutions(earlier, data, recipe, subproblems)
        workers, at_once = control.workers, min(self._at_once, len(subproblems))
        self._reporter.expect(len(subproblems))
        if at_once > 1:
            control = replace(control, workers=workers.alone())

        def solve(index: int) -> Solution:
            subproblem, own, start = subproblems[index], control, starts[index]
            if checkpoint is not None:
                own = checkpoint.watching(index, subproblem, own)
                start = checkpoint.start(index, subproblem)
            solution = self.solve(subproblem, own, start)
            self._reporter.finish_one()
            return solution

        solutions = workers.map(solve, range(len(subproblems)), at_once)
        model = assemble(data, recipe, subproblems, solutions)
        return model if model.scheme == "one_vs_one" else with_absent_classes(model, subproblems)

    def solve(
        self, subproblem: Subproblem, control: Control, start: Solution | None = None
    ) -> Solution:
        if subproblem.is_one_sided:
            return self._constant(subproblem)
        try:
            solution = self.route.solve(self.recipe, subproblem, control, start)
            if solution.certificate.limit == "stall":
                solution = past_a_stall(self.route, self.recipe, subproblem, control, solution)
            return self.recipe.formulation.chosen(solution, subproblem.y, subproblem.row_weights)
        except NotSeparableError as error:
            witness, subject = subproblem.rows[error.witness], self._subject(subproblem)
            raise NotSeparableError(witness, error.weights, error.margin_bound, subject) from None

    def _constant(self, subproblem: Subproblem) -> Solution:
        """w = 0, and the side that has rows wins."""
        certificate = Certificate("optimal", 0.0, 0.0, 0.0, 0.0, self.control.tol)
        offsets = np.array([subproblem.only_sign])
        solution = Solution(np.zeros(len(subproblem.rows)), offsets, certificate)
        if not self.recipe.kernel.is_linear:
            return solution
        return replace(solution, weights=np.zeros(0), columns=np.zeros(0, np.intp))

    def _subject(self, subproblem: Subproblem) -> str:
        classes = self.data.classes
        if classes is None or subproblem.classes is None or len(classes) == 2:
            return "The classes"
        if subproblem.classes[1] is None:
            return f"Class {classes[subproblem.classes[0]]} and the rest"
        return f"Classes {classes[subproblem.classes[1]]} and {classes[subproblem.classes[0]]}"
