"""Scores of many folds at once.

A scorer's checks take longer than a small fit, so the usual metrics are computed here, as arrays.
Where one is not defined it is NaN, and scikit-learn is asked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring, d2_pinball_score, make_scorer

from maxmargin.compute.arrays import Array
from maxmargin.compute.ragged import sums
from maxmargin.estimators.kernel_regressors import QuantileSVR

#: From the true values, the responses, and where each fold's begin. Labels are positions.
Metric = Callable[[Array, Array, Array], Array]


def _means(values: Array, starts: Array) -> Array:
    return np.asarray(sums(values.astype(np.float64), starts) / np.diff(starts))


def _folds(starts: Array) -> Array:
    return np.arange(len(starts) - 1).repeat(np.diff(starts))


def _balanced_accuracy(truth: Array, predicted: Array, starts: Array) -> Array:
    """Over the classes that the fold has."""
    shape = len(starts) - 1, max(truth.max(), predicted.max()) + 1
    cells, size = _folds(starts) * shape[1] + truth, shape[0] * shape[1]
    recalls = np.bincount(cells, truth == predicted, size) / np.bincount(cells, minlength=size)
    return np.asarray(np.nanmean(recalls.reshape(shape), axis=1))


def _roc_auc(truth: Array, scores: Array, starts: Array) -> Array:
    """From the ranks of the positive rows, where ties share theirs."""
    if scores.ndim > 1:
        return np.full(len(starts) - 1, np.nan)
    folds = _folds(starts)
    order = np.lexsort((scores, folds))
    is_new = np.append(True, (np.diff(scores[order]) != 0) | (np.diff(folds) != 0))
    edges = np.append(np.flatnonzero(is_new), len(order))
    ranks = ((edges[:-1] + edges[1:] + 1) / 2).repeat(np.diff(edges)) - starts[folds]
    positives = sums(truth.astype(np.float64), starts)
    wins = sums(ranks * truth[order], starts) - positives * (positives + 1) / 2
    return np.asarray(wins / (positives * (np.diff(starts) - positives)))


def _r2(truth: Array, predicted: Array, starts: Array) -> Array:
    apart = truth - _means(truth, starts).repeat(np.diff(starts))
    return np.asarray(1 - sums((truth - predicted) ** 2, starts) / sums(apart**2, starts))


_OF_CLASSIFIERS: dict[str, Metric] = {
    "accuracy": lambda truth, predicted, starts: _means(truth == predicted, starts),
    "balanced_accuracy": _balanced_accuracy,
    "roc_auc": _roc_auc,
}
_OF_REGRESSORS: dict[str, Metric] = {
    "r2": _r2,
    "neg_mean_absolute_error": lambda y, f, starts: -_means(np.abs(y - f), starts),
    "neg_mean_squared_error": lambda y, f, starts: -_means((y - f) ** 2, starts),
    "neg_root_mean_squared_error": lambda y, f, starts: -np.sqrt(_means((y - f) ** 2, starts)),
}


def _as_its_score(estimator: Any) -> Any:
    """The scoring that gives what the estimator's `score` does."""
    if isinstance(estimator, QuantileSVR):
        return make_scorer(d2_pinball_score, alpha=estimator.quantile)
    return "accuracy" if is_classifier(estimator) else "r2"


class FoldScorer:
    """`method` is what it needs of an estimator; None if it may need more than one response."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        metrics = _OF_CLASSIFIERS if is_classifier(estimator) else _OF_REGRESSORS
        scoring = _as_its_score(estimator) if scoring is None else scoring
        self._estimator, self._scorer = estimator, check_scoring(estimator, scoring)
        self._metric = metrics.get(scoring) if isinstance(scoring, str) else None
        wanted = getattr(self._scorer, "_response_method", ())
        names = [wanted] if isinstance(wanted, str) else wanted
        self.method: str | None = next((name for name in names if hasattr(estimator, name)), None)

    def __call__(
        self, truth: Array, responses: Array, starts: Array, classes: Array | None
    ) -> Array:
        scores = np.full(len(starts) - 1, np.nan)
        if self._metric is not None:
            with np.errstate(all="ignore"):
                scores = self._metric(truth, responses, starts)
        for fold in np.flatnonzero(~np.isfinite(scores)):
            own = slice(starts[fold], starts[fold + 1])
            y, known = truth[own], responses[own]
            if classes is not None:
                y, known = classes[y], classes[known] if self.method == "predict" else known
            scores[fold] = self._scorer(_Informed(self._estimator, classes), known, y)
        return scores


class _Informed(BaseEstimator):  # type: ignore[misc]
    """Stands for a fitted estimator before a scorer. The X that it is given is its answer."""

    def __init__(self, estimator: Any, classes: Array | None) -> None:
        self.estimator, self.classes_ = estimator, classes

    def predict(self, X: Array) -> Array:
        return X

    def decision_function(self, X: Array) -> Array:
        return X

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()
