"""One point of a grid fitted on one fold, and the scores that it gives to rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.threads import Workers
from maxmargin.model.model import Model
from maxmargin.solvers.problem import Solution
from maxmargin.training.assembly import assemble, scales_of
from maxmargin.training.routes.class_blocks import groups_of, row_groups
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
    #: For a kernel model, one for each subproblem.
    solutions: list[Solution]
    seconds: float

    def model(self) -> Model:
        if not self.solutions:
            return self.outline
        training = self.training
        return assemble(training.data, training.recipe, training.subproblems, self.solutions)


class Judge(Protocol):
    """Measures trials, from any thread. It must be picklable to serve on a cluster."""

    def reads_training_rows(self, fold: Fold) -> bool: ...

    def __call__(
        self, trial: Trial, held_out_scores: Array, training_scores: Array | None
    ) -> Mapping[str, float]: ...


def scores_of(trials: Sequence[Trial], rows: Array, workers: Workers) -> Array:
    """Scores by trial, row and subproblem, for trials of one fold and one kernel.

    Each kernel value is computed once, and serves every C and all of its class's pairs.
    """
    first, route = trials[0].training, trials[0].training.route
    if not isinstance(route, KernelRoute):
        X = first.data.X[rows]
        return np.array([trial.outline.scores(X, workers.count) for trial in trials])
    scores = np.zeros((len(trials), len(first.subproblems), len(rows)))
    scales = np.array([scales_of(first.recipe, first.subproblems, t.solutions) for t in trials])
    places = np.zeros(len(first.data.y), np.intp)
    groups = row_groups(first.data)
    subproblems_of_class: list[list[int]] = [[] for _ in groups]
    for index, subproblem in enumerate(first.subproblems):
        for code in groups_of(subproblem):
            subproblems_of_class[code].append(index)
    for code, (members, indices) in enumerate(zip(groups, subproblems_of_class, strict=True)):
        places[members] = np.arange(len(members))
        coefficients = np.zeros((len(trials), len(indices), len(members)))
        for line, index in enumerate(indices):
            subproblem = first.subproblems[index]
            own = first.data.y[subproblem.rows] == code if subproblem.classes else slice(None)
            values = [trial.solutions[index].coefficients[own] for trial in trials]
            coefficients[:, line, places[subproblem.rows[own]]] = scales[:, index, None] * values
        used = np.flatnonzero(coefficients.any(axis=(0, 1)))
        lines = coefficients[:, :, used].reshape(len(trials) * len(indices), len(used))
        product = route.exact.product(members[used], lines, rows, workers)
        scores[:, indices] += product.reshape(len(trials), len(indices), len(rows))
    scores += np.array([trial.outline.intercepts for trial in trials])[:, :, None]
    return scores.transpose(0, 2, 1)
