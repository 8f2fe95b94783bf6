"""Kernel machines restricted to a few landmark rows, for data too large to solve exactly."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from maxmargin.compute.kernels.kernel import kernels_with_a_feature_space
from maxmargin.estimators.core.base import keep_parameters, seed_from
from maxmargin.estimators.core.kernel import KernelEstimator
from maxmargin.estimators.core.roles import Classifier, Regressor
from maxmargin.estimators.validation import parameters
from maxmargin.model.model import Model
from maxmargin.solvers.control import Control
from maxmargin.training.formulations import EpsilonRegression, Formulation, SoftMargin
from maxmargin.training.nystroem import NystroemMap
from maxmargin.training.recipe import Limits, Recipe
from maxmargin.training.subproblems import Dataset
from maxmargin.training.train import Start

# The landmarks' own matrix is factored in one place: at this size, in minutes and 2.4 GB.
MOST_LANDMARKS = 10_000


class _Approximate(KernelEstimator):
    _rules: ClassVar[parameters.Rules] = {
        "C": parameters.POSITIVE,
        "kernel": parameters.kernel_from(kernels_with_a_feature_space),
        "loss": parameters.one_of("hinge", "squared_hinge"),
        "n_landmarks": parameters.number(
            f"a whole number from 1 to {MOST_LANDMARKS:,}",
            lambda value: 1 <= value <= MOST_LANDMARKS and value == int(value),
        ),
    }

    def _limits(self) -> Limits:
        return super()._limits().for_linear()

    def _recipe(self) -> Recipe:
        return replace(super()._recipe(), landmarks=int(self.n_landmarks))

    def _train(self, data: Dataset, recipe: Recipe, control: Control, start: Start) -> Model:
        n, random = data.X.shape[0], np.random.default_rng(seed_from(self.random_state))
        indices = np.sort(random.choice(n, min(recipe.landmarks or n, n), replace=False))
        features = NystroemMap.of(recipe.kernel, data.X, indices)
        linear = super()._train(*features.linearised(data, recipe, control.workers), control, start)
        return features.as_kernel_model(linear)


class ApproximateSVC(_Approximate, Classifier):
    """The best kernel classifier that is a sum over `n_landmarks` random rows.

    A fit takes time in proportion to the rows, and 8 × `n_landmarks` bytes for each. The
    certificate is that of this restricted problem. Several classes are solved one-vs-rest, and
    `support_vectors_` are the landmarks.

    Parameters
    ----------
    n_landmarks : int
        More come closer to `SVC`; as many as there are rows give its optimum.
    kernel : {"rbf", "poly", "laplacian", "chi2", "tanimoto"}
    random_state
        Seeds the choice of landmarks, and the folds of `probability`.
    tol : float
        The bound on the relative duality gap. The optimality conditions are held to 100 times it.
    C, degree, gamma, coef0, loss, class_weight, probability, max_iter, max_time, n_jobs, verbose
        As in `SVC`.
    """

    def __init__(
        self,
        *,
        n_landmarks: int = 500,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        loss: str = "hinge",
        class_weight: parameters.ClassWeight = None,
        probability: Any = False,
        tol: float = 1e-3,
        max_iter: int | None = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        keep_parameters(**locals())

    def _formulation(self) -> Formulation:
        return SoftMargin(float(self.C), self.loss)


class ApproximateSVR(_Approximate, Regressor):
    """The best kernel regressor that is a sum over `n_landmarks` random rows.

    Parameters
    ----------
    n_landmarks, kernel, random_state, tol
        As in `ApproximateSVC`.
    C, epsilon, degree, gamma, coef0, max_iter, max_time, n_jobs, verbose
        As in `SVR`.
    """

    def __init__(
        self,
        *,
        n_landmarks: int = 500,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int | None = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        keep_parameters(**locals())

    def _formulation(self) -> Formulation:
        return EpsilonRegression(float(self.C), float(self.epsilon))
