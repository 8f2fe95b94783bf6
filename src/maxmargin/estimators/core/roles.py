"""What classifiers share, and what regressors share, whatever their kernel."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.estimators.core.base import Estimator, warn
from maxmargin.estimators.core.probability import calibration_splits, is_wanted
from maxmargin.estimators.dask.collections import by_partition, computed, is_dask
from maxmargin.estimators.validation import inputs
from maxmargin.model.decision import Interval
from maxmargin.model.model import Model
from maxmargin.selection.calibration import calibrated, calibrated_by_label
from maxmargin.solvers.control import Control
from maxmargin.training.recipe import Recipe
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Start, Training
from maxmargin.training.tube import too_wide_a_tube


def _gives_probabilities(classifier: "Classifier") -> bool:
    if classifier.__sklearn_is_fitted__() and classifier._model.calibration is not None:
        return True
    if classifier._wants_probabilities() or getattr(classifier, "loss", None) == "logistic":
        return True
    raise AttributeError("predict_proba is not available when probability=False")


def _interval_of(regressor: "Regressor") -> Interval:
    if (interval := regressor._as_it_stands().interval) is None:
        raise AttributeError("This model was trained without an interval.")
    return interval


def _also_on_dask(
    score: Callable[..., float], metric: Callable[..., float]
) -> Callable[..., float]:
    """A mixin's `score`, under its own name: MNE batches its scoring only where it finds that."""

    @wraps(score)
    def scored(self: Estimator, X: Any, y: Any, sample_weight: Any = None) -> float:
        return measured(metric, y, self.predict(X), sample_weight)

    return scored


def measured(metric: Callable[..., float], y: Any, predicted: Any, sample_weight: Any) -> float:
    """One of scikit-learn's metrics, of predictions that may be Dask's."""
    if is_dask(predicted):
        y, predicted, sample_weight = computed(y, predicted, sample_weight)
    return float(metric(y, predicted, sample_weight=sample_weight))


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """y holds labels, and the scores can be calibrated to probabilities."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on X and y, and set `certificate_`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            For `kernel="precomputed"`, the kernel matrix of the training rows.
        y : array of shape (n_samples,)
            Labels. `SVC` and `LinearSVC` also take a matrix of 0 and 1, dense or sparse, with a
            column for each label that a row may have.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 is the same as repeating the row; 0 or less leaves it out.
        groups : array of shape (n_samples,), optional
            For `probability` only: rows of one group are held out together.
        """
        return self._fit(X, y, sample_weight, groups)

    def _dataset(self, X: Matrix, y: Any, sample_weights: Array) -> Dataset:
        if y.ndim == 2:
            return self._labels_dataset(X, inputs.checked_indicators(y), sample_weights)
        classes, codes = inputs.encoded_labels(y)
        class_weights = inputs.class_weights_for(self.class_weight, classes, codes, sample_weights)
        return Dataset(X, codes, sample_weights, classes, class_weights)

    def _labels_dataset(self, X: Matrix, y: Array, sample_weights: Array) -> Dataset:
        if self._recipe().scheme == "crammer_singer":
            raise ValueError(
                "multi_class='crammer_singer' gives a row one class, so y must be one column."
            )
        weights_for = partial(inputs.class_weights_for, self.class_weight, np.arange(2))
        class_weights = np.array([weights_for(label, sample_weights) for label in y.T])
        if (constant := np.flatnonzero(np.ptp(y[sample_weights > 0], axis=0) == 0)).size:
            warn(
                f"{len(constant)} of y's columns never change, of which the first is {constant[0]} "
                "(counted from 0). Each is always predicted as it is."
            )
        return Dataset(X, y, sample_weights, np.arange(y.shape[1]), class_weights)

    def _train(self, data: Dataset, recipe: Recipe, control: Control, start: Start) -> Model:
        training = Training(data, recipe, control)
        return self._calibrated(training, training.run(start))

    def _calibrated(self, training: Training, model: Model) -> Model:
        """The model that `training` has made, with probabilities if they are wanted."""
        # The logistic loss gives true frequencies already, unless class weights have tilted them.
        untilted = model.class_weights is None or np.ptp(model.class_weights) == 0
        if not self._wants_probabilities() or (model.calibration is not None and untilted):
            return model
        seed = getattr(self, "random_state", None)
        splitter = partial(calibration_splits, self.probability, seed=seed)
        if model.n_outputs:
            return calibrated_by_label(training, model, splitter)
        return calibrated(training, model, splitter(training.data))

    def _wants_probabilities(self) -> bool:
        return is_wanted(self.probability)

    score = _also_on_dask(ClassifierMixin.score, accuracy_score)

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """Scores: for two classes one a row, positive for `classes_[1]`; else one a class."""
        return self._predicted(X, self._shown_scores)

    def _shown_scores(self, scores: Array) -> Array:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        model = self._fitted()
        if model.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._predicted(X, model.probabilities)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @by_partition
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(probabilities, out=probabilities))

    @property
    def probability_threshold_(self) -> float:
        """For two classes, the probability of `classes_[1]` at which `predict` switches."""
        model = self._fitted()
        if model.calibration is None or len(self.classes_) != 2 or model.n_outputs:
            raise AttributeError("probability_threshold_ needs two classes and probability=True.")
        return float(expit(model.calibration.offsets[0]))

    @property
    def threshold_(self) -> float:
        """How far a threshold has moved the boundary: the fitted score that now counts as 0."""
        if (threshold := self._as_it_stands().threshold) is None:
            raise AttributeError("This model has no threshold: its boundary is the fitted one.")
        return threshold.shift

    @property
    def classes_(self) -> Array:
        """The sorted labels; for a y of several columns, their positions."""
        return np.asarray(self._fitted().classes)

    @property
    def class_weight_(self) -> Array:
        """The factor on C for each class."""
        factors = self._fitted().class_weights
        if factors is None and self.class_weight is not None:
            raise AttributeError("This imported model does not record its class weights.")
        return np.ones(len(self.classes_)) if factors is None else factors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_outputs
        return tags


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """y holds the numbers to predict."""

    score = _also_on_dask(RegressorMixin.score, r2_score)

    @available_if(_interval_of)  # type: ignore[untyped-decorator]
    @by_partition
    def predict_interval(self, X: Any) -> Array:
        """Each row's lower and upper limit, as two columns, for a model with an interval."""
        return self._predicted(X, self._fitted().limits)

    @property
    def interval_level_(self) -> float:
        """The share of the targets that `predict_interval` aims to hold."""
        return _interval_of(self).level

    def _dataset(self, X: Matrix, y: Any, sample_weights: Array) -> Dataset:
        data = Dataset(X, inputs.checked_targets(y), sample_weights)
        if doubt := too_wide_a_tube(data, getattr(self, "epsilon", 0), self._offset_scaling()):
            warn(doubt)
        return data

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_outputs
        return tags
