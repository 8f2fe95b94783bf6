"""A matrix whose rows lie on the workers, in order, a shard at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.partitioned.shard import Shard, Step
from maxmargin.messages import missing_extra

Reply = TypeVar("Reply")


class LostShardsError(Exception):
    """Some shards have been loaded afresh, and so have no `state`."""


class Rounds(Protocol):
    """The part of `cluster.Cluster` that is used here, without waiting for Dask to load."""

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        merge: Any = None,
        own: Sequence[Any] = (),
    ) -> list[Any]: ...


def require_dask() -> None:
    if not all(map(find_spec, ("dask", "distributed"))):
        raise missing_extra("Training on a cluster needs", "dask")


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """Stands for X in a fit. It fetches the rows that it is asked for, and never all of them."""

    cluster: Rounds
    #: Each shard's first row, and then the number of rows.
    starts: Array
    width: int
    #: What turns the shards' own rows into those of this matrix.
    steps: tuple[Step, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), self.width

    def transformed(self, step: Step, width: int) -> "PartitionedRows":
        return replace(self, width=width, steps=(*self.steps, step))

    def each(
        self, function: Callable[..., Reply], *arguments: Any, own: Sequence[Any] = ()
    ) -> list[Reply]:
        """`function(shard, *arguments)` for each shard. It must not depend on `shard.state`."""
        while True:
            with suppress(LostShardsError):
                return self.cluster.call(function, arguments, own=own)

    def total(self, function: Callable[..., Reply], *arguments: Any, merge: Any) -> Reply:
        """The sum of the replies, which each worker begins. May raise `LostShardsError`."""
        whole: Reply = reduce(merge, self.cluster.call(function, arguments, merge))
        return whole

    def __getitem__(self, rows: Array | slice) -> Matrix:
        """Fetch these rows."""
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        wanted, order = np.unique(rows, return_inverse=True)
        matrices = self.each(_take, wanted, self.starts)
        X = stacked([each for each in matrices if each.shape[1]])[order]  # an empty shard has none
        return reduce(lambda X, step: step(X), self.steps, X)

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise ValueError("This needs all the rows in one place, so it does not work on Dask data.")


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    """One above another: sparse if any is."""
    if not any(map(is_sparse, matrices)):
        return np.concatenate(matrices)
    return scipy.sparse.vstack(list(map(scipy.sparse.csr_matrix, matrices)), format="csr")


def _take(shard: Shard, wanted: Array, starts: Array) -> Matrix:
    first, end = wanted.searchsorted(starts[shard.index : shard.index + 2])
    return shard.X[wanted[first:end] - starts[shard.index]]
