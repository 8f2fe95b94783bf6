"""Labelled rows, and their division into binary or regression subproblems."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.model.support import class_pairs
from maxmargin.solvers.problem import Offset, Problem
from maxmargin.training.formulations import NuMargin
from maxmargin.training.recipe import Recipe

# One-vs-one then has half a million problems. Past that, the labels are rarely meant as classes.
MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked training rows, with a label and a weight for each."""

    X: Matrix
    #: Positions in `classes`, regression targets, or ones.
    y: Array
    #: Rows of weight 0 take no part.
    sample_weights: Array
    classes: Array | None = None
    class_weights: Array | None = None
    #: Rows of one group are held out together.
    groups: Array | None = None

    def row_weights(self) -> Array:
        """Sample weight × class weight."""
        if self.class_weights is None:
            return self.sample_weights
        return np.asarray(self.sample_weights * self.class_weights[self.y])


class SummarisedDataset(Dataset):
    """Partitioned rows whose labels stay on the workers too, as they do for a linear fit.

    `y` and `sample_weights` have an entry for each class of each shard, with its total weight; or
    for each shard's least, middle and largest target. That is enough to list the subproblems.
    """


class OneClassLeftError(ValueError):
    """The weights leave fewer than two classes, as they may in a fold."""


@dataclass(frozen=True, eq=False)
class Subproblem:
    """One score to learn: from signs, or from regression targets."""

    rows: Array
    y: Array
    #: Sample weight × class weight, all positive.
    row_weights: Array
    #: The classes on its positive and negative sides; None stands for the rest.
    classes: tuple[int, int | None] | None = None
    #: What was subtracted from the targets, and so belongs to the intercept.
    shift: float = 0.0

    def take(self, chosen: Array) -> "Subproblem":
        rows, y, row_weights = self.rows[chosen], self.y[chosen], self.row_weights[chosen]
        return replace(self, rows=rows, y=y, row_weights=row_weights)

    @cached_property
    def is_one_sided(self) -> bool:
        """Whether one of its classes has no weight, so that there is nothing to solve."""
        return self.classes is not None and (len(self.y) == 0 or self.y.min() == self.y.max())

    @property
    def only_sign(self) -> float:
        """For a one-sided subproblem, the side that has rows; 0 if neither has."""
        return float(self.y[0]) if len(self.y) else 0.0

    def problem(self, recipe: Recipe) -> Problem:
        formulation = recipe.formulation
        offset = Offset(recipe.offset_scaling, formulation.totals(self.y, self.row_weights))
        loss = formulation.terms(self.y, self.row_weights)
        return Problem(loss, len(self.rows), offset, recipe.penalty)


def subproblems_of(data: Dataset, recipe: Recipe) -> list[Subproblem]:
    """The subproblems, in the order of the model's scores."""
    rows = np.flatnonzero(data.sample_weights > 0)
    if data.classes is None:
        y, shift = data.y[rows], 0.0
        if recipe.formulation.task == "regression" and Offset(recipe.offset_scaling).is_free:
            # Far from 0, the targets would lose their digits in the objective.
            shift = float(np.partition(y, len(y) // 2)[len(y) // 2])
        return [Subproblem(rows, y - shift, data.sample_weights[rows], shift=shift)]

    # As in scikit-learn, one-vs-rest fits a bag that drew a single class, and one-vs-one refuses.
    drew_one = recipe.scheme != "one_vs_one" and np.ptp(data.y[rows]) == 0
    row_weights = data.row_weights()
    check_classes(data, row_weights, recipe, fewest=1 if drew_one else 2)
    return signed_subproblems(data, recipe)


def signed_subproblems(data: Dataset, recipe: Recipe) -> list[Subproblem]:
    """A classifier's subproblems, whether or not the rows are enough to solve them."""
    assert data.classes is not None
    count, row_weights = len(data.classes), data.row_weights()
    if count > 2 and recipe.scheme != "one_vs_one":
        # As in LIBLINEAR, a class weight applies only on that class's own side.
        subproblems = []
        for k in range(count):
            own = np.where(data.y == k, row_weights, data.sample_weights)
            every = Subproblem(np.arange(len(own)), 2.0 * (data.y == k) - 1, own, (k, None))
            subproblems.append(every if own.all() else every.take(own > 0))
        return subproblems
    if count == 2:
        rows = np.flatnonzero(row_weights > 0)
        subproblems = [Subproblem(rows, 2.0 * data.y[rows] - 1, row_weights[rows], (1, 0))]
    else:
        members = [np.flatnonzero((data.y == k) & (row_weights > 0)) for k in range(count)]
        subproblems = []
        for first, second in class_pairs(count):
            rows = np.concatenate([members[first], members[second]])
            signs = np.where(data.y[rows] == second, 1.0, -1.0)
            subproblems.append(Subproblem(rows, signs, row_weights[rows], (second, first)))
    if isinstance(recipe.formulation, NuMargin):
        _check_nu(recipe.formulation.nu, data)
    return subproblems


def check_classes(data: Dataset, row_weights: Array, recipe: Recipe, fewest: int = 2) -> None:
    """`fewest` classes must have weight."""
    assert data.classes is not None
    count, n = len(data.classes), len(data.y)
    if count > MOST_CLASSES and (recipe.scheme == "one_vs_one" or 2 * count > n):
        raise ValueError(
            f"y has {count} different labels in {n} rows, and the limit is {MOST_CLASSES} classes. "
            "If y is a quantity, use regression (SVR or LinearSVR)."
        )
    if count < 2:
        raise ValueError(
            "The number of classes has to be greater than one; got 1 class "
            f"(every label is {data.classes[0]}). To describe a single class, use OneClassSVM."
        )
    if np.count_nonzero(np.bincount(data.y, row_weights)) < fewest:
        raise OneClassLeftError(
            "Training needs two classes, but the sample and class weights leave at most one class."
        )


def _check_nu(nu: float, data: Dataset) -> None:
    """Class weights can make ν feasible, but never infeasible; see `NuMargin.totals`."""
    weighted, plain = (np.bincount(data.y, w) for w in (data.row_weights(), data.sample_weights))
    ranges = [(sums[weighted > 0].min(), sums[weighted > 0].max()) for sums in (plain, weighted)]
    smallest, largest = max(ranges, key=lambda pair: pair[0] / pair[1])
    feasible = 2 * smallest / (smallest + largest)
    if nu > feasible * (1 + 1e-12):
        # Rounded down, so that the advice can be followed as it stands.
        unit = 10 ** (np.floor(np.log10(feasible)) - 3)
        raise ValueError(
            f"The specified nu is infeasible: with classes of weight {smallest:g} and {largest:g}, "
            f"nu can be at most {np.floor(feasible / unit + 1e-9) * unit:.4g}, but it is {nu:g}."
        )
