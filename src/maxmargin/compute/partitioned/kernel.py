"""The kernel matrix of partitioned rows.

For a product over many rows, those that have a coefficient are sent to the workers, and each
applies them to its own shards. A chunk's own values come from a copy of its rows here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, spans
from maxmargin.compute.centring import sample_rows
from maxmargin.compute.kernels.accuracy import Accuracy
from maxmargin.compute.kernels.choice import EXPANSION_SENSITIVITY, kernel_matrix
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.supplied import FunctionKernel
from maxmargin.compute.kernels.tiled import TiledKernel
from maxmargin.compute.partitioned.rows import PartitionedRows, stacked
from maxmargin.compute.partitioned.shard import Shard
from maxmargin.compute.threads import Workers

# Rows sent in one round: enough work to hide the round's cost, and little memory on a worker.
ROWS_SENT = 1 << 15


@dataclass(frozen=True, eq=False)
class _Plan:
    """Makes the kernel matrix of any rows, in the same way on every machine."""

    kernel: Kernel
    sample: Matrix
    is_float32: bool = False

    def matrix(self, X: Matrix, workers: Workers) -> TiledKernel:
        exact = kernel_matrix(self.kernel, X, workers, like=self.sample)
        return exact.rounded(workers) if self.is_float32 else exact


@dataclass(frozen=True, eq=False)
class Message:
    """Some rows and their coefficients, on their way to the workers."""

    plan: _Plan
    rows: Matrix
    coefficients: Array

    def applied(self, shard: Shard, own: Array) -> Array:
        """The two lines of a `bounded_product` with these of the shard's rows."""
        if len(own) == 0:
            return np.zeros((2, 0))
        matrix = self.plan.matrix(stacked([self.rows, shard.X[own]]), shard.workers)
        rows, columns = np.split(np.arange(len(self.coefficients) + len(own)), [-len(own)])
        return np.array(matrix.bounded_product(rows, self.coefficients, columns, shard.workers))


@dataclass(frozen=True, eq=False)
class _ShardFacts:
    diagonal: Array
    sensitivity: float
    #: The cost of a value, in each precision that suits these rows.
    costs: dict[np.dtype, float]


class PartitionedKernel(KernelMatrix):
    """Products go to the workers, and a chunk's own values stay here."""

    concurrent = False

    def __init__(self, X: PartitionedRows, plan: _Plan, facts: list[_ShardFacts]) -> None:
        self.X, self._plan, self._facts = X, plan, facts
        self.dtype = np.dtype(np.float32 if plan.is_float32 else np.float64)
        self.cost = max(each.costs[self.dtype] for each in facts)
        self.sensitivity = max(each.sensitivity for each in facts)
        #: The rows that have a copy here, in order, and that copy.
        self._near, self._copy = np.zeros(0, np.intp), plan.sample[:0]
        self._accuracy: Accuracy | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: PartitionedRows) -> "PartitionedKernel":
        plan = _Plan(kernel, sample_rows(X))
        return cls(X, plan, [each for each in X.each(_facts_of, plan) if each])

    def _diagonal(self) -> Array:
        return np.concatenate([each.diagonal for each in self._facts])

    def in_float32(self, workers: Workers) -> KernelMatrix:
        if not all(np.dtype(np.float32) in each.costs for each in self._facts):
            return self
        plan = _Plan(self._plan.kernel, self._plan.sample, is_float32=True)
        return PartitionedKernel(self.X, plan, self._facts)

    def nearby(self, rows: Array, workers: Workers) -> tuple[TiledKernel, Array]:
        near, places = np.unique(rows, return_inverse=True)
        self._near, self._copy = near, self._fetch(near)
        matrix = self._plan.matrix(self._copy, workers)
        if own := matrix.accuracy:
            # A cache may still hold values from an earlier copy, whose arithmetic was coarser.
            last = self._accuracy or own
            own = replace(own, eta=max(own.eta, last.eta), rho=max(own.rho, last.rho))
            matrix.accuracy = self._accuracy = own
        return matrix, places

    def product(self, rows: Array, coefficients: Array, columns: Array, workers: Workers) -> Array:
        return self.bounded_product(rows, coefficients, columns, workers)[0]

    def bounded_product(
        self, rows: Array, coefficients: Array, columns: Array, workers: Workers
    ) -> tuple[Array, Array]:
        wanted, places = np.unique(columns, return_inverse=True)
        totals, starts = np.zeros((2, len(wanted))), self.X.starts
        cuts = np.split(wanted, wanted.searchsorted(starts[1:-1]))
        own = [cut - first for cut, first in zip(cuts, starts, strict=False)]
        for message in self.messages(rows, coefficients) if len(columns) else ():
            totals += np.hstack(self.X.each(_applied, message, own=own))
        return totals[0, places], totals[1, places]

    def messages(self, rows: Array, coefficients: Array) -> Iterator[Message]:
        for span in spans(len(rows), ROWS_SENT):
            yield Message(self._plan, self._fetch(rows[span]), coefficients[span])

    def _fetch(self, rows: Array) -> Matrix:
        """Only the rows that are not here yet travel."""
        places, missing = self._near.searchsorted(rows), np.flatnonzero(~np.isin(rows, self._near))
        if len(missing) == 0:
            return self._copy[places]
        places[missing] = len(self._near) + np.arange(len(missing))
        return stacked([self._copy, self.X[rows[missing]]])[places]


def _facts_of(shard: Shard, plan: _Plan) -> _ShardFacts | None:
    if shard.X.shape[0] == 0:
        return None
    exact = plan.matrix(shard.X, shard.workers)
    # Other sets of these rows may be expanded, up to the limit that this one has passed.
    by_differences = isinstance(exact, FunctionKernel)
    sensitivity = EXPANSION_SENSITIVITY if by_differences else exact.sensitivity
    costs = {matrix.dtype: matrix.cost for matrix in (exact, exact.in_float32(shard.workers))}
    return _ShardFacts(exact.diagonal, sensitivity, costs)


def _applied(shard: Shard, own: Array, message: Message) -> Array:
    return message.applied(shard, own)
