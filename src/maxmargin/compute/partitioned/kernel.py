"""The kernel matrix of partitioned rows.

Nearly all of a large fit's work is the product that carries a chunk's change to every other row.
The rows that moved are sent to the workers, and each applies them to its own shards. The chunk's
own values come from a copy of its rows here.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, spans
from maxmargin.compute.centring import sample_rows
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

    def matrix(self, X: Matrix) -> KernelMatrix:
        exact = kernel_matrix(self.kernel, X, like=self.sample)
        assert isinstance(exact, TiledKernel)
        return exact.rounded() if self.is_float32 else exact


@dataclass(frozen=True, eq=False)
class _ShardFacts:
    diagonal: Array
    sensitivity: float
    #: The cost of a value, in each precision that suits these rows.
    costs: dict[np.dtype, float]


class PartitionedKernel(KernelMatrix):
    """Products over all the rows go to the workers, and a chunk's own values stay here."""

    concurrent = False

    def __init__(self, X: PartitionedRows, plan: _Plan, facts: list[_ShardFacts]) -> None:
        self._X, self._plan, self._facts = X, plan, facts
        self.dtype = np.dtype(np.float32 if plan.is_float32 else np.float64)
        self.cost = max(each.costs[self.dtype] for each in facts)
        self.sensitivity = max(each.sensitivity for each in facts)
        #: Each row's place in the copy here, or −1.
        self._places = np.full(X.shape[0], -1)
        self._near_rows, self._near = plan.sample[:0], plan.matrix(plan.sample)

    @classmethod
    def of(cls, kernel: Kernel, X: PartitionedRows) -> "PartitionedKernel":
        plan = _Plan(kernel, sample_rows(X))
        return cls(X, plan, [each for each in X.each(_facts_of, plan) if each])

    def _diagonal(self) -> Array:
        return np.concatenate([each.diagonal for each in self._facts])

    def in_float32(self) -> KernelMatrix:
        if not all(np.dtype(np.float32) in each.costs for each in self._facts):
            return self
        plan = _Plan(self._plan.kernel, self._plan.sample, is_float32=True)
        return PartitionedKernel(self._X, plan, self._facts)

    def nearby(self, rows: Array) -> tuple[KernelMatrix, Array]:
        distinct = np.unique(rows)
        self._near_rows = self._fetch(distinct)
        self._near = self._plan.matrix(self._near_rows)
        self._places[:] = -1
        self._places[distinct] = np.arange(len(distinct))
        return self._near, self._places[rows]

    def block(
        self, rows: Array, columns: Array, out: Array, workers: Workers, start: int = 0
    ) -> None:
        if not self._are_near(rows, columns):
            self.nearby(np.concatenate([rows, columns]))
        self._near.block(self._places[rows], self._places[columns], out, workers, start)

    def product(self, rows: Array, coefficients: Array, columns: Array, workers: Workers) -> Array:
        if self._are_near(rows, columns):
            rows, columns = self._places[rows], self._places[columns]
            return self._near.product(rows, coefficients, columns, workers)
        wanted, total = np.zeros(self._X.shape[0], bool), np.zeros(self._X.shape[0])
        wanted[columns] = True
        for span in spans(len(rows), ROWS_SENT):
            sent = self._plan, self._fetch(rows[span]), coefficients[span]
            replies = self._X.each(_product, *sent, np.packbits(wanted), self._X.starts)
            total[wanted] += np.concatenate(replies)
        return np.asarray(total[columns])

    def bounded_product(
        self, rows: Array, coefficients: Array, columns: Array, workers: Workers
    ) -> tuple[Array, Array]:
        error = np.inf if self._plan.is_float32 else 0.0
        return self.product(rows, coefficients, columns, workers), np.full(len(columns), error)

    def _are_near(self, rows: Array, columns: Array) -> bool:
        return bool(min(self._places[some].min(initial=0) for some in (rows, columns)) >= 0)

    def _fetch(self, rows: Array) -> Matrix:
        """Only the rows that are not here yet travel."""
        places = self._places[rows]
        missing = np.flatnonzero(places < 0)
        if len(missing) == 0:
            return self._near_rows[places]
        places[missing] = self._near_rows.shape[0] + np.arange(len(missing))
        return stacked([self._near_rows, self._X[rows[missing]]])[places]


def _facts_of(shard: Shard, plan: _Plan) -> _ShardFacts | None:
    if shard.X.shape[0] == 0:
        return None
    exact = plan.matrix(shard.X)
    # Other sets of these rows may be expanded, up to the limit that this one has passed.
    by_differences = isinstance(exact, FunctionKernel)
    sensitivity = EXPANSION_SENSITIVITY if by_differences else exact.sensitivity
    costs = {matrix.dtype: matrix.cost for matrix in (exact, exact.in_float32())}
    return _ShardFacts(exact.diagonal, sensitivity, costs)


def _product(
    shard: Shard, plan: _Plan, sent: Matrix, coefficients: Array, wanted: Array, starts: Array
) -> Array:
    first, end = starts[shard.index : shard.index + 2]
    bits = np.unpackbits(wanted[first // 8 : end // 8 + 1])
    own = np.flatnonzero(bits[first % 8 :][: end - first])
    if len(own) == 0:
        return np.zeros(0)
    matrix, count = plan.matrix(stacked([sent, shard.X[own]])), len(coefficients)
    rows, columns = np.arange(count), count + np.arange(len(own))
    return matrix.product(rows, coefficients, columns, shard.workers)
