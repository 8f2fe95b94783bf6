"""The unit of a search's work: one kernel, some folds, and a run of Cs. It can be pickled."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from maxmargin.compute.arrays import spans
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.threads import Workers
from maxmargin.selection.fits import KernelFits, LinearFits, Tick
from maxmargin.selection.inner_products import InnerProducts
from maxmargin.selection.memory import MemoryPlan
from maxmargin.selection.trial import Fold, Judge, Trial, scores_of
from maxmargin.solvers.certificate import Limit
from maxmargin.solvers.control import Control
from maxmargin.training.formulations import Formulation
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.choice import Route
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.routes.linear import LinearRoute
from maxmargin.training.subproblems import Subproblem
from maxmargin.training.train import Training

# Values of C are solved and then judged in stages, of at most this many multipliers and scores.
STAGE_NUMBERS = 1 << 22


@dataclass(frozen=True)
class Outcome:
    """What is kept of a trial once it is judged."""

    #: Positions among the search's formulations, kernels and folds.
    place: tuple[int, int, int]
    measures: Mapping[str, float]
    limit: Limit | None


@dataclass(frozen=True, eq=False)
class Sweep:
    """The fits that can share kernel values and starting points."""

    #: The positions of its first formulation and of its kernel among the search's.
    corner: tuple[int, int]
    #: They have the same X.
    folds: Sequence[Fold]
    recipe: Recipe
    #: In order of increasing C.
    formulations: Sequence[Formulation]
    judge: Judge

    def run(
        self, control: Control, plan: MemoryPlan, tick: Tick, products: InnerProducts | None
    ) -> list[Outcome]:
        """Fits that the deadline cut short are left out."""
        if time.monotonic() > control.deadline:
            return []
        X, kernel = self.folds[0].data.X, self.recipe.kernel
        route: Route
        if kernel.is_linear:
            route = LinearRoute(X, self.recipe)
        else:
            route = _Route(products.matrix(kernel) if products else kernel_matrix(kernel, X))
        trainings = [Training(fold.data, self.recipe, control, route) for fold in self.folds]
        kind = KernelFits if isinstance(route, KernelRoute) else LinearFits
        fits = kind(self.folds, trainings, plan, tick)
        outcomes: list[Outcome] = []
        for stage in self._stages(trainings[0].subproblems):
            for trials in fits.solve(self.formulations[stage]):
                outcomes += self._judged(trials, stage.start, control.workers)
            if time.monotonic() > control.deadline:
                break
        return outcomes

    def _stages(self, subproblems: list[Subproblem]) -> list[slice]:
        fold = self.folds[0]
        scored = len(fold.held_out) + len(fold.trained) * self.judge.reads_training_rows(fold)
        multipliers = len(self.folds) * sum(len(each.rows) for each in subproblems)
        numbers = multipliers + len(subproblems) * scored
        return spans(len(self.formulations), max(1, STAGE_NUMBERS // numbers))

    def _judged(self, trials: list[Trial], first: int, workers: Workers) -> Iterator[Outcome]:
        if not trials:
            return
        fold, started = trials[0].fold, time.perf_counter()
        held_out, trained = scores_of(trials, fold.held_out, workers), None
        if self.judge.reads_training_rows(fold):
            trained = scores_of(trials, fold.trained, workers)
        shared_seconds = (time.perf_counter() - started) / len(trials)
        for k, trial in enumerate(trials):
            started = time.perf_counter()
            measures = dict(self.judge(trial, held_out[k], None if trained is None else trained[k]))
            measures["fit_time"] = trial.seconds
            measures["score_time"] = shared_seconds + time.perf_counter() - started
            place = self.corner[0] + first + k, self.corner[1], fold.number
            yield Outcome(place, measures, trial.outline.certificate.limit)


class _Route(KernelRoute):
    def share(self, subproblems: list[Subproblem], control: Control) -> tuple[Control, int]:
        """A search shares among all its folds, so what one fit would share is waste."""
        return control, 1
