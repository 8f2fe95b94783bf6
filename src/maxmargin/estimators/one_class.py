"""The one-class machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.estimators.core.base import keep_parameters
from maxmargin.estimators.core.kernel import KernelEstimator
from maxmargin.estimators.dask.collections import by_partition
from maxmargin.estimators.validation.parameters import KernelSpec
from maxmargin.training.formulations import Formulation, OneClass
from maxmargin.training.subproblems import Dataset


class OneClassSVM(OutlierMixin, KernelEstimator):  # type: ignore[misc]
    """Separates the data from the origin of feature space, to detect outliers.

    `predict` gives +1 for an inlier and −1 for an outlier. A row on the boundary is an inlier.

    Parameters
    ----------
    nu : float
        At most this share of the training rows are outliers, and at least it are support vectors.
    kernel, degree, gamma, coef0
        As in `SVC`.
    tol, cache_size, shrinking, max_iter, max_time, n_jobs, warm_start, verbose
        As in `SVC`.
    """

    def __init__(
        self,
        *,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | str = 200,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on X, and set `certificate_`. y is there for scikit-learn's pipelines only."""
        return super().fit(X, None, sample_weight)

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """Each row's score, which is negative for an outlier."""
        return self._predicted(X, lambda scores: scores[:, 0])

    @by_partition
    def score_samples(self, X: Any) -> Array:
        """`decision_function` before `offset_` is subtracted."""
        return self._predicted(X, lambda scores: scores[:, 0] + self.offset_)

    @property
    def offset_(self) -> Array:
        """The threshold ρ."""
        return -self._fitted().intercepts

    def _dataset(self, X: Matrix, y: Any, sample_weights: Array) -> Dataset:
        return Dataset(X, np.ones(len(sample_weights)), sample_weights)

    def _formulation(self) -> Formulation:
        return OneClass(float(self.nu))
