"""Dask collections as partitions of whole rows, and predictions that stay lazy."""

import math
from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def refuse_dask(X: Any) -> None:
    """NumPy and scikit-learn would collect it without a word."""
    if is_dask(X):
        raise ValueError(
            "This does not work on Dask data. If the data fits in memory, pass X.compute()."
        )


def partitions_of_rows(X: Any) -> tuple[list[Any], tuple[float, ...]]:
    """A delayed value for each partition, and their lengths: NaN where they are not known."""
    if not hasattr(X, "to_delayed") or not hasattr(X, "ndim") or X.ndim not in (1, 2):
        raise ValueError(f"Expected a Dask array or data frame of rows; got {X!r}.")
    if not hasattr(X, "chunks") or hasattr(X, "divisions"):
        return X.to_delayed(), (math.nan,) * X.npartitions
    # Unfused, so that a step which X and y share is taken once.
    X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return list(X.to_delayed(optimize_graph=False).ravel()), X.chunks[0]


def plain_partition(partition: Any) -> Any:
    """Dask's own sparse partitions are the `sparse` package's, which scikit-learn does not take."""
    is_foreign = type(partition).__module__.partition(".")[0] == "sparse"
    return partition.asformat("coo").tocsr() if is_foreign else partition


def aligned_partitions(column: Any, name: str, lengths: tuple[float, ...]) -> list[Any]:
    """Labels or weights, cut where X is."""
    from dask.delayed import delayed

    if column is None or np.isscalar(column):
        return [column] * len(lengths)
    column = column if is_dask(column) else np.asarray(column)
    size = math.nan if hasattr(column, "divisions") else column.shape[0]
    if math.isnan(size + sum(lengths)):
        if is_dask(column) and len(partitions := partitions_of_rows(column)[0]) == len(lengths):
            return partitions
        raise ValueError(
            f"The lengths of the partitions are not known, so {name} must be a Dask collection "
            f"with the same {len(lengths)} partitions as X."
        )
    if size != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has {size}.")
    if is_dask(column):
        return partitions_of_rows(column.rechunk({0: lengths}))[0]
    edges = pairwise(np.cumsum([0, *lengths]))
    return [delayed(column[start:end], traverse=False) for start, end in edges]


def computed(*columns: Any) -> tuple[Any, ...]:
    """Predictions, labels or weights: a number a row, brought here in one pass."""
    from dask.base import compute

    arrays = (each.to_dask_array() if hasattr(each, "divisions") else each for each in columns)
    return tuple(compute(*arrays))


def by_partition(method: Method) -> Method:
    """Given Dask rows, this method of an estimator returns a Dask array, and computes nothing."""

    @wraps(method)
    def lazily(estimator: Any, X: Any) -> Any:
        return _mapped(estimator, method.__name__, X) if is_dask(X) else method(estimator, X)

    return cast(Method, lazily)


def _mapped(estimator: Any, name: str, X: Any) -> Any:
    import dask.array
    from dask.delayed import delayed

    partitions, lengths = partitions_of_rows(X)
    # A made-up row checks the columns now, and shows the result's type.
    row = X._meta_nonempty if hasattr(X, "divisions") else np.zeros((1, *X.shape[1:]))
    empty = getattr(estimator, name)(row)[:0]
    # A copy, so that a later fit does not change this result.
    shared = delayed(copy(estimator), traverse=False)
    results = (delayed(_apply)(shared, name, partition, empty) for partition in partitions)
    shapes = [(length, *empty.shape[1:]) for length in lengths]
    arrays = map(partial(dask.array.from_delayed, meta=empty), results, shapes)
    return dask.array.concatenate(list(arrays))


def _apply(estimator: Any, name: str, partition: Any, empty: Any) -> Any:
    return getattr(estimator, name)(plain_partition(partition)) if partition.shape[0] else empty
