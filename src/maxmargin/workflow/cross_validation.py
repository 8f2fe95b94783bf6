"""Cross-validation of preprocessing and an estimator together, both learned afresh in each fold."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.data.training_data import TrainingData
from maxmargin.estimators.core.access import pose
from maxmargin.messages import Notes
from maxmargin.selection.folds import Split, out_of_fold, shuffled_splits
from maxmargin.training.subproblems import subproblems_of
from maxmargin.workflow.fitting import Bars, Prepared, cloned_for, features, fit
from maxmargin.workflow.metrics import Predictions, pooled, predictions_of


def folds(data: TrainingData, count: int, seed: int) -> Iterator[Split]:
    labels = data.y if data.task == "classification" else None
    return shuffled_splits(len(data), count, seed, labels)


def check_folds(estimator: Any, data: TrainingData, count: int, seed: int) -> None:
    """Refuse, without fitting, labels and weights that would leave a fold nothing to solve."""
    if count > len(data):
        raise ValueError(f"`cv={count}` needs as many rows, but {data.name} has {len(data)}")
    labels_only = replace(data, raw=np.ones((len(data), 1)))

    def check(rows: TrainingData) -> None:
        with warnings.catch_warnings(action="ignore"):  # the fits will give them
            posed = pose(cloned_for(estimator, rows.y), rows.raw, rows.y, rows.sample_weights)
            subproblems_of(posed.data, posed.recipe)

    check(labels_only)
    for number, (trained, _) in enumerate(folds(data, count, seed), 1):
        try:
            check(labels_only.rows(trained))
        except ValueError as error:
            raise ValueError(f"`cv` cannot train fold {number} of {count}: {error}") from None


def cross_validate(
    estimator: Any, data: TrainingData, count: int, seed: int, notes: Notes, bars: Bars
) -> Predictions:
    """Each row's prediction by a model, preprocessing included, that never saw it."""
    titles = (f"Fold {number + 1} of {count}" for number in range(count))

    def predict(trained: Array, held_out: Array) -> Predictions:
        title = next(titles)
        try:
            rows = Prepared.of(data.rows(trained))
            with bars.fit(title) as observer:
                model = fit(estimator, rows, observer)
        except ValueError as error:
            raise ValueError(f"{title.lower()}: {error}") from None
        if model.certificate.limit:
            notes.warn(f"{title.lower()}: {model.certificate}")
        return predictions_of(model, features(model, data.rows(held_out)), estimator.n_jobs)

    return out_of_fold(folds(data, count, seed), predict, pooled)
