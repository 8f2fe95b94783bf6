"""The fits of a cross-validation as arrays: scikit-learn's folds, and its shuffles for a seed."""

from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection as splitters
from sklearn.utils import _safe_indexing

from maxmargin.compute.arrays import Array
from maxmargin.compute.ragged import starts_of
from maxmargin.selection.folds import Split

_BLIND_TO_LABELS = (
    splitters.GroupKFold,
    splitters.GroupShuffleSplit,
    splitters.KFold,
    splitters.LeaveOneGroupOut,
    splitters.LeaveOneOut,
    splitters.LeavePGroupsOut,
    splitters.LeavePOut,
    splitters.PredefinedSplit,
    splitters.RepeatedKFold,
    splitters.ShuffleSplit,
    splitters.TimeSeriesSplit,
    type(splitters.check_cv([])),
)


class Fits(NamedTuple):
    """Some fits on the same rows."""

    #: By fit and row: the row whose label it takes, and how many times it is trained on.
    orders: Array
    trained: Array
    #: Fit k holds out `held_out[starts[k] : starts[k + 1]]`.
    starts: Array
    held_out: Array

    @classmethod
    def of(cls, n_rows: int, triples: Iterable[tuple[Array, ...]]) -> "Fits":
        """From each fit's order, training rows and held-out rows."""
        orders, trained, held_out = zip(*triples, strict=True)
        every = np.arange(n_rows)
        counts = [np.bincount(every[rows], minlength=n_rows) for rows in trained]
        lists = [every[rows] for rows in held_out]
        starts = starts_of(np.array([len(rows) for rows in lists]))
        return cls(np.array(orders), np.array(counts), starts, np.concatenate(lists))

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @property
    def sources(self) -> Array:
        """For each held-out row, the row whose label it takes."""
        return self.orders[np.arange(len(self.orders)).repeat(self.sizes), self.held_out]

    def repeated(self, times: int, orders: Array | None = None) -> "Fits":
        """All of them, so many times over; each time in the next of `orders`, if given."""
        own = (
            np.tile(self.orders, (times, 1))
            if orders is None
            else orders.repeat(len(self.orders), 0)
        )
        starts = starts_of(np.tile(self.sizes, times))
        return Fits(own, np.tile(self.trained, (times, 1)), starts, np.tile(self.held_out, times))


def in_batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def fits_of(n_rows: int, splits: Iterable[Split], most: int) -> Iterator[Fits]:
    """With the labels as they are, at most so many at a time."""
    every = np.arange(n_rows)
    return (Fits.of(n_rows, ((every, *own) for own in some)) for some in in_batches(splits, most))


def permutations(n_rows: int, groups: Any, count: int, random: Any) -> Iterator[Array]:
    """The rows in their order, and then `count` shuffles of them, each within its groups."""
    members = [np.arange(n_rows)]
    if groups is not None:
        members = [np.flatnonzero(np.asarray(groups) == group) for group in np.unique(groups)]
    yield np.arange(n_rows)
    for _ in range(count):
        order = np.arange(n_rows)
        for rows in members:
            order[rows] = random.permutation(rows)
        yield order


def has_fixed_folds(cv: Any) -> bool:
    """Whether it gives the same splits at every call, whatever the labels."""
    return type(cv) in _BLIND_TO_LABELS and _repeats_itself(cv)


def _repeats_itself(cv: Any) -> bool:
    is_random = getattr(cv, "shuffle", hasattr(cv, "random_state"))
    return not is_random or isinstance(cv.random_state, Integral)


def permuted_splits(
    cv: Any, X: Any, y: Any, groups: Any, orders: Iterable[Array]
) -> Iterator[tuple[Array, Array, Array]]:
    """Each order with each of its splits."""
    for order in orders:
        for trained, held_out in cv.split(X, _safe_indexing(y, order), groups):
            yield order, trained, held_out


def permuted_fits(
    cv: Any, X: Any, y: Any, groups: Any, orders: Iterable[Array], most: int
) -> Iterator[Fits]:
    """The same as arrays. A splitter's checks cost more than a fit, so it is seldom asked."""
    n_rows, folds = len(y), cv.get_n_splits(X, y, groups)
    if has_fixed_folds(cv) and folds <= most:
        (fixed,) = fits_of(n_rows, cv.split(X, y, groups), folds)
        for some in in_batches(orders, most // folds):
            yield fixed.repeated(len(some), np.array(some))
    elif type(cv) is splitters.StratifiedKFold and _repeats_itself(cv) and folds <= most:
        strata = _Strata(cv, X, y, groups)
        yield from (strata.fits(np.array(some)) for some in in_batches(orders, most // folds))
    else:
        for some in in_batches(permuted_splits(cv, X, y, groups, orders), most):
            yield Fits.of(n_rows, some)


class _Strata:
    """`StratifiedKFold` takes the classes in order of appearance, and deals out each one's rows in
    their order. So labellings whose classes have the same sizes, in that order, share a deal."""

    def __init__(self, cv: Any, X: Any, y: Any, groups: Any) -> None:
        self._cv, self._X, self._y, self._groups = cv, X, y, groups
        _, self._codes, self._sizes = np.unique(y, return_inverse=True, return_counts=True)
        self._deals: dict[bytes, Array] = {}

    def fits(self, orders: Array) -> Fits:
        labels, folds = self._codes[orders], self._cv.n_splits
        by_class = np.argsort(labels, axis=1, kind="stable")
        firsts = by_class[:, starts_of(self._sizes)[:-1]]
        by_appearance = np.argsort(np.take_along_axis(firsts, labels, 1), axis=1, kind="stable")
        sizes, fold_of = self._sizes[firsts.argsort(axis=1)], np.empty_like(orders)
        # With many classes of unequal size few deals recur, and they must not pile up.
        self._deals = self._deals if len(self._deals) <= len(orders) else {}
        for order, key, rows, own in zip(
            orders, map(bytes, sizes), by_appearance, fold_of, strict=True
        ):
            if key not in self._deals:
                splits = self._cv.split(self._X, _safe_indexing(self._y, order), self._groups)
                for fold, (_, held_out) in enumerate(splits):
                    own[held_out] = fold
                self._deals[key] = own[rows]
            own[rows] = self._deals[key]
        held = (fold_of[:, None] == np.arange(folds)[:, None]).reshape(-1, orders.shape[1])
        return Fits(
            orders.repeat(folds, 0),
            ~held,
            starts_of(held.sum(axis=1)),
            np.flatnonzero(held) % held.shape[1],
        )
