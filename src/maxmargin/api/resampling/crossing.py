"""One call's model and data, taken through its folds as batches; or else by scikit-learn's loop."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from maxmargin.api.resampling.fits import Fits, fits_of, in_batches
from maxmargin.api.resampling.metrics import FoldScorer
from maxmargin.api.resampling.shared import Run, SharedRows, running
from maxmargin.api.resampling.steps import UnshareableError, split_pipeline, transformed
from maxmargin.compute.arrays import Array
from maxmargin.estimators.core.base import warn
from maxmargin.selection.folds import Split

Result = TypeVar("Result")
ADVICE = "Raise max_iter, max_time or tol, or scale the columns."
#: Rows, and some fits on them.
Batches = Iterator[tuple[SharedRows, Fits]]


class Crossing:
    """A model, its data and its run, which make batches of any splits.

    It raises `UnshareableError`, or whatever the model does, where it cannot go on.
    """

    def __init__(self, model: Any, X: Any, y: Any, params: Any, run: Run) -> None:
        self.steps, self.estimator = split_pipeline(model)
        self.X, self.y, self.run = X, y, run
        self.n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        prefix = "" if model is self.estimator else f"{model.steps[-1][0]}__"
        name = f"{prefix}sample_weight"
        self._sample_weight = (params or {}).get(name)
        is_pairwise = self.estimator.__sklearn_tags__().input_tags.pairwise
        if set(params or ()) - {name} or (self.steps is not None and is_pairwise):
            raise UnshareableError
        if y is not None and np.ndim(y) != 1:
            raise UnshareableError

    def shared(self, X: Any = None, rows: Array | None = None) -> SharedRows:
        own = self.X if X is None else X
        return SharedRows(self.estimator, own, self.y, self._sample_weight, self.run, rows)

    def batches(self, splits: Iterable[Split]) -> Batches:
        """With the labels as they are."""
        if self.steps is None:
            shared = self.shared()
            for fits in fits_of(len(shared.data.y), splits, shared.fits_at_once):
                yield shared, fits
        else:
            for split in splits:
                yield from self.through_steps(split, None)

    def through_steps(self, split: Split, orders: Iterable[Array] | None) -> Batches:
        """One split in each of these orders. The steps are fitted once."""
        every = np.arange(self.n_rows)
        trained, held_out = every[split[0]], every[split[1]]
        rows = np.concatenate([trained, held_out])
        shared = self.shared(transformed(self.steps, self.X, self.y, trained, held_out), rows)
        places = np.split(np.arange(len(rows)), [len(trained)])
        one = Fits.of(len(rows), [(rows, places[0], places[1])])
        for some in in_batches([every] if orders is None else orders, shared.fits_at_once):
            yield shared, one.repeated(len(some), np.array(some)[:, rows])

    def scorer(self, scoring: Any) -> FoldScorer:
        if not hasattr(self.estimator, "score"):
            raise UnshareableError
        return FoldScorer(self.estimator, scoring)


def scores_of(
    scorer: FoldScorer, shared: SharedRows, fits: Fits, subsets: Sequence[Array] = ()
) -> Array:
    """One for each fit."""
    responses = shared.responses(fits, scorer.method, subsets)
    return scorer(shared.targets[fits.sources], responses, fits.starts, shared.classes)


def batched_or_plain(
    arguments: tuple[Any, Any, Any, Any],
    n_jobs: int | None,
    fits: Callable[[], int] | None,
    batched: Callable[[Crossing], Result],
    plain: Callable[[], Result],
) -> Result:
    """`arguments` are (model, X, y, params). Either way, what stops short makes one warning.

    After any failure it is `plain` that runs, so that errors and `error_score` are scikit-learn's.
    """
    try:
        if sklearn.get_config()["enable_metadata_routing"]:
            raise UnshareableError
        with running(split_pipeline(arguments[0])[1], n_jobs, fits) as run:
            result = batched(Crossing(*arguments, run))
    except Exception:
        pass
    else:
        if run.stopped_short:
            count = f"{run.stopped_short:,} of {run.problems:,} problems"
            warn(f"{count} stopped short of tol. {ADVICE}", ConvergenceWarning)
        return result
    return _with_one_warning(plain)


def _with_one_warning(plain: Callable[[], Result]) -> Result:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        result = plain()
    short = [each for each in caught if issubclass(each.category, ConvergenceWarning)]
    for each in caught:
        if each not in short:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    if short:
        warn(
            f"{len(short):,} of the fits stopped short. The first: {short[0].message}",
            ConvergenceWarning,
        )
    return result
