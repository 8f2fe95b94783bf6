"""One point of a grid fitted on one fold, and the scores that it gives to rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.gram import gamma_of
from maxmargin.model.model import Model
from maxmargin.training.assembly import assemble, coefficient_table
from maxmargin.training.batch.solutions import Solutions
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Training


@dataclass(frozen=True, eq=False)
class Fold:
    """One `Split` of a search's data. Folds share X, and so can share its kernel values."""

    number: int
    #: Every row, with weight 0 on those that it does not train on.
    data: Dataset
    trained: Array
    held_out: Array


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit of a search, as its judge sees it."""

    fold: Fold
    training: Training
    #: Enough to turn scores into predictions. A kernel model's support vectors are left out.
    outline: Model
    solutions: Solutions | None
    #: Its share of its batch's time.
    seconds: float

    def model(self) -> Model:
        if self.solutions is None or self.training.recipe.has_weights:
            return self.outline
        training = self.training
        return assemble(training.data, training.recipe, training.subproblems, self.solutions)


class Judge(Protocol):
    """Measures trials, from any thread. It must be picklable to serve on a cluster."""

    def reads_training_rows(self, fold: Fold) -> bool: ...

    def __call__(
        self, trial: Trial, held_out_scores: Array, training_scores: Array | None
    ) -> Mapping[str, float]: ...


def scores_of(trials: Sequence[Trial], rows: Array) -> Array:
    """Scores by trial, row and subproblem, for trials of one fold and one kernel.

    Each kernel value is computed once, and serves every C and all of its class's pairs.
    """
    first = trials[0].training
    data, subproblems, workers = first.data, first.subproblems, first.control.workers
    if first.recipe.has_weights:
        X = data.X[rows]
        return np.array([trial.outline.scores(X, workers.count) for trial in trials])
    gram, gamma = first.engine.gram, gamma_of(first.recipe.kernel)
    if gram is not None and gram.serves(gamma):
        product = partial(gram.product, gamma, columns=rows)
    else:
        route = first.engine.route(first.recipe, workers)
        assert isinstance(route, KernelRoute)
        product = partial(route.exact.product, columns=rows, workers=workers)
    tables = np.array([_coefficients(trial) for trial in trials])
    used, groups = tables.any(axis=(0, 1)), [(True, np.arange(len(subproblems)))]
    if subproblems.class_sizes is not None:
        problems = trials[0].outline.problems_of_each_class()
        groups = [(data.y == code, own) for code, own in enumerate(problems)]
    scores = np.zeros((len(trials), len(subproblems), len(rows)))
    for members, own in groups:
        vectors = np.flatnonzero(used & members)
        lines = tables[:, :, vectors].reshape(len(trials) * len(own), len(vectors))
        scores[:, own] += product(vectors, lines).reshape(len(trials), len(own), len(rows))
    scores += np.array([trial.outline.intercepts for trial in trials])[:, :, None]
    return scores.transpose(0, 2, 1)


def _coefficients(trial: Trial) -> Array:
    training, solutions = trial.training, trial.solutions
    assert solutions is not None
    scaled = solutions.scaled_coefficients(training.recipe)
    return coefficient_table(training.subproblems, scaled, len(training.data.y))
