"""What the two train commands share: labels, class weights, folds and cross-validation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import maxmargin
from maxmargin.cli.outputs import check_output
from maxmargin.cli.standins.command import Arguments, printed, warn
from maxmargin.cli.standins.folds import held_out_rows
from maxmargin.cli.standins.predicting import regression_scores
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.model.model import Model
from maxmargin.selection.folds import Split, splits_by


def model_path(arguments: Arguments) -> str:
    data_path, *given = arguments.files
    path = given[0] if given else f"{Path(data_path).name}.model"
    check_output(path, data_path)
    return path


def fraction_nu(arguments: Arguments) -> float:
    if not 0 < (nu := arguments.number("n", 0.5)) <= 1:
        raise ValueError(f"-n must be above 0 and at most 1, not {nu:g}")
    return nu


def class_labels(y: Array, arguments: Arguments) -> Array:
    """The labels cut to whole numbers, as the originals cut them, but not silently."""
    if (np.abs(y + 0.5) > 2**31).any():
        raise ValueError(f"the label {y[np.abs(y).argmax()]:g} does not fit in 32 bits")
    labels = y.astype(np.int64)
    if (labels != y).any():
        warn(f"class labels such as {y[labels != y][0]:g} are cut to whole numbers")
    for label, weight in arguments.class_weights.items():
        if weight < 0:
            raise ValueError(f"-w{label} must be 0 or more, not {weight:g}")
        if label not in labels:
            warn(f"class label {label} specified in weight is not found")
    if (labels == labels[0]).all():
        warn("training data in only one class")
    return labels


def listed_classes(labels: Array) -> Array:
    """In order of first appearance, except that +1 always comes before its only rival, −1."""
    classes, first_rows = np.unique(labels, return_index=True)
    return classes[::-1] if classes.tolist() == [-1, 1] else classes[np.argsort(first_rows)]


def fit(estimator: str, parameters: Mapping[str, Any], X: Matrix, y: Array) -> Model:
    # These load scikit-learn, which takes a second.
    from maxmargin.estimators.core.access import model_of
    from maxmargin.workflow.fitting import cloned_for

    fitted = cloned_for(getattr(maxmargin, estimator)(**parameters), y).fit(X, y)
    return as_the_originals(model_of(fitted), y)


def as_the_originals(model: Model, y: Array) -> Model:
    """With their order of the classes, and their tolerance of any number of columns."""
    if model.classes is not None:
        model = replace(model, class_order=np.searchsorted(model.classes, listed_classes(y)))
    return replace(model, any_width=True)


def _folds(n_rows: int, n_folds: int, stratify_by: Array | None) -> list[Array]:
    if n_rows < 2:
        raise ValueError("cross-validation needs at least two rows")
    if n_folds > n_rows:
        warn(f"there are more folds than rows, so {n_rows} folds are used (leave-one-out)")
    if stratify_by is not None and n_folds < n_rows:
        groups = [np.flatnonzero(stratify_by == label) for label in listed_classes(stratify_by)]
        folds = held_out_rows(groups, n_folds)
        if len(folds) > 1:  # classes of one row all fall into the last fold
            return folds
    return held_out_rows([np.arange(n_rows)], min(n_folds, n_rows))


def splits(n_rows: int, n_folds: int, stratify_by: Array | None = None) -> Iterator[Split]:
    """Training rows come in the originals' order too, on which their order of classes depends."""
    folds = _folds(n_rows, n_folds, stratify_by)
    fold_of = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    return splits_by(fold_of, np.concatenate(folds), len(folds))


def print_cross_validation(predictions: Array, y: Array, is_regression: bool) -> None:
    """Scripts look for these lines, so -q does not silence them."""
    if is_regression:
        error, correlation = regression_scores(predictions, y)
        print(f"Cross Validation Mean squared error = {printed(error)}")
        print(f"Cross Validation Squared correlation coefficient = {printed(correlation)}")
    else:
        print(f"Cross Validation Accuracy = {100 * (predictions == y).sum() / len(y):g}%")
