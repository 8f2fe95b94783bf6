"""What the `probability` parameter means: which rows are held out to fit the sigmoids."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from maxmargin.compute.arrays import Array
from maxmargin.selection.folds import Split, forward_splits, splits_by
from maxmargin.training.subproblems import Dataset

# A sigmoid fitted to m rows adds about 1 / m to the log loss. So one fold is enough: the smallest
# part of the data, from a third down to a fifth, that has this many rows in all and of a class.
ENOUGH_ROWS, ENOUGH_OF_A_CLASS = 1000, 100
FEWEST_FOLDS, MOST_FOLDS = 3, 5
# Data with less than this share of enough cannot spare a third, and needs every row scored.
SCARCE = 0.5


def calibration_splits(probability: Any, data: Dataset, seed: Any) -> list[Split]:
    """Every split of the user's splitter; or, for True, as few rows as the sigmoids need."""
    every_row = np.arange(len(data.y))
    if not isinstance(probability, bool | np.bool_):
        try:
            splits = check_cv(probability).split(every_row[:, None], data.y, data.groups)
            return [(every_row[kept], every_row[held_out]) for kept, held_out in splits]
        except (IndexError, TypeError) as error:
            raise ValueError(f"The splits in probability do not fit X: {error}.") from error
    if data.times is not None:
        rows = every_row[data.sample_weights > 0]
        groups = None if data.groups is None else data.groups[rows]
        forward = forward_splits(data.times[rows], MOST_FOLDS, groups)
        return [(rows[kept], rows[held_out]) for kept, held_out in forward]
    # Like every other result of a fit, probabilities are the same each time unless asked not to be.
    rows = check_random_state(seed or 0).permutation(every_row[data.sample_weights > 0])
    counts = np.unique(data.y[rows], return_counts=True)[1]
    typical = np.sort(counts)[(len(counts) - 1) // 2]
    plenty = min(len(rows) / ENOUGH_ROWS, typical / ENOUGH_OF_A_CLASS)
    n_folds, used = min(max(int(plenty), FEWEST_FOLDS), MOST_FOLDS), 1
    # Groups can differ in anything, so each must have its turn.
    if plenty < SCARCE or data.groups is not None:
        n_folds = used = MOST_FOLDS
    if data.groups is not None:
        folds = _ranks_of_groups(data.groups[rows]) % n_folds
    else:
        # A class of one row is in no fold, so that it always trains.
        alone = np.bincount(data.y[rows])[data.y[rows]] == 1
        folds = np.where(alone, -1, _ranks_in_class(data.y[rows]) % n_folds)
    return list(splits_by(folds, rows, used))


def _ranks_in_class(y: Array) -> Array:
    order, counts = np.argsort(y, kind="stable"), np.bincount(y)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def _ranks_of_groups(groups: Array) -> Array:
    """Each row's group, numbered in the order of first appearance."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[group])
