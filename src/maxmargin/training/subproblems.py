"""Labelled rows, and their division into binary or regression tasks."""

from dataclasses import dataclass, replace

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
    #: Sample weights. Rows of weight 0 take no part.
    weights: Array
    classes: Array | None = None
    class_weights: Array | None = None
    #: Rows of one group are held out together.
    groups: Array | None = None

    def row_weights(self) -> Array:
        """Sample weight × class weight."""
        if self.class_weights is None:
            return self.weights
        return np.asarray(self.weights * self.class_weights[self.y])


class SummarisedDataset(Dataset):
    """Partitioned rows whose labels stay on the workers too, as they do for a linear fit.

    `y` and `weights` have an entry for each class of each shard, with its total weight; or for
    each shard's least, middle and largest target. That is enough to list and check the problems.
    """


class OneClassLeftError(ValueError):
    """The weights leave fewer than two classes, as they may in a fold."""


@dataclass(frozen=True, eq=False)
class BinaryTask:
    """One score to learn: from signs, or from regression targets."""

    rows: Array
    y: Array
    #: Sample weight × class weight, all positive.
    weights: Array
    #: The classes on its positive and negative sides; None stands for the rest.
    sides: tuple[int, int | None] | None = None
    #: What was subtracted from the targets, and so belongs to the intercept.
    shift: float = 0.0

    def take(self, chosen: Array) -> "BinaryTask":
        return replace(self, rows=self.rows[chosen], y=self.y[chosen], weights=self.weights[chosen])

    @property
    def is_one_sided(self) -> bool:
        """Whether one of its classes has no weight, so that there is nothing to solve."""
        return self.sides is not None and (len(self.y) == 0 or self.y.min() == self.y.max())

    @property
    def only_sign(self) -> float:
        """For a one-sided task, the side that has rows; 0 if neither has."""
        return float(self.y[0]) if len(self.y) else 0.0

    def problem(self, recipe: Recipe) -> Problem:
        formulation = recipe.formulation
        offset = Offset(recipe.offset_scaling, formulation.totals(self.y, self.weights))
        loss = formulation.terms(self.y, self.weights)
        return Problem(loss, len(self.rows), offset, recipe.penalty)


def binary_tasks(data: Dataset, recipe: Recipe) -> list[BinaryTask]:
    """The tasks, in the order of the model's scores."""
    rows = np.flatnonzero(data.weights > 0)
    if data.classes is None:
        y, shift = data.y[rows], 0.0
        if recipe.formulation.task == "regression" and Offset(recipe.offset_scaling).is_free:
            # Far from 0, the targets would lose their digits in the objective.
            shift = float(np.partition(y, len(y) // 2)[len(y) // 2])
        return [BinaryTask(rows, y - shift, data.weights[rows], shift=shift)]

    # As in scikit-learn, one-vs-rest fits a bag that drew a single class, and one-vs-one refuses.
    drew_one = recipe.scheme != "one_vs_one" and np.ptp(data.y[rows]) == 0
    weights = data.row_weights()
    check_classes(data, weights, recipe, fewest=1 if drew_one else 2)
    return signed_tasks(data, recipe)


def signed_tasks(data: Dataset, recipe: Recipe) -> list[BinaryTask]:
    """A classifier's tasks, whether or not the rows are enough to solve them."""
    assert data.classes is not None
    count, weights = len(data.classes), data.row_weights()
    if count > 2 and recipe.scheme != "one_vs_one":
        # As in LIBLINEAR, a class weight applies only on that class's own side.
        own = (data.y == k for k in range(count))
        every = [(np.where(side, 1.0, -1.0), np.where(side, weights, data.weights)) for side in own]
        tasks = [BinaryTask(np.arange(len(y)), y, w, (k, None)) for k, (y, w) in enumerate(every)]
        return [task if task.weights.all() else task.take(task.weights > 0) for task in tasks]

    if count == 2:
        rows = np.flatnonzero(weights > 0)
        tasks = [BinaryTask(rows, 2.0 * data.y[rows] - 1, weights[rows], (1, 0))]
    else:
        members = [np.flatnonzero((data.y == k) & (weights > 0)) for k in range(count)]
        tasks = []
        for first, second in class_pairs(count):
            rows = np.concatenate([members[first], members[second]])
            signs = np.where(data.y[rows] == second, 1.0, -1.0)
            tasks.append(BinaryTask(rows, signs, weights[rows], (second, first)))
    if isinstance(recipe.formulation, NuMargin):
        _check_nu(recipe.formulation.nu, data)
    return tasks


def check_classes(data: Dataset, weights: Array, recipe: Recipe, fewest: int = 2) -> None:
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
    if np.count_nonzero(np.bincount(data.y, weights)) < fewest:
        raise OneClassLeftError(
            "Training needs two classes, but the sample and class weights leave at most one class."
        )


def _check_nu(nu: float, data: Dataset) -> None:
    """Class weights can make ν feasible, but never infeasible; see `NuMargin.totals`."""
    weighted, plain = np.bincount(data.y, data.row_weights()), np.bincount(data.y, data.weights)
    ranges = [
        (totals[weighted > 0].min(), totals[weighted > 0].max()) for totals in (plain, weighted)
    ]
    smallest, largest = max(ranges, key=lambda pair: pair[0] / pair[1])
    feasible = 2 * smallest / (smallest + largest)
    if nu > feasible * (1 + 1e-12):
        # Rounded down, so that the advice can be followed as it stands.
        unit = 10 ** (np.floor(np.log10(feasible)) - 3)
        raise ValueError(
            f"The specified nu is infeasible: with classes of weight {smallest:g} and {largest:g}, "
            f"nu can be at most {np.floor(feasible / unit + 1e-9) * unit:.4g}, but it is {nu:g}."
        )
