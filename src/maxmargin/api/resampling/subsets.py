"""`subset_scores`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import _safe_indexing, indexable

from maxmargin.api.resampling.crossing import Crossing, batched_or_plain, scores_of
from maxmargin.api.resampling.fits import Fits, in_batches
from maxmargin.api.resampling.functions import splitter_of
from maxmargin.api.resampling.metrics import FoldScorer
from maxmargin.api.resampling.shared import SharedRows
from maxmargin.api.resampling.steps import is_columnwise
from maxmargin.compute.arrays import Array, is_sparse
from maxmargin.estimators.core.access import recipe_of
from maxmargin.messages import listed
from maxmargin.training.batch.methods import suits_layers

# The Gram matrices of one batch of subsets: 8 MB.
LAYER_ENTRIES = 1 << 20


def subset_scores(
    model: Any,
    X: Any,
    y: Any,
    subsets: Iterable[Any],
    cv: Any = 5,
    *,
    groups: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Array:
    """A cross-validated score for each subset of the columns, as a searchlight needs.

    Score k is `cross_val_score(model, X[:, subsets[k]], y, ...).mean()`. Every subset gets the
    same folds.

    Parameters
    ----------
    model : estimator
        One of ours, or a `Pipeline` that ends in one. It is not changed.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    subsets : iterable
        Each is a list of columns' positions, a Boolean mask, or a list of a data frame's names.
        They may overlap, and differ in size.
    cv, groups, scoring, n_jobs, verbose
        As in `cross_val_score`.

    Returns
    -------
    array of shape (n_subsets,)

    Raises
    ------
    ValueError
        If a subset is empty, or names a column that X lacks. A fit's own error is raised too.
    """
    cv = splitter_of(cv, model, X, y)
    X, y = indexable(X if hasattr(X, "shape") else np.asarray(X), y)
    if len(X.shape) != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if model.__sklearn_tags__().input_tags.pairwise:
        raise ValueError("A precomputed kernel has no columns to choose from. Name a kernel.")
    names = {name: place for place, name in enumerate(getattr(X, "columns", ()))}
    lists = [_positions(own, number, X.shape[1], names) for number, own in enumerate(subsets)]
    splits = list(cv.split(X, y, groups))
    if not lists:
        return np.zeros(0)

    def batched(crossing: Crossing) -> Array:
        scorer = crossing.scorer(scoring)
        if is_columnwise(crossing.steps) and suits_layers(recipe_of(crossing.estimator), len(y)):
            by_fold = [_layered(scorer, *batch, lists) for batch in crossing.batches(splits)]
            return np.asarray(np.hstack(by_fold).mean(axis=1))

        def by_fold_of(columns: Any) -> Array:
            batches = Crossing(model, columns, y, None, crossing.run).batches(splits)
            return np.concatenate([scores_of(scorer, *batch) for batch in batches])

        return _one_by_one(by_fold_of, X, lists)

    def plain() -> Array:
        settings = {"cv": splits, "scoring": scoring, "n_jobs": n_jobs, "error_score": "raise"}
        by_fold_of = partial(model_selection.cross_val_score, model, y=y, **settings)
        return _one_by_one(by_fold_of, X, lists)

    fits = (lambda: len(lists) * len(splits)) if verbose else None
    return batched_or_plain((model, X, y, None), n_jobs, fits, batched, plain)


def _layered(scorer: FoldScorer, shared: SharedRows, fits: Fits, lists: list[Array]) -> Array:
    """By subset and fit."""
    most = min(LAYER_ENTRIES // len(shared.data.y) ** 2, shared.fits_at_once // len(fits.orders))
    batches = in_batches(lists, max(most, 1))
    scores = [scores_of(scorer, shared, fits.repeated(len(some)), some) for some in batches]
    return np.concatenate(scores).reshape(len(lists), -1)


def _one_by_one(by_fold_of: Callable[[Any], Array], X: Any, lists: list[Array]) -> Array:
    X, means = X.tocsc() if is_sparse(X) else X, np.empty(len(lists))
    for number, columns in enumerate(lists):
        try:
            means[number] = by_fold_of(_safe_indexing(X, columns, axis=1)).mean()
        except ValueError as error:
            own = listed(columns.tolist())
            error.add_note(f"This is in subset {number}, whose columns 0, 1, … are X's {own}.")
            raise
    return means


def _positions(subset: Any, number: int, width: int, names: dict[Any, int]) -> Array:
    given, where = np.asarray(subset), f"Subset {number} (counted from 0)"
    if given.ndim != 1:
        raise ValueError(f"{where} must be a list of columns; got {subset!r:.60}.")
    if given.dtype == bool:
        if len(given) != width:
            raise ValueError(f"{where} is a mask of {len(given)} columns, but X has {width}.")
        given = np.flatnonzero(given)
    if len(given) == 0:
        raise ValueError(f"{where} has no columns.")
    if given.dtype.kind in "iu":
        lacking = given[(given >= width) | (given < -width)].tolist()
    else:
        lacking = [name for name in given.tolist() if name not in names]
        given = np.array([names.get(name, 0) for name in given.tolist()])
    if lacking:
        raise ValueError(f"{where} names the column {lacking[0]!r}, which X lacks.")
    return given.astype(np.intp) % width
