"""The linear classifier and regressor, solved exactly."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from maxmargin.estimators.core.base import keep_parameters
from maxmargin.estimators.core.linear import LinearEstimator
from maxmargin.estimators.core.roles import Classifier, Regressor
from maxmargin.estimators.validation.parameters import C_OR_HARD, ClassWeight, Rules, one_of
from maxmargin.solvers.problem import Penalty
from maxmargin.training.formulations import EpsilonRegression, SoftMargin
from maxmargin.training.recipe import Recipe

LOSSES = one_of("hinge", "squared_hinge", "logistic")


class LinearSVC(Classifier, LinearEstimator):
    """The linear classifier: minimises penalty(w) + C Σ loss(y (w·x + b)).

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"}
        ½‖w‖², ‖w‖₁, or `l1_ratio` ‖w‖₁ + (1 − `l1_ratio`) ½‖w‖². L1 gives exact zeros.
    loss : {"squared_hinge", "hinge", "logistic"}
        The logistic loss gives `predict_proba`.
    C : float
        The cost of the loss. `math.inf` is the hard margin, and raises `NotSeparableError` if the
        classes overlap.
    l1_ratio : float or None
        For the elastic net only, where None is 0.5.
    multi_class : {"ovr", "crammer_singer"}
        One problem for each class, or Crammer and Singer's joint one. That has a hinge loss of
        its own, and needs the L2 penalty and a finite C.
    fit_intercept, penalized_intercept : bool
        The offset is free by default. It can be left out, or penalised like a weight.
    intercept_scaling : float
        The constant feature whose weight a penalised offset is.
    class_weight : dict, "balanced" or None
        A factor on each class's costs.
    probability : bool or splitter
        Whether to fit `predict_proba` too, on held-out scores. `random_state` seeds its folds; a
        scikit-learn splitter, or a list of (train, test) indices, replaces them.
    tol : float
        The bound on the relative duality gap. The optimality conditions are held to 100 times it.
    dual : bool or "auto"
        A hint, which does not change the result: the solver is chosen from the data.
    max_iter, max_time
        Limits on the solver's steps and on seconds. Reaching one warns, with the gap so far.
    n_jobs : int or None
        Threads; None is every core that the process may use. The result does not depend on it.
    warm_start : bool
        Whether to start from the last fit, after a change of parameters or with rows appended.
    verbose : bool
        Whether to print the gap to standard error as it falls.
    """

    _rules: ClassVar[Rules] = {"C": C_OR_HARD, "loss": LOSSES}
    _takes_outputs = True

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int | None = -1,
        l1_ratio: float | None = None,
        penalized_intercept: bool = False,
        probability: Any = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def _recipe(self) -> Recipe:
        if math.inf == self.C and self.loss == "logistic":
            raise ValueError(
                "The logistic loss has no hard margin. Use a finite C, or a hinge loss."
            )
        recipe = Recipe(
            SoftMargin(float(self.C), self.loss),
            offset_scaling=self._offset_scaling(),
            penalty=self._penalty(),
            scheme="one_vs_rest",
            keeps_vectors=False,
        )
        if self.multi_class == "ovr":
            return recipe
        # The default loss must pass, as it does in scikit-learn.
        if self.penalty != "l2" or self.loss == "logistic" or math.inf == self.C:
            raise ValueError(
                "multi_class='crammer_singer' needs penalty='l2', a hinge loss and a finite C."
            )
        return replace(recipe, formulation=SoftMargin(float(self.C)), scheme="crammer_singer")

    def _penalty(self) -> Penalty:
        if self.penalty == "elasticnet":
            ratio = 0.5 if self.l1_ratio is None else float(self.l1_ratio)
            return Penalty(ratio, 1 - ratio)
        if self.l1_ratio is not None:
            raise ValueError(
                f"l1_ratio needs penalty='elasticnet', but penalty is {self.penalty!r}."
            )
        return Penalty(1.0, 0.0) if self.penalty == "l1" else Penalty()


class LinearSVR(Regressor, LinearEstimator):
    """The linear regressor: minimises ½‖w‖² + C Σ max(0, |y − w·x − b| − ε), or its square.

    Parameters
    ----------
    epsilon : float
        Errors up to this size, in the units of y, are free.
    C : float
        The cost of an error beyond `epsilon`.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}
    random_state
        Accepted as in scikit-learn. The optimum does not depend on it.
    fit_intercept, penalized_intercept, intercept_scaling, tol, dual
        As in `LinearSVC`.
    max_iter, max_time, n_jobs, warm_start, verbose
        As in `LinearSVC`.
    """

    _rules: ClassVar[Rules] = {"loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")}
    _takes_outputs = True

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int | None = -1,
        penalized_intercept: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def _recipe(self) -> Recipe:
        squared = self.loss.startswith("squared")
        formulation = EpsilonRegression(float(self.C), float(self.epsilon), squared)
        return Recipe(formulation, offset_scaling=self._offset_scaling(), keeps_vectors=False)
