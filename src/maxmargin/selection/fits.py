"""Fits some folds along C, a few values at a time, each from where the last left off."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from maxmargin.model.model import Model
from maxmargin.selection.chain import Chain, with_formulation
from maxmargin.selection.held_kernels import held_kernel
from maxmargin.selection.memory import MemoryPlan
from maxmargin.selection.trial import Fold, Trial
from maxmargin.solvers.control import Control
from maxmargin.solvers.problem import Solution
from maxmargin.training.assembly import bare_model
from maxmargin.training.formulations import Formulation
from maxmargin.training.routes.class_blocks import ClassBlocks, row_groups
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.train import Training

#: Is told of each further share of one fit that is done.
Tick = Callable[[float], None]
#: One fit's solutions, and the seconds that each took, by subproblem.
_Solved = dict[int, tuple[Solution, float]]


@dataclass(eq=False)
class _Fits:
    folds: Sequence[Fold]
    trainings: list[Training]
    plan: MemoryPlan
    tick: Tick

    def __post_init__(self) -> None:
        self.control = self.trainings[0].control

    def side_by_side(self, work: Callable[[int, Control], None], jobs: int) -> None:
        control, at_once = self.control, min(self.plan.lanes, jobs)
        if at_once > 1:
            control = replace(control, workers=control.workers.alone())
        self.control.workers.map(lambda job: work(job, control), range(jobs), at_once)


class LinearFits(_Fits):
    """Each fold is an ordinary fit, which starts from its model at the last C."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._last: list[Model | None] = [None] * len(self.folds)

    def solve(self, formulations: Sequence[Formulation]) -> list[list[Trial]]:
        """For each fold, the trials that finished in time."""
        trials: list[list[Trial]] = [[] for _ in self.folds]

        def work(k: int, control: Control) -> None:
            for formulation in formulations:
                started = time.perf_counter()
                training = with_formulation(self.trainings[k], formulation)
                training.control = control
                model = self._last[k] = training.run(self._last[k])
                if model.certificate.limit == "time":
                    return
                seconds = time.perf_counter() - started
                trials[k].append(Trial(self.folds[k], training, model, [], seconds))
                self.tick(1)

        self.side_by_side(work, len(self.folds))
        return trials


class KernelFits(_Fits):
    """Each subproblem is a `Chain` over C, on a matrix that its folds share where it fits."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._chains = [[Chain(fit, each) for each in fit.subproblems] for fit in self.trainings]
        self._blocks, route = None, self.trainings[0].route
        assert isinstance(route, KernelRoute)
        self._has_float32 = route.single.dtype != route.exact.dtype
        if self.plan.holds_matrices:
            groups, workers = row_groups(self.folds[0].data), self.control.workers
            self._blocks = ClassBlocks(route.exact, groups, self.plan.keeps_own, workers)

    def solve(self, formulations: Sequence[Formulation]) -> list[list[Trial]]:
        """For each fold, the trials that finished in time."""
        n_subproblems, every_fold = len(self._chains[0]), range(len(self.folds))
        # Folds that share a matrix stay on one thread, where the matrix is.
        teams = [[*every_fold]] if self._blocks else [[k] for k in every_fold]
        jobs = [(index, team) for index in range(n_subproblems) for team in teams]
        solved: list[list[_Solved]] = [[{} for _ in formulations] for _ in every_fold]

        def work(job: int, control: Control) -> None:
            index, team = jobs[job]
            chains, route = [self._chains[k][index] for k in team], self.trainings[0].route
            if time.monotonic() > control.deadline:
                return
            if self._blocks and not all(chain.is_settled for chain in chains):
                own, workers = chains[0].subproblem, control.workers
                route = KernelRoute(held_kernel(self._blocks, own, self._has_float32, workers))
            for step, formulation in enumerate(formulations):
                for k, chain in zip(team, chains, strict=True):
                    solution, seconds = chain.solve(formulation, route, control)
                    if solution.certificate.limit == "time":
                        return
                    solved[k][step][index] = solution, seconds
                self.tick(len(team) / n_subproblems)

        self.side_by_side(work, len(jobs))

        def trials(k: int) -> list[Trial]:
            steps = zip(formulations, solved[k], strict=True)
            return [self._trial(k, *step) for step in steps if len(step[1]) == n_subproblems]

        return list(map(trials, every_fold))

    def _trial(self, k: int, formulation: Formulation, solved: _Solved) -> Trial:
        solutions = [solved[index][0] for index in sorted(solved)]
        training = with_formulation(self.trainings[k], formulation)
        bare = bare_model(training.data, training.recipe, training.subproblems, solutions)
        return Trial(self.folds[k], training, bare, solutions, sum(s for _, s in solved.values()))
