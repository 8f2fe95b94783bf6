"""Preprocessing and an estimator fitted together: on all the rows, or fold by fold."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from maxmargin.cli.console import say
from maxmargin.cli.progress import progress_bar
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.data.training_data import TrainingData
from maxmargin.estimators.core.access import model_of
from maxmargin.model.model import Model
from maxmargin.model.preprocessing.steps import Preprocessing
from maxmargin.training.checkpoint import Checkpoint, offered
from maxmargin.training.subproblems import binary_tasks
from maxmargin.workflow.metrics import Predictions, pooled, predictions_of


@dataclass(frozen=True, eq=False)
class Prepared:
    """Training data as an estimator takes it, with the preprocessing that it has taught."""

    data: TrainingData
    steps: Preprocessing | None
    X: Any
    y: Any
    weights: Any

    def completed(self, model: Model) -> Model:
        """A model of X, made a model of the raw data."""
        names, zero_based = self.steps.feature_names() if self.steps else None, self.data.zero_based
        return replace(model, preprocessing=self.steps, feature_names=names, zero_based=zero_based)


def prepared(data: TrainingData) -> Prepared:
    steps = data.learn_preprocessing()
    return Prepared(data, steps, *data.for_fit(steps))


def fit(
    estimator: Any, rows: Prepared, title: str = "Training", checkpoint: Checkpoint | None = None
) -> Model:
    """A fit that stops short does not warn here: the caller reports its certificate."""
    estimator = _cloned_for(estimator, rows.data)
    with progress_bar(title), warnings.catch_warnings(), offered(checkpoint):
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(rows.X, rows.y, sample_weight=rows.weights)
    return rows.completed(model_of(estimator))


def _cloned_for(estimator: Any, data: TrainingData) -> Any:
    estimator = clone(estimator)
    if isinstance(weights := getattr(estimator, "class_weight", None), dict):
        present = set(np.unique(np.asarray(data.y)).tolist())  # a fold may lack a rare class
        estimator.class_weight = {label: w for label, w in weights.items() if label in present}
    return estimator


def features(model: Model, data: TrainingData) -> Matrix:
    return model.preprocessing.transform(data.raw) if model.preprocessing else data.raw


def folds(data: TrainingData, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Training rows and held-out rows, shuffled, and with each class spread evenly."""
    order = np.random.default_rng(seed).permutation(len(data))
    if data.task == "classification" and data.y is not None:
        order = order[np.argsort(data.y[order], kind="stable")]
    fold_of = np.empty(len(data), np.intp)
    fold_of[order] = np.arange(len(data)) % count
    for fold in range(count):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def check_folds(estimator: Any, data: TrainingData, count: int, seed: int) -> None:
    """Refuse, without fitting, labels and weights that would leave a fold nothing to solve."""
    if count > len(data):
        raise ValueError(f"--cv {count} needs as many rows, but {data.name} has {len(data)}")
    labels_only = replace(data, raw=np.ones((len(data), 1)))

    def pose(rows: TrainingData) -> None:
        own = _cloned_for(estimator, rows)
        with warnings.catch_warnings(action="ignore"):  # the fits will give them
            dataset = own._prepare(rows.raw, rows.y, rows.weights)
            binary_tasks(dataset, own._recipe(dataset))

    pose(labels_only)
    for number, (training, _) in enumerate(folds(data, count, seed), 1):
        try:
            pose(labels_only.rows(training))
        except ValueError as error:
            raise ValueError(f"--cv cannot train fold {number} of {count}: {error}") from None


def cross_validate(estimator: Any, data: TrainingData, count: int, seed: int) -> Predictions:
    """Each row's prediction by a model, preprocessing included, that never saw it."""
    parts, held_out = [], []
    for number, (training, testing) in enumerate(folds(data, count, seed), 1):
        title = f"Fold {number} of {count}"
        try:
            model = fit(estimator, prepared(data.rows(training)), title)
        except ValueError as error:
            raise ValueError(f"{title.lower()}: {error}") from None
        if model.certificate.limit:
            say("warning", f"{title.lower()}: {model.certificate}")
        parts.append(predictions_of(model, features(model, data.rows(testing)), estimator.n_jobs))
        held_out.append(testing)
    return pooled(parts, held_out)
