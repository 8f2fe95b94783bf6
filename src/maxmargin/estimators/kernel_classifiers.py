"""The kernel classifiers. Each is one-vs-one, and takes the linear solvers for a linear kernel."""

from typing import Any, ClassVar

from maxmargin.estimators.core.base import keep_parameters
from maxmargin.estimators.core.kernel import PairwiseClassifier
from maxmargin.estimators.validation import parameters
from maxmargin.estimators.validation.parameters import C_OR_HARD, ClassWeight, KernelSpec, Rules
from maxmargin.training.formulations import Formulation, MarginDistribution, NuMargin, SoftMargin


class SVC(PairwiseClassifier):
    """The maximum-margin classifier: minimises ½‖w‖² + C Σ max(0, 1 − y f(x)).

    Parameters
    ----------
    C : float
        The cost of slack. `math.inf` is the hard margin, and raises `NotSeparableError` if the
        classes overlap.
    loss : {"hinge", "squared_hinge"}
    kernel : str or callable
        "rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "tanimoto" or "precomputed". A
        callable takes two sets of rows and returns their matrix of kernel values.
    degree, gamma, coef0
        The kernel's parameters. `gamma="scale"` is 1 / (n_features × the weighted variance of X);
        for "laplacian" and "chi2", 1 / the rows' mean distance from their mean.
        `"auto"` is 1 / n_features.
    fit_intercept, penalized_intercept : bool
        The offset is free by default. It can be left out, or penalised like a weight.
    class_weight : dict, "balanced" or None
        A factor on each class's costs.
    probability : bool or splitter
        Whether to fit `predict_proba` too, on held-out scores. `random_state` seeds its folds; a
        scikit-learn splitter, or a list of (train, test) indices, replaces them.
    decision_function_shape : {"ovr", "ovo"}
        With several classes, whether there is a score for each class or for each pair.
    break_ties : bool
        Whether `predict` settles tied votes by the pairs' scores.
    tol : float
        The bound on the relative duality gap, and on the violation of the optimality conditions.
    cache_size : float or "auto"
        The most memory for kernel values, in MB. "auto" is a quarter of the
        memory that the process may use.
    shrinking : bool
        A hint, which does not change the result: the solver always sets settled rows aside.
    max_iter, max_time
        Limits on the solver's steps and on seconds. Reaching one warns, with the gap so far.
    n_jobs : int or None
        Threads; None is every core that the process may use. The result does not depend on it.
    warm_start : bool
        Whether to start from the last fit, after a change of parameters or with rows appended.
    verbose : bool
        Whether to print the gap to standard error as it falls.
    """

    _rules: ClassVar[Rules] = {"C": C_OR_HARD, "loss": parameters.one_of("hinge", "squared_hinge")}
    _takes_outputs = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: Any = False,
        tol: float = 1e-3,
        cache_size: float | str = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        loss: str = "hinge",
        fit_intercept: bool = True,
        penalized_intercept: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def _formulation(self) -> Formulation:
        return SoftMargin(float(self.C), self.loss)


class NuSVC(PairwiseClassifier):
    """The soft-margin classifier with ν in place of C.

    Parameters
    ----------
    nu : float
        At most this share of the rows is inside the margin, and at least it are support vectors.
        Rows count by their sample and class weights.
    kernel, degree, gamma, coef0, class_weight, probability, decision_function_shape, break_ties
        As in `SVC`.
    tol, cache_size, shrinking, max_iter, max_time, n_jobs, warm_start, verbose
        As in `SVC`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: Any = False,
        tol: float = 1e-3,
        cache_size: float | str = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def _formulation(self) -> Formulation:
        return NuMargin(float(self.nu))


class MarginDistributionSVC(PairwiseClassifier):
    """Pulls all the margins m = y f(x) into a band, instead of pushing out only the smallest.

    It minimises ½‖w‖² + C Σ [max(0, 1 − θ − m)² + μ max(0, m − 1 − θ)²], after Zhang and Zhou's
    optimal margin distribution machine. θ = μ = 0 is the squared hinge.

    Parameters
    ----------
    C : float
        The cost of a margin outside the band.
    theta : float
        Half the band's width, from 0 up to 1.
    mu : float
        The cost of a margin above the band, relative to one below it.
    kernel, degree, gamma, coef0, fit_intercept, penalized_intercept, class_weight, probability
        As in `SVC`, as are `decision_function_shape` and `break_ties`.
    tol, cache_size, shrinking, max_iter, max_time, n_jobs, warm_start, verbose
        As in `SVC`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        theta: float = 0.2,
        mu: float = 0.5,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: Any = False,
        tol: float = 1e-3,
        cache_size: float | str = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        fit_intercept: bool = True,
        penalized_intercept: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(**locals())

    def _formulation(self) -> Formulation:
        return MarginDistribution(float(self.C), float(self.theta), float(self.mu))
