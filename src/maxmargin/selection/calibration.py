"""Probabilities for a trained classifier: Platt's sigmoids, fitted to scores of held-out rows.

The sigmoids see the sample weights but not the class weights, so they estimate true frequencies.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.model.calibration import CERTAIN, Calibration
from maxmargin.model.model import Model
from maxmargin.selection.folds import Split
from maxmargin.selection.sigmoid import fit_sigmoids
from maxmargin.training.formulations import NoMarginError
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Training

# A fold needs no certificate, only scores that are good to a small part of the margin. Each route
# gets there soonest by its own measure: the kernel's by the violation, the linear one by the gap.
FOLD_TOL, KERNEL_VIOLATION, LINEAR_VIOLATION = 0.1, 0.02, 0.5


def calibrated(training: Training, model: Model, splits: Iterable[Split]) -> Model:
    """`model`, which `training` has just produced, with a calibration."""
    data, subproblems = training.data, training.subproblems
    sides = [subproblem.classes for subproblem in subproblems if subproblem.classes is not None]
    problems_of = model.problems_of_each_class()

    def scored(by: Model, rows: Array) -> tuple[Array, Array]:
        """Each row's scores in the problems of its own class."""
        own, threads = problems_of[data.y[rows]], training.control.workers.count
        batches = by.scored_batches(data.X, threads, rows)
        return rows, np.concatenate([np.take_along_axis(s, own[at], axis=1) for at, s in batches])

    folds = [scored(*fold) for fold in _fold_models(training, model, splits)]
    # A class that could not be held out, such as a single row, has only the model's own scores.
    unscored = data.sample_weights > 0
    for rows, _ in folds:
        unscored &= np.bincount(data.y[rows], minlength=len(problems_of))[data.y] == 0
    if unscored.any():
        folds.append(scored(model, np.flatnonzero(unscored)))
    rows, scores = map(np.concatenate, zip(*folds, strict=True))

    # Each class's scored rows stand for all of it. Weights count as repeated rows, unless they
    # are too small to be counts.
    sample_weights = _restored(data, np.unique(rows))[rows] / np.bincount(rows)[rows]
    sample_weights /= min(1.0, data.sample_weights[data.sample_weights > 0].mean())
    problems = problems_of[data.y[rows]]
    solved = np.array([not each.is_one_sided for each in subproblems])
    positive = np.array([side[0] for side in sides])[problems] == data.y[rows, None]
    numbers = (solved.cumsum() - 1)[problems]
    entries = np.broadcast_arrays(numbers, scores, positive, sample_weights[:, None])
    # Where one side has no weight, the other is certain, whatever the score.
    offsets = CERTAIN * np.array([each.only_sign for each in subproblems])
    slopes = np.zeros(len(offsets))
    if solved.any():
        slopes[solved], offsets[solved] = fit_sigmoids(*(e[solved[problems]] for e in entries))
    return replace(model, calibration=Calibration(slopes, offsets))


def _fold_models(
    training: Training, model: Model, splits: Iterable[Split]
) -> Iterator[tuple[Model, Array]]:
    """Models that share the training's route, each with the rows that it has not seen."""
    data, recipe = training.data, training.recipe
    # An exact solver forgets where it started. Any other would remember the held-out rows; and a
    # perceptron's scores would grow with the weights.
    exact = recipe.is_exact
    violation = KERNEL_VIOLATION if model.weights is None else LINEAR_VIOLATION
    loose = replace(training.control, tol=FOLD_TOL, violation_tol=violation)
    control, start = (loose, model) if exact else (training.control, None)
    for kept, held_out in _usable(splits, data):
        own = replace(data, sample_weights=_restored(data, kept) if exact else _only(data, kept))
        fold = Training(own, recipe, control, training.route)
        with suppress(NoMarginError):
            yield fold.run(start), held_out


def _usable(splits: Iterable[Split], data: Dataset) -> list[Split]:
    """The splits that have rows to score, and every class left to train on."""
    weighted = [[rows[data.sample_weights[rows] > 0] for rows in split] for split in splits]
    wanted = [(kept, held_out) for kept, held_out in weighted if len(held_out)]
    classes = np.count_nonzero(np.bincount(data.y, data.sample_weights))
    usable = [split for split in wanted if len(np.unique(data.y[split[0]])) == classes]
    if wanted and not usable:
        raise ValueError(
            "Probabilities need held-out rows, but every fold leaves a class with none to train "
            "on. Shuffle the splitter, or give each class rows in two groups or more."
        )
    return usable


def _only(data: Dataset, rows: Array) -> Array:
    """The weights of these rows, and 0 for the others."""
    return np.asarray(data.sample_weights * np.bincount(rows, minlength=len(data.y)))


def _restored(data: Dataset, rows: Array) -> Array:
    """Weights for these rows alone, raised so that each class keeps its total.

    A fold then balances loss against penalty, and class against class, as the whole data does.
    So its scores have the model's scale, its solution is near the model's, and ν stays feasible.
    """
    sample_weights = _only(data, rows)
    whole, kept = np.bincount(data.y, data.sample_weights), np.bincount(data.y, sample_weights)
    return np.asarray(sample_weights * (whole / np.where(kept > 0, kept, 1))[data.y])
