"""Training data that stays on a Dask cluster: checked there, partition by partition.

For a kernel, the labels and weights come to the client, as the solver's vectors do. For a linear
model they stay too, and the client has a `SummarisedDataset`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_array

from maxmargin.compute.arrays import Array, is_sparse
from maxmargin.compute.kernels.distances.domain import NegativeEntryError, negative_column
from maxmargin.compute.partitioned.rows import PartitionedRows
from maxmargin.compute.partitioned.shard import Shard
from maxmargin.estimators.dask.collections import (
    aligned_partitions,
    is_dask,
    partitions_of_rows,
    plain_partition,
)
from maxmargin.estimators.validation import inputs
from maxmargin.training.recipe import Recipe


class HeldData(NamedTuple):
    """What the client knows of the data that the workers hold."""

    rows: PartitionedRows
    names: tuple[Any, ...] | None
    y: Array | None
    sample_weights: Array
    #: Whether `y` and `sample_weights` are a summary, and not one for each row.
    is_summary: bool


@dataclass(frozen=True)
class _Layout:
    rows: int
    width: int = 0
    names: tuple[Any, ...] | None = None


def check_supported(
    name: str, recipe: Recipe, parameters: Mapping[str, Any], is_calibrated: bool
) -> None:
    """Refuse, before any data is read, a fit that no partitioned solver can do."""
    is_linear = _is_linear(recipe)
    obstacles = {
        name: not recipe.is_exact,  # the other methods visit one row at a time
        "A precomputed or callable kernel": recipe.kernel.is_supplied,
        f"{name} with the linear kernel": is_linear and "nu" in parameters,
        "A linear hard margin": is_linear and parameters.get("C") == np.inf,
        "multi_class='crammer_singer'": recipe.scheme == "crammer_singer",
        "probability= for a linear model": is_linear and is_calibrated,
    }
    for what, applies in obstacles.items():
        if applies:
            raise ValueError(
                f"{what} does not work on Dask data. If the data fits in memory, pass X.compute()."
            )


def _is_linear(recipe: Recipe) -> bool:
    return recipe.kernel.is_linear or recipe.landmarks is not None


@contextmanager
def held_on_cluster(X: Any, y: Any, sample_weights: Any, recipe: Recipe) -> Iterator[HeldData]:
    """The workers hold the rows until the block ends."""
    from dask.delayed import delayed

    from maxmargin.compute.partitioned.cluster import Cluster

    cut_X, lengths = partitions_of_rows(X)
    cut_y = aligned_partitions(y, "y", lengths)
    cut_weights = aligned_partitions(sample_weights, "sample_weight", lengths)
    partitions = list(map(delayed(_Partition), cut_X, cut_y, cut_weights))
    has_classes, is_summary = recipe.formulation.task == "classification", _is_linear(recipe)
    sources = list(filter(is_dask, (X, y, sample_weights)))
    cluster = Cluster(partitions, partial(_unpack, has_classes), sources)
    try:
        layouts = cluster.open()
        layout = _common(layouts, X)
        starts = np.cumsum([0, *(each.rows for each in layouts)])
        rows = PartitionedRows(cluster, starts, layout.width)
        if not recipe.kernel.family.takes_negatives:
            _refuse_negatives(rows, recipe, layout.names)
        found = rows.each(_summary, has_classes) if is_summary else rows.each(_labels)
        labels, totals = zip(*filter(None, found), strict=True)
        sample_weights = inputs.checked_weights(np.concatenate(totals), sum(map(len, totals)))
        y = None if y is None else _joined(labels)
        yield HeldData(rows, layout.names, y, sample_weights, is_summary)
    finally:
        cluster.close()


def _refuse_negatives(rows: PartitionedRows, recipe: Recipe, names: tuple[Any, ...] | None) -> None:
    if columns := [column for column in rows.each(_negative_column) if column is not None]:
        raise NegativeEntryError(recipe.kernel, min(columns), names)


def _negative_column(shard: Shard) -> int | None:
    return negative_column(shard.X)


class _Partition:
    """Unlike a tuple, it keeps its contents from Dask's inspection."""

    def __init__(self, X: Any, y: Any, sample_weights: Any) -> None:
        self.X, self.y, self.sample_weights = X, y, sample_weights

    def __sizeof__(self) -> int:
        from dask.sizeof import sizeof

        return int(sizeof((self.X, self.y, self.sample_weights)))


def _unpack(has_classes: bool, index: int, partition: _Partition) -> tuple[Any, _Layout]:
    X, y, count = partition.X, partition.y, partition.X.shape[0]
    names = tuple(X.columns) if hasattr(X, "columns") else None
    try:
        if count == 0 and (y is None or len(y) == 0):
            return (np.zeros((0, 0)), None, np.zeros(0)), _Layout(0)
        X = check_array(plain_partition(X), accept_sparse="csr", ensure_all_finite=False)
        X = inputs.checked_matrix(X)
        if y is not None:
            y = inputs.checked_column(y, count)
            y = y if has_classes else inputs.checked_targets(y)
        sample_weights = inputs.clipped_weights(partition.sample_weights, count)
    except ValueError as error:
        raise ValueError(f"Partition {index} (counted from 0): {error}") from None
    X = X if is_sparse(X) else np.ascontiguousarray(X)
    return (X, y, sample_weights), _Layout(count, X.shape[1], names)


def _common(layouts: list[_Layout], X: Any) -> _Layout:
    filled = [(index, layout) for index, layout in enumerate(layouts) if layout.rows]
    if not filled:
        raise ValueError("X has no rows: all of its partitions are empty.")
    first, common = filled[0]
    for index, layout in filled:
        if (layout.width, layout.names) != (common.width, common.names):
            differing = attrgetter("width" if layout.width != common.width else "names")
            theirs, ours = differing(layout), differing(common)
            raise ValueError(
                f"The partitions' columns disagree: partition {index} has {theirs}, "
                f"but partition {first} has {ours}."
            )
    for index, (layout, stated) in enumerate(zip(layouts, partitions_of_rows(X)[1], strict=True)):
        if layout.rows != stated and not np.isnan(stated):
            raise ValueError(f"Partition {index} has {layout.rows} rows, but X claims {stated}.")
    return common


def _joined(labels: tuple[Array, ...]) -> Array:
    """NumPy would turn numbers into text to match."""
    if len({each.dtype.kind in "biuf" for each in labels}) > 1:
        labels = tuple(each.astype(object) for each in labels)
    return np.concatenate(labels)


def _labels(shard: Shard) -> tuple[Array | None, Array] | None:
    return (shard.y, shard.sample_weights) if len(shard.sample_weights) else None


def _summary(shard: Shard, has_classes: bool) -> tuple[Array, Array] | None:
    if shard.y is None:
        return None
    if has_classes:
        classes, codes = inputs.encoded_labels(shard.y)
        return classes, np.bincount(codes, shard.sample_weights)
    weighted = shard.y[shard.sample_weights > 0]
    if len(weighted) == 0:
        return shard.y[:1], shard.sample_weights[:1]
    return np.quantile(weighted, [0, 0.5, 1]), np.ones(3)
