"""The perceptron, as the baseline that seeks no margin."""

from functools import partial
from typing import Any

from maxmargin.estimators.core.base import keep_parameters, seed_from
from maxmargin.estimators.core.kernel import KernelEstimator
from maxmargin.estimators.core.roles import Classifier
from maxmargin.estimators.validation.parameters import ClassWeight, KernelSpec
from maxmargin.solvers.perceptron import solve_dual, solve_primal
from maxmargin.training.formulations import SoftMargin
from maxmargin.training.recipe import Recipe


class Perceptron(Classifier, KernelEstimator):
    """Corrects its mistakes until it makes none. Any separator will do, so nothing is certified.

    It is primal for the linear kernel and dual for the others; one-vs-rest for several classes.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        As in `SVC`.
    fit_intercept : bool
        Whether to add a constant feature 1.
    max_iter, max_time
        Limits on epochs and on seconds. If the classes overlap, one of them ends the fit, and
        warns.
    shuffle : bool
        Whether each epoch takes the rows in a new order, seeded by `random_state`.
    class_weight, probability, verbose, n_jobs
        As in `SVC`. A row's weight scales its correction.
    """

    def __init__(
        self,
        *,
        kernel: KernelSpec = "linear",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int | None = 1000,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        probability: bool | str = False,
        random_state: Any = 0,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        keep_parameters(**locals())

    def _recipe(self) -> Recipe:
        if self.max_iter in (None, -1) and self.max_time is None:
            raise ValueError("The perceptron may never end, so it needs max_iter or max_time.")
        seed = seed_from(self.random_state) if self.shuffle else None
        return Recipe(
            SoftMargin(1.0),
            self._kernel(),
            offset_scaling=float(self.fit_intercept),
            scheme="one_vs_rest",
            linear_solver=partial(solve_primal, seed=seed),
            kernel_solver=partial(solve_dual, seed=seed),
            has_objective=False,
        )

    @property
    def mistakes_(self) -> int:
        """The corrections made, over all the binary problems."""
        return self._fitted().certificate.iterations
