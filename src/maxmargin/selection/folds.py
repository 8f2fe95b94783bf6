"""Cross-validation: folds of the rows, and each row's result from a model that never saw it.

A search takes the same `Split`s, and solves them together so that they share kernel values.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from maxmargin.compute.arrays import Array

#: The rows to train on, and the rows held out.
Split = tuple[Array, Array]
Result = TypeVar("Result")


def shuffled_splits(
    n_rows: int, count: int, seed: int, labels: Array | None = None
) -> Iterator[Split]:
    """Each row is held out once, and each label is spread evenly."""
    order = np.random.default_rng(seed).permutation(n_rows)
    if labels is not None:
        order = order[np.argsort(labels[order], kind="stable")]
    fold_of = np.empty(n_rows, np.intp)
    fold_of[order] = np.arange(n_rows) % count
    return splits_by(fold_of, np.arange(n_rows), count)


def splits_by(fold_of: Array, rows: Array, count: int) -> Iterator[Split]:
    """The first `count` folds. `fold_of` has one for each of these rows, whose order is kept."""
    return ((rows[fold_of != fold], rows[fold_of == fold]) for fold in range(count))


def in_row_order(results: Sequence[Array], held_out: Sequence[Array]) -> Array:
    return np.concatenate(results)[np.argsort(np.concatenate(held_out))]


def out_of_fold(
    splits: Iterable[Split],
    predict: Callable[[Array, Array], Any],
    pool: Callable[[Sequence[Any], Sequence[Array]], Result],
) -> Result:
    """`predict` trains on a split and predicts its held-out rows. `pool` joins its results."""
    done = [(predict(trained, held_out), held_out) for trained, held_out in splits]
    return pool(*zip(*done, strict=True))
