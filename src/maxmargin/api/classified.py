"""Any classifier and its labelled rows, checked, in the form that analysis takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from maxmargin.analysis.analyze import check_classifier
from maxmargin.analysis.division import LABEL_BATCH
from maxmargin.analysis.learned import Preparation, Step
from maxmargin.api.pipeline_steps import steps_of
from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse, spans
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.estimators.core.access import model_of, rows_for
from maxmargin.estimators.core.base import ARRAY_CHECKS, Estimator
from maxmargin.estimators.dask.collections import refuse_dask
from maxmargin.estimators.validation.inputs import (
    checked_matrix,
    encoded_labels,
    has_several_columns,
)
from maxmargin.messages import label_text
from maxmargin.model.batches import MOST_ROWS, PreparedRows, entries_a_row
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import uncertified

# Labels named in an error.
LISTED_LABELS = 5


class Classified(NamedTuple):
    """A classifier as a Model, with labelled rows and the steps that they went through."""

    model: Model
    #: `X[rows]` is as `model.scores` takes it.
    X: Matrix
    #: Each row's position in `model.classes`.
    codes: Array
    preparation: Preparation


def classified(classifier: Any, X: Any, y: Any) -> Classified:
    refuse_dask(X)
    if has_several_columns(y):
        raise ValueError("An analysis takes a model of one output, so y must be one column.")
    y = column_or_1d(y)
    batches = spans(len(y), LABEL_BATCH)
    classifier, fronts, preparation = taken_apart(classifier)
    if not isinstance(classifier, Estimator) and hasattr(classifier, "support_vectors_"):
        from maxmargin.api.scikit_learn import from_sklearn

        classifier = from_sklearn(classifier)
    if isinstance(classifier, Estimator):
        model = model_of(classifier)
        model.check_one_output("An analysis")
        check_classifier(model)
    labels = _labels(y, batches)  # after that check, since a regression's y holds no labels
    if isinstance(classifier, tuple | list):
        model = _plane(classifier, labels)
    elif not isinstance(classifier, Estimator):
        model = _linear(classifier)

    def prepared(rows: Any) -> Matrix:
        for front in fronts:
            rows = front.transform(rows)
        if isinstance(classifier, Estimator):
            return rows_for(classifier, rows)
        return _checked_rows(classifier, model, rows)

    # A step of unknown kind may treat a batch otherwise than it treats the whole.
    by_row = all(step.bits is not None for step in preparation.steps)
    is_copied = bool(fronts or model.preprocessing) and not model.kernel.is_precomputed
    is_long = getattr(X, "shape", (0,))[0] > MOST_ROWS
    X = _in_batches(prepared, X) if by_row and is_copied and is_long else prepared(X)
    if X.shape[0] != len(y):
        raise ValueError(f"X has {X.shape[0]:,} rows, but y has {len(y):,} labels.")
    assert model.classes is not None
    positions = _positions(labels, model.classes)
    codes = np.empty(len(y), np.min_scalar_type(len(model.classes)))
    for at in batches:
        codes[at] = positions[labels.searchsorted(y[at])]
    return Classified(model.widened(X.shape[1]), X, codes, preparation)


def _labels(y: Array, batches: list[slice]) -> Array:
    labels = y[:0]
    for at in batches:
        labels = encoded_labels(np.concatenate([labels, y[at]]))[0]
    return labels


def taken_apart(classifier: Any) -> tuple[Any, list[Pipeline], Preparation]:
    """The estimator inside any pipelines and searches, and the transformers in front of it."""
    steps: list[Step] = []
    fronts, is_searched = [], False
    while True:
        if hasattr(classifier, "best_estimator_"):
            classifier, is_searched = classifier.best_estimator_, True
        elif isinstance(classifier, Pipeline):
            check_is_fitted(classifier)
            if len(classifier) > 1:
                fronts.append(classifier[:-1])
                steps += steps_of(classifier[:-1])
            classifier = classifier[-1]
        else:
            return classifier, fronts, Preparation(tuple(steps), is_searched)


def _in_batches(prepared: Callable[[Any], Matrix], raw: Any) -> PreparedRows:
    raw = raw.tocsr() if is_sparse(raw) else raw
    entries = 0
    for at in spans(raw.shape[0], MOST_ROWS):
        try:
            batch = prepared(_safe_indexing(raw, at))
        except ValueError as error:
            where = f" (Rows are counted from row {at.start:,} of X.)" * bool(at.start)
            raise ValueError(f"{error}{where}") from error
        entries = max(entries, entries_a_row(batch))
    shape = raw.shape[0], batch.shape[1]
    return PreparedRows(lambda rows: prepared(_safe_indexing(raw, rows)), shape, entries)


def _checked_rows(classifier: Any, model: Model, X: Any) -> Matrix:
    """For a linear classifier that is not one of ours."""
    names = getattr(classifier, "feature_names_in_", None)
    if names is not None and hasattr(X, "columns") and list(X.columns) != list(names):
        raise ValueError("X's column names are not those of the training data, in their order.")
    X = checked_matrix(check_array(X, **ARRAY_CHECKS))
    if X.shape[1] != model.n_features:
        raise ValueError(f"X has {X.shape[1]} features, but w has {model.n_features}.")
    return X


def _plane(plane: Any, labels: Array) -> Model:
    if len(plane) != 2 or np.ndim(plane[0]) == 0:
        raise ValueError("A hyperplane is a pair (w, b): a vector and a number.")
    if len(labels) == 1 and labels[0] in (-1, 1):
        labels = np.array([-1, 1])
    if len(labels) != 2:
        raise ValueError(f"A hyperplane divides two classes, but y has {len(labels)}.")
    return _linear_model(plane[0], plane[1], labels)


def _linear(classifier: Any) -> Model:
    if hasattr(classifier, "fit"):
        check_is_fitted(classifier)
    if not all(hasattr(classifier, name) for name in ("coef_", "intercept_", "classes_")):
        raise TypeError(
            "Expected a support vector classifier, a linear classifier or a hyperplane (w, b); "
            f"got {type(classifier).__name__}."
        )
    model = _linear_model(classifier.coef_, classifier.intercept_, np.asarray(classifier.classes_))
    return replace(model, parameters={"class_weight": getattr(classifier, "class_weight", None)})


def _linear_model(w: Any, b: Any, classes: Array) -> Model:
    weights = np.atleast_2d(dense(w)).astype(np.float64)
    offsets = np.asarray(b, np.float64).ravel()
    count = 1 if len(classes) == 2 else len(classes)
    if weights.ndim != 2 or len(weights) != count or len(offsets) not in (1, count):
        raise ValueError(
            f"For {len(classes)} classes, w must have {count} row(s) and b as many numbers; "
            f"their shapes are {np.shape(w)} and {np.shape(b)}."
        )
    if not (np.isfinite(weights).all() and np.isfinite(offsets).all()):
        raise ValueError("w and b must be finite.")
    return Model(
        task="classification",
        kernel=Kernel("linear"),
        n_features=weights.shape[1],
        intercepts=np.resize(offsets, count),
        certificate=uncertified("It was not trained by maxmargin."),
        weights=weights,
        classes=classes,
    )


def _positions(labels: Array, classes: Array) -> Array:
    places = {label: place for place, label in enumerate(classes.tolist())}
    unknown = [label for label in labels.tolist() if label not in places]
    if unknown:
        raise ValueError(
            f"y has labels that the model was not trained on ({_listed(unknown)}); "
            f"its classes are {_listed(classes.tolist())}."
        )
    return np.array([places[label] for label in labels.tolist()])


def _listed(labels: list[Any]) -> str:
    shown = [repr(x) if isinstance(x, str) else label_text(x) for x in labels[:LISTED_LABELS]]
    return ", ".join(shown + ["…"] * (len(labels) > LISTED_LABELS))
