"""`explain`: any fitted model and the user's own rows, to Shapley values."""

import math
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from maxmargin.analysis.shapley.background import background_from, default_background
from maxmargin.analysis.shapley.explainer import Explainer, check_explainable
from maxmargin.analysis.shapley.explanation import Explanation
from maxmargin.api.classified import taken_apart
from maxmargin.api.column_owners import players_of
from maxmargin.compute.arrays import Matrix
from maxmargin.compute.kernels.memory import usable_memory
from maxmargin.estimators.core.access import model_of, rows_for
from maxmargin.estimators.core.base import Estimator, warn
from maxmargin.estimators.core.table_warnings import TableWarning, doubts_in
from maxmargin.estimators.core.verbose import counting_bar
from maxmargin.estimators.dask.collections import refuse_dask
from maxmargin.estimators.validation.inputs import sliceable
from maxmargin.messages import counted
from maxmargin.model.support import zero_padded

# The values may take this share of the memory. Their importances take as much again.
MEMORY_SHARE = 0.4
# Work that is estimated at fewer seconds than this ends before a bar could be read.
SECONDS_FOR_A_BAR = 2.0
# Where scikit-learn's wrappers keep the models that they have fitted.
INNER_MODELS = "regressor_", "calibrated_classifiers_", "estimators_", "estimator_"


def explain(
    model: Any,
    X: Any,
    background: Any = None,
    *,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Explanation:
    """Exact Shapley values: how far each column moves each row's score.

    The score is `decision_function`'s, or `predict`'s for a regression. With several classes in
    one-vs-one it is each pair's, as with `decision_function_shape="ovo"`.

    Parameters
    ----------
    model : fitted estimator
        One of ours or of `sklearn.svm`'s, a search, or a `Pipeline` whose steps each work on one
        column at a time. Any kernel but "sigmoid", a precomputed and a callable one.
    X : array, sparse matrix or data frame
        The rows to explain, as `predict` takes them. The values belong to its own columns.
    background : rows like X, or int, optional
        The rows to compare with, all of which are used. A number takes so many from X, at random
        but always the same. By default that is 50, or for a linear model all of X; but 50 support
        vectors if X has fewer than 10 rows.
    n_jobs : int, optional
        Threads; by default all cores.
    verbose : bool, optional
        Whether to show a progress bar. By default, for long work in a terminal or a notebook.

    Returns
    -------
    Explanation

    Raises
    ------
    ValueError
        If the kernel or a step has no closed form, or the values would not fit in memory.
    """
    estimator, fronts, _ = taken_apart(model)
    estimator = _as_ours(estimator)
    fitted = model_of(estimator)
    check_explainable(fitted)
    features = partial(features_of, estimator, fronts, tell=partial(warn, category=TableWarning))
    rows = features(X)
    if background is None or isinstance(background, Integral):
        if background is not None and (isinstance(background, bool) or background < 1):
            raise ValueError(f"background must be rows, or a number of them; got {background!r}.")
        fitted = fitted.widened(rows.shape[1])
        compared = default_background(
            fitted, rows, "X", None if background is None else int(background)
        )
    else:
        try:
            others = features(background)
        except ValueError as error:
            raise ValueError(f"In the background: {error}") from error
        # A model from LIBSVM takes any width.
        fitted = fitted.widened(width := max(rows.shape[1], others.shape[1]))
        rows, others = (
            own if own.shape[1] == width else zero_padded(own, width) for own in (rows, others)
        )
        compared = background_from(fitted, others, "the background", others.shape[0])
    explainer = Explainer(fitted, players_of(fitted, fronts, X), compared, n_jobs)
    return _explanation(explainer, X, rows, verbose)


def features_of(
    estimator: Estimator, fronts: list[Any], X: Any, tell: Callable[[str], None]
) -> Matrix:
    """The user's rows as the estimator's model scores them. `tell` hears of doubtful cells."""
    refuse_dask(X)
    for front in fronts:
        X = front.transform(X)
    for doubt in doubts_in(model_of(estimator).preprocessing, X):
        tell(doubt)
    return rows_for(estimator, X)


def _as_ours(estimator: Any) -> Any:
    if isinstance(estimator, Estimator):
        return estimator
    if type(estimator).__module__.startswith("sklearn.svm"):
        from maxmargin.api.scikit_learn import from_sklearn

        return from_sklearn(estimator)
    inner = next((name for name in INNER_MODELS if hasattr(estimator, name)), None)
    raise TypeError(
        f"Expected a support vector machine, got {type(estimator).__name__}."
        + f" Explain the one in its {inner}, whose scores it goes on to change." * bool(inner)
    )


def _explanation(explainer: Explainer, X: Any, rows: Matrix, verbose: bool | None) -> Explanation:
    model, count = explainer.model, rows.shape[0]
    problems, sign = np.arange(len(model.intercepts)), 1.0 if model.n_outputs else model.pair_sign
    _check_room(count, len(explainer.players.names), len(problems))
    if verbose is None:
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        verbose = is_watched and count * explainer.seconds_a_row(rows, True) > SECONDS_FOR_A_BAR
    with counting_bar(count, "Explaining") if verbose else nullcontext(lambda _: None) as advance:
        values = explainer.values(rows, problems, advance)
    values *= sign
    base_values = np.tile(sign * explainer.base_values, (count, 1))
    if len(problems) == 1 and not model.n_outputs:
        values, base_values = values[..., 0], base_values[:, 0]
    return Explanation(
        values,
        base_values,
        list(explainer.players.names),
        [explainer.score_name(problem, sign) for problem in problems.tolist()],
        explainer.background.description,
        _given=sliceable(X)[0],
        _features=explainer.words and rows,
        _words=explainer.words,
        _sign=sign,
    )


def _check_room(n_rows: int, n_columns: int, n_scores: int) -> None:
    a_row, room = 8 * n_columns * n_scores, MEMORY_SHARE * usable_memory()
    if n_rows * a_row > room:
        raise ValueError(
            f"The values of {counted(n_rows, 'row')}, {counted(n_columns, 'column')} and "
            f"{counted(n_scores, 'score')} would take {n_rows * a_row / 1e9:,.1f} GB. Explain "
            f"at most {counted(math.floor(room / a_row), 'row')} at once, with one background."
        )
