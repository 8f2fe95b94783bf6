"""Fits every point of a grid on every fold: cuts the work into sweeps, and runs them."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import joblib
import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.compute.threads import team
from maxmargin.selection.fits import Tick
from maxmargin.selection.inner_products import InnerProducts
from maxmargin.selection.memory import MemoryPlan, plan_memory
from maxmargin.selection.sweep import Outcome, Sweep
from maxmargin.selection.trial import Fold, Judge
from maxmargin.training.formulations import Formulation
from maxmargin.training.recipe import Limits, Recipe

# This many folds repay the cost of a matrix. More, as in leave-one-out, would only take memory.
MOST_FOLDS = 16
# Under a time limit, this many values of C are tried with every γ, from the middle outward, before
# the next and slower ones. That costs some warm starts, and finishes the likely points first.
TIMED_RUN = 3

#: Is told the share of the search that is done, one call at a time.
Watcher = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Findings:
    """Arrays by formulation, kernel and fold. A fit that was not reached in time has NaN."""

    measures: dict[str, Array]
    finished: Array
    #: Whether `max_iter` or a stall ended the fit.
    stopped_short: Array


@dataclass(frozen=True, eq=False)
class Search:
    """Every formulation with every kernel on every fold, and the judge that measures each fit."""

    folds: Sequence[Fold]
    #: By kernel and fold. A kernel's recipes differ where γ is learned from each fold's rows.
    recipes: Sequence[Sequence[Recipe]]
    #: In order of increasing C.
    formulations: Sequence[Formulation]
    judge: Judge
    #: `max_time` and `cache_size` are for the whole search.
    limits: Limits

    def run(self, n_jobs: int | None, watcher: Watcher | None = None) -> Findings:
        shape = len(self.formulations), len(self.recipes), len(self.folds)
        tick, end = _ticker(watcher, math.prod(shape)), time.time() + self.limits.max_time
        with team(n_jobs) as workers:
            threads = workers.count
        kernels = [recipes[0].kernel for recipes in self.recipes]
        plan = plan_memory(self.folds, kernels, int(self.limits.cache_size * 2**20), threads)
        sweeps = list(self._sweeps(plan))
        if _has_cluster():
            outcomes = list(_run_on_cluster(sweeps, self.limits, end, n_jobs, tick))
        else:
            outcomes = _run_here(sweeps, self.limits, end, plan, threads, tick)

        findings = Findings({}, np.zeros(shape, bool), np.zeros(shape, bool))
        for outcome in outcomes:
            findings.finished[outcome.place] = True
            findings.stopped_short[outcome.place] = outcome.limit is not None
            for name, value in outcome.measures.items():
                if name not in findings.measures:
                    findings.measures[name] = np.full(shape, np.nan)
                findings.measures[name][outcome.place] = value
        return findings

    def _sweeps(self, plan: MemoryPlan) -> Iterator[Sweep]:
        kernels, run = list(range(len(self.recipes))), len(self.formulations)
        if self.limits.max_time == math.inf:
            kernels.reverse()  # A large γ takes longest, so it should not come last.
        else:
            kernels.sort(key=lambda k: abs(2 * k + 1 - len(self.recipes)))
            run = TIMED_RUN
        shares = plan.holds_matrices or self.recipes[0][0].kernel.is_linear
        for Cs, kernel in product(spans(len(self.formulations), run), kernels):
            for folds in self._alike(kernel):
                recipe, formulations = self.recipes[kernel][folds[0].number], self.formulations[Cs]
                for batch in spans(len(folds), MOST_FOLDS if shares else 1):
                    yield Sweep((Cs.start, kernel), folds[batch], recipe, formulations, self.judge)

    def _alike(self, kernel: int) -> Iterable[list[Fold]]:
        """Folds can share kernel values only where their columns and their γ are the same."""
        alike = defaultdict(list)
        for fold, recipe in zip(self.folds, self.recipes[kernel], strict=True):
            alike[id(fold.data.X), recipe.kernel.gamma].append(fold)
        return alike.values()


def _run_here(
    sweeps: list[Sweep], limits: Limits, end: float, plan: MemoryPlan, threads: int, tick: Tick
) -> list[Outcome]:
    """`end` is on the wall clock, which the machines of a cluster share."""
    with team(plan.lanes if plan.lanes > 1 else threads) as workers:
        control = replace(limits, max_time=end - time.time()).control(workers)
        control = replace(control, cache_bytes=plan.solver_bytes)
        products = {}
        for sweep in sweeps if plan.keeps_products else ():
            if id(X := sweep.folds[0].data.X) not in products:
                products[id(X)] = InnerProducts(sweep.recipe.kernel, X, workers)
        # With several classes, a sweep has subproblems enough to fill the threads by itself.
        classes = sweeps[0].folds[0].data.classes
        across = plan.lanes > 1 and len(sweeps) > 1 and (classes is None or len(classes) == 2)
        if across:
            control = replace(control, workers=workers.alone())

        def run(sweep: Sweep) -> list[Outcome]:
            return sweep.run(control, plan, tick, products.get(id(sweep.folds[0].data.X)))

        results = workers.map(run, sweeps, None if across else 1)
    return [outcome for result in results for outcome in result]


def _has_cluster() -> bool:
    """Whether the user chose a backend other than joblib's local ones, which our threads beat."""
    backend, _ = joblib.parallel.get_active_backend()
    return not isinstance(backend, _LOCAL_BACKENDS)


_LOCAL_BACKENDS = tuple(
    joblib.parallel.BACKENDS[name]
    for name in ("loky", "multiprocessing", "sequential", "threading")
    if name in joblib.parallel.BACKENDS
)


def _run_on_cluster(
    sweeps: list[Sweep], limits: Limits, end: float, n_jobs: int | None, tick: Tick
) -> Iterator[Outcome]:
    backend, _ = joblib.parallel.get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs=-1, batch_size=1, return_as=return_as)
    for batch in parallel(joblib.delayed(_run_remotely)(s, limits, end, n_jobs) for s in sweeps):
        tick(len(batch))
        yield from batch


def _run_remotely(sweep: Sweep, limits: Limits, end: float, n_jobs: int | None) -> list[Outcome]:
    with team(n_jobs) as workers:
        threads = workers.count
    plan = plan_memory(sweep.folds, [sweep.recipe.kernel], int(limits.cache_size * 2**20), threads)
    return _run_here([sweep], limits, end, plan, threads, lambda share: None)


def _ticker(watcher: Watcher | None, fits: int) -> Tick:
    lock, done = threading.Lock(), 0.0

    def tick(share: float) -> None:
        nonlocal done
        if watcher:
            with lock:
                done += share
                watcher(min(done / fits, 1.0))

    return tick
