"""Stochastic descent that goes on from batch to batch, for data that is never whole in memory."""

from copy import copy, deepcopy
from dataclasses import replace

import numpy as np

from maxmargin.compute.design import Design
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified
from maxmargin.solvers.linear.stochastic import Stream
from maxmargin.solvers.problem import Solution
from maxmargin.training.assembly import assemble
from maxmargin.training.batch.solutions import Solutions
from maxmargin.training.recipe import Recipe
from maxmargin.training.subproblems import Dataset, unchecked_subproblems

STREAMED = (
    "partial_fit sees one batch at a time; certify(model, X, y) measures the gap on all rows."
)


class Streams:
    """One `Stream` for each binary problem. `n_rows` is the size of the data that C refers to."""

    def __init__(self, n_rows: int, seed: int, earlier: Model | None) -> None:
        self._n_rows, self._earlier, self._random = n_rows, earlier, np.random.default_rng(seed)
        self._streams: dict[int, Stream] = {}
        self._batches = 0

    def copy(self) -> "Streams":
        twin = copy(self)
        twin._random = deepcopy(self._random)
        twin._streams = {k: stream.copy() for k, stream in self._streams.items()}
        return twin

    def learn(self, data: Dataset, recipe: Recipe, average: bool) -> Model:
        """One pass over this batch, which need not hold every class."""
        design, subproblems = Design(data.X), unchecked_subproblems(data, recipe)
        self._batches += 1
        certificate = replace(uncertified(STREAMED), iterations=self._batches)
        solutions = []
        for k, subproblem in enumerate(subproblems):
            if len(subproblem.rows) == 0:
                raise ValueError("The class weights leave no row of this batch.")
            X = design if len(subproblem.rows) == len(data.y) else design.take(subproblem.rows)
            problem = subproblem.problem(recipe)
            if k not in self._streams:
                self._streams[k] = Stream.starting(problem, X, self._n_rows)
                if (earlier := self._earlier) is not None and earlier.weights is not None:
                    parts = earlier.certificate.parts
                    epochs = (parts[k] if parts else earlier.certificate).iterations
                    steps = max(epochs, 1) * (earlier.n_rows or self._n_rows)
                    self._streams[k].resume(earlier.weights[k], earlier.intercepts[k], steps)
            self._streams[k].visit(problem, X, self._random.permutation(len(subproblem.rows)))
            weights, offsets = self._streams[k].model(average)
            solutions.append(Solution(np.zeros(0), offsets, certificate, weights))
        return assemble(
            data,
            recipe,
            subproblems,
            Solutions.of(subproblems.sizes, solutions),
            fills_absent=False,
        )
