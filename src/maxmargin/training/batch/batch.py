"""What the engine is asked to solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxmargin.compute.arrays import EPSILON, Array, dense
from maxmargin.compute.kernels.gram import gamma_of, varies_with_gamma
from maxmargin.compute.ragged import sums
from maxmargin.solvers.batch.problems import Problems
from maxmargin.solvers.losses import Hinges
from maxmargin.training.batch.solutions import Solutions
from maxmargin.training.recipe import Recipe
from maxmargin.training.subproblems import Subproblems


@dataclass(frozen=True, eq=False)
class Batch:
    """The subproblems of one fit or of many, which differ only in their rows, targets and weights,
    and in what is set here."""

    recipe: Recipe
    subproblems: Subproblems
    #: In increasing order, in place of the recipe's C. Each solve starts from the one before.
    Cs: Sequence[float] = ()
    #: One for each fit, in place of the recipe's γ.
    gammas: Array | None = None
    #: For each fit, which of the engine's subsets of columns it sees.
    layers: Array | None = None
    start: Solutions | None = None
    #: Whether a subproblem that `max_time` leaves unsolved needs no model at all.
    drops_late: bool = False

    @property
    def rungs(self) -> int:
        return len(self.Cs) or 1

    def recipe_at(self, rung: int, index: int = 0) -> Recipe:
        """That of one subproblem, at one C."""
        recipe = self.recipe.with_C(self.Cs[rung]) if self.Cs else self.recipe
        if self.gammas is None:
            return recipe
        gamma = float(self.gammas[index // self.subproblems.per_fit])
        return replace(recipe, kernel=replace(recipe.kernel, gamma=gamma))

    def readings(self, chosen: Array) -> tuple[Array, Array]:
        """The γ and the layer at which each of these subproblems reads a `Gram`."""
        fits, kernel = chosen // self.subproblems.per_fit, self.recipe.kernel
        layers = np.zeros(len(fits), np.intp) if self.layers is None else self.layers[fits]
        if self.gammas is None or not varies_with_gamma(kernel):
            return np.full(len(fits), gamma_of(kernel)), layers
        return self.gammas[fits], layers

    def problems(self, chosen: Array, has_weights: bool) -> tuple[Problems, Array | slice]:
        """Some of its subproblems as a compiled method takes them, and their entries."""
        (own, entries), start, points = self.subproblems.take(chosen), self.start, np.zeros((0, 0))
        if has_weights and start is not None and start.weights is not None:
            points = np.column_stack([dense(start.weights[chosen]), start.offsets[chosen, 0]])
        recipe = self.recipe.with_C(1.0) if self.Cs else self.recipe
        loss = recipe.formulation.terms(own.y, own.row_weights)
        assert isinstance(loss, Hinges)
        terms = np.array([loss.targets, loss.low, loss.high, loss.softness])
        totals = np.empty((len(own), recipe.formulation.offsets))
        add = partial(sums, starts=own.starts)
        for group, total in enumerate(recipe.formulation.totals(own.y, own.row_weights, add)):
            totals[:, group] = total
        return Problems(
            own.starts,
            own.rows,
            terms.reshape(len(terms), -1, len(own.rows)),
            totals,
            float(recipe.offset_scaling),
            EPSILON * np.abs(own.shifts),
            np.array(self.Cs or [1.0], np.float64),
            np.zeros(len(own.rows)) if start is None else start.coefficients[entries],
            np.ascontiguousarray(points),
        ), entries
