"""How good predictions are. In NumPy alone, so that `evaluate` does not wait for scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxmargin.compute.arrays import SMALL_BATCH_ENTRIES, Array, Matrix, spans
from maxmargin.messages import label_text
from maxmargin.model.model import Model, Task
from maxmargin.selection.folds import in_row_order

# More labels than this that the model has no class for are the wrong column, not rare classes.
MOST_UNKNOWN_LABELS = 100
# With more classes, many rows' merits are not kept, and the AUC takes two more passes instead.
KEPT_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Rescored:
    """Merits that are too many to keep. A slice of the rows is scored again when it is read."""

    model: Model
    X: Matrix
    n_jobs: int | None

    def __getitem__(self, rows: slice) -> Array:
        batches = self.model.scored_batches(self.X[rows], self.n_jobs)
        return np.concatenate([self.model.merits(scores) for _, scores in batches])


class Predictions(NamedTuple):
    """What a model says of some rows: labels, or a regression's values."""

    task: Task
    labels: Array
    classes: Array | None = None
    #: One column a class; the higher, the more the model favours it.
    merits: Array | Rescored | None = None


def predictions_of(model: Model, X: Matrix, n_jobs: int | None = None) -> Predictions:
    n_rows, classes, kept = X.shape[0], None, None
    if model.task != "regression":
        classes = np.array([-1, 1]) if model.classes is None else model.classes
        if len(classes) <= KEPT_CLASSES or n_rows * len(classes) <= SMALL_BATCH_ENTRIES:
            kept = np.empty((n_rows, len(classes)))
    labels = np.empty(n_rows, float if classes is None else classes.dtype)
    for batch, scores in model.scored_batches(X, n_jobs):
        labels[batch] = model.decide(scores)
        if kept is not None:
            kept[batch] = model.merits(scores)
    if classes is None:
        return Predictions(model.task, labels)
    merits = Rescored(model, X, n_jobs) if kept is None else kept
    return Predictions(model.task, labels, classes, merits)


def pooled(folds: Sequence[Predictions], rows: Sequence[Array]) -> Predictions:
    """The folds' predictions in the order of the data. A fold may have lacked a rare class."""
    task, labels = folds[0].task, in_row_order([fold.labels for fold in folds], rows)
    if task == "regression":
        return Predictions(task, labels)
    classes = np.unique(np.concatenate([np.asarray(fold.classes) for fold in folds]))
    merits = np.full((len(labels), len(classes)), -np.inf)
    for fold, held_out in zip(folds, rows, strict=True):
        assert fold.merits is not None
        columns = np.searchsorted(classes, np.asarray(fold.classes))
        merits[np.ix_(held_out, columns)] = fold.merits[:]
    return Predictions(task, labels, classes, merits)


def metrics(predictions: Predictions, y: Array | None) -> dict[str, Any]:
    """The scores, ready for JSON. Every row counts once. A score that is undefined is None."""
    result: dict[str, Any] = {"rows": len(predictions.labels)}
    if predictions.task == "one_class":
        result["outliers"] = int((predictions.labels < 0).sum())
        y = y if y is not None and (np.abs(y) == 1).all() else None
    if y is None:
        return result
    if predictions.task == "regression":
        return result | _regression(predictions.labels, y)
    return result | _classification(predictions, y)


def _regression(predicted: Array, y: Array) -> dict[str, Any]:
    errors = predicted - y
    mse = float(np.mean(errors**2))
    r2 = 1 - mse / float(y.var()) if y.var() > 0 and np.ptp(y) > 0 else None
    return {"rmse": mse**0.5, "mae": float(np.abs(errors).mean()), "r2": r2}


def _classification(predictions: Predictions, y: Array) -> dict[str, Any]:
    assert predictions.classes is not None
    assert predictions.merits is not None
    classes = predictions.classes.tolist()
    n_classes = len(classes)
    said, truth = positions(predictions.labels, classes), positions(y, classes)
    knows_none = predictions.task == "classification" and truth.min() >= n_classes
    if knows_none or len(classes) > n_classes + MOST_UNKNOWN_LABELS:
        names = list(map(label_text, classes))
        known, unknown = ", ".join(names[:n_classes][:5]), ", ".join(names[n_classes:][:5])
        raise ValueError(f"the data's labels ({unknown}) are not the model's classes ({known})")
    size = len(classes)
    confusion = np.bincount(truth * size + said, minlength=size * size).reshape(size, size)
    right, actual, claimed = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    # With two classes, F1 and AUC are the later one's. With more, they are means over classes.
    judged = [1] if size == 2 else range(size)
    f1 = [2 * right[c] / (actual[c] + claimed[c]) for c in judged if actual[c] + claimed[c]]
    ranked = [c for c in judged if c < n_classes and 0 < actual[c] < len(y)]
    auc = _aucs(predictions.merits, truth, ranked, n_classes)
    return {
        "correct": int(right.sum()),
        "accuracy": float(right.sum() / len(y)),
        "balanced_accuracy": float(np.mean(right[actual > 0] / actual[actual > 0])),
        "f1": float(np.mean(f1)) if f1 else None,
        "auc": float(np.mean(auc)) if auc else None,
        "classes": classes,
        "confusion_matrix": confusion.tolist(),
    }


def positions(labels: Array, classes: list[Any]) -> Array:
    """Where each label stands in `classes`, to which unknown ones are appended."""
    places = {label_text(label): place for place, label in enumerate(classes)}
    places |= {label: place for place, label in enumerate(classes)}
    distinct, codes = np.unique(labels, return_inverse=True)
    found = []
    for label in distinct.tolist():
        found.append(places.get(label, places.get(label_text(label), len(classes))))
        if found[-1] == len(classes):
            classes.append(label)
    return np.asarray(np.array(found)[codes])


def _aucs(merits: Array | Rescored, truth: Array, ranked: list[int], width: int) -> list[float]:
    """For each ranked class, the chance that a member outranks another row, a tie counting half."""
    batches, own = spans(len(truth), max(1, SMALL_BATCH_ENTRIES // width)), np.empty(len(truth))
    for batch in batches:
        columns = truth[batch, None].clip(max=width - 1)
        own[batch] = np.take_along_axis(merits[batch], columns, axis=1)[:, 0]
    members, halves_lost = {c: np.sort(own[truth == c]) for c in ranked}, dict.fromkeys(ranked, 0)
    for batch in batches:
        fold = merits[batch]
        for c, ordered in members.items():
            others = np.sort(fold[truth[batch] != c, c])
            halves_lost[c] += sum(ordered.searchsorted(others, s).sum() for s in ("left", "right"))
    pairs = {c: len(ordered) * (len(truth) - len(ordered)) for c, ordered in members.items()}
    return [float((2 * pairs[c] - halves_lost[c]) / (2 * pairs[c])) for c in ranked]
