"""The linear classifier by stochastic gradient descent."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from maxmargin.estimators.core.base import ARRAY_CHECKS, keep_parameters, seed_from
from maxmargin.estimators.core.linear import LinearEstimator
from maxmargin.estimators.core.roles import Classifier
from maxmargin.estimators.dask.collections import refuse_dask
from maxmargin.estimators.linear import LOSSES
from maxmargin.estimators.validation import inputs
from maxmargin.estimators.validation.parameters import ClassWeight, Rules
from maxmargin.model.model import Model
from maxmargin.solvers.linear.stochastic import solve_stochastic
from maxmargin.training.formulations import SoftMargin
from maxmargin.training.recipe import Limits, Recipe
from maxmargin.training.streaming import Streams
from maxmargin.training.subproblems import Dataset


class SGDSVC(Classifier, LinearEstimator):
    """`LinearSVC`'s problem, with the same C, by averaged stochastic gradient descent.

    Use it for streams, through `partial_fit`. For data in memory `LinearSVC` is faster and more
    exact. The step size follows from the data, and the offset is free. Scale the columns first.

    Parameters
    ----------
    C : float
        The cost of the loss.
    loss : {"hinge", "squared_hinge", "logistic"}
    average : bool
        Whether the model is an average of the iterates, or the last one.
    n_samples : int or None
        For `partial_fit`: the number of rows in the whole data, to which C refers. None takes the
        size of the first batch, or of the data in `fit`.
    tol : float
        `fit` ends when the relative duality gap is this small.
    max_iter, max_time
        Limits on epochs and on seconds. Reaching one warns, with the gap so far.
    random_state : int, RandomState or None
        Seeds the order of the rows.
    fit_intercept, class_weight, probability, verbose, n_jobs, warm_start
        As in `LinearSVC`.
    """

    _rules: ClassVar[Rules] = {"loss": LOSSES}

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        average: bool = True,
        n_samples: int | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-2,
        max_iter: int | None = 1000,
        class_weight: ClassWeight = None,
        probability: bool | str = False,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run epochs until the certificate shows a gap within `tol`."""
        with self._restored_on_failure():
            self.__dict__.pop("_streams", None)
            return super().fit(X, y, sample_weight, groups)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over a batch. The first call needs `classes`: every label in the stream."""
        with self._restored_on_failure():
            self._finish(self._after_batch(X, y, classes, sample_weight))
        return self

    def _after_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Model:
        refuse_dask(X)
        self._check_parameters()
        if self._wants_probabilities() or isinstance(self.class_weight, str):
            raise ValueError(
                "probability=True and class_weight='balanced' need all the data, so partial_fit "
                "cannot honour them. Use loss='logistic', or a dict of class weights."
            )
        earlier = self._fitted() if self.__sklearn_is_fitted__() else None
        with inputs.naming_odd_cells(X):
            X, y = validate_data(self, X, y, reset=earlier is None, **ARRAY_CHECKS)
        classes = self._stream_classes(classes)
        labels, codes = inputs.encoded_labels(y)
        if len(unknown := np.setdiff1d(labels, classes)):
            raise ValueError(f"y has the labels {unknown.tolist()}, which are not in `classes`.")
        codes = np.searchsorted(classes, labels)[codes]
        weights = inputs.checked_weights(sample_weight, len(y))
        class_weights = inputs.class_weights_for(self.class_weight, classes, codes, weights)
        data = Dataset(inputs.checked_matrix(X), codes, weights, classes, class_weights)
        if "_streams" in vars(self) and self._as_it_stands() is earlier:
            # A copy, which a failure can abandon, and which is writable after a mapped load.
            self._streams: Streams = self._streams.copy()
        else:
            n_rows = self.n_samples or (earlier and earlier.n_rows) or len(y)
            self._streams = Streams(n_rows, seed_from(self.random_state), earlier)
        return self._streams.learn(data, self._objective(), self.average)

    def _stream_classes(self, classes: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            if classes is None or len(np.unique(classes)) < 2:
                raise ValueError(
                    "The first call to partial_fit needs `classes`: two or more labels."
                )
            return np.unique(classes)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"`classes={classes!r}` is not the same as before: {self.classes_!r}.")
        return self.classes_

    def _objective(self) -> Recipe:
        margin, scaling = SoftMargin(float(self.C), self.loss), self._offset_scaling()
        return Recipe(margin, offset_scaling=scaling, scheme="one_vs_rest", keeps_vectors=False)

    def _recipe(self) -> Recipe:
        solver = partial(solve_stochastic, seed=seed_from(self.random_state), average=self.average)
        return replace(self._objective(), linear_solver=solver)

    def _limits(self) -> Limits:
        # Averaged multipliers bound the objective well, but do not settle row by row.
        return replace(super()._limits(), violation_tol=math.inf)
