"""Estimators that choose their own C and γ."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from sklearn.base import ClassifierMixin, RegressorMixin

from maxmargin.estimators.core.base import keep_parameters
from maxmargin.estimators.kernel_classifiers import SVC
from maxmargin.estimators.kernel_regressors import SVR
from maxmargin.estimators.linear import LinearSVC
from maxmargin.estimators.search.base import SearchClassifier, SearchEstimator
from maxmargin.estimators.validation.parameters import ClassWeight, KernelSpec

Axis: TypeAlias = Iterable[Any] | float | str | None
Refit: TypeAlias = bool | str | Callable[[dict[str, Any]], int]


class SVCCV(ClassifierMixin, SearchClassifier):  # type: ignore[misc]
    """`SVC`, with C and γ chosen by cross-validation.

    The scores are those of `GridSearchCV`, but the fits share their kernel values, and each starts
    from the one at the next smaller C. Parameters that are not listed here are `SVC`'s.

    Parameters
    ----------
    Cs, gammas : list, int or None
        The values to try. None is a grid that follows the data's scale, and an int is the number
        of values across the same span. Each fold learns its own γ for "scale".
    cv : int, splitter, list of (train, test), or "structural_risk"
        A number gives stratified folds. "structural_risk" uses no folds: the score is then minus
        the sum of a training term and a capacity term, which is an estimate and not a bound.
    scoring : str, callable, list, dict or None
        As in `GridSearchCV`. None is accuracy.
    refit : bool, str or callable
        Whether to fit the best point on all the rows. With several metrics, the name of the one
        that decides; or a function from `cv_results_` to the position of the point to take.
    return_train_score : bool
        Whether `cv_results_` has the scores on the training rows too.
    preprocessing : transformer or None
        Such as a `TableEncoder`. It is learned once in each fold, from the training rows alone,
        and that serves the whole grid.
    cache_size : float or "auto"
        The most memory for kernel values in the whole search, in MB. "auto" is a quarter of the
        memory that the process may use.
    max_time : float or None
        Seconds for the search, which then warns and takes the best point that it has finished.
        The final fit may take as long again.
    verbose : bool
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    best_estimator_ : SVC
        Fitted on all the rows. It makes the predictions. With `preprocessing`, a `Pipeline`.
    best_params_, best_score_, best_index_, cv_results_, n_splits_, refit_time_
        As in `GridSearchCV`. A point that was not finished in time has the score NaN.
    Cs_, gammas_ : array
        The grid.
    """

    _tunes = SVC
    score = SearchEstimator.score

    def __init__(
        self,
        *,
        Cs: Axis = None,
        gammas: Axis = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: Refit = True,
        return_train_score: bool = False,
        preprocessing: Any = None,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        penalized_intercept: bool = False,
        class_weight: ClassWeight = None,
        probability: Any = False,
        random_state: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = 200,
        max_iter: int | None = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        keep_parameters(**locals())


class SVRCV(RegressorMixin, SearchEstimator):  # type: ignore[misc]
    """`SVR`, with C and γ chosen by cross-validation.

    The search's parameters and attributes are those of `SVCCV`, and the others are `SVR`'s. The
    default score is R², the default `Cs` follow the scale of y too, and a number of folds cuts the
    rows in their order. Structural risk is for classifiers only.
    """

    _tunes = SVR
    score = SearchEstimator.score

    def __init__(
        self,
        *,
        Cs: Axis = None,
        gammas: Axis = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: Refit = True,
        return_train_score: bool = False,
        preprocessing: Any = None,
        kernel: KernelSpec = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: float = 0.1,
        tol: float = 1e-3,
        cache_size: float | str = 200,
        max_iter: int | None = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        keep_parameters(**locals())


class LinearSVCCV(ClassifierMixin, SearchClassifier):  # type: ignore[misc]
    """`LinearSVC`, with C chosen by cross-validation.

    The search's parameters and attributes are those of `SVCCV`, and the others are `LinearSVC`'s.
    With an L1 penalty, the default `Cs` start about where the first weight leaves 0.
    """

    _tunes = LinearSVC
    score = SearchEstimator.score

    def __init__(
        self,
        *,
        Cs: Axis = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: Refit = True,
        return_train_score: bool = False,
        preprocessing: Any = None,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        l1_ratio: float | None = None,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        penalized_intercept: bool = False,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        probability: Any = False,
        random_state: Any = None,
        tol: float = 1e-4,
        max_iter: int | None = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        keep_parameters(**locals())
