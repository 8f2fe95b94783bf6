"""Kernel values that come from elsewhere: a stored matrix, or a function of two sets of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense, spans
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.tiled import Strip, TiledKernel
from maxmargin.compute.threads import Workers

# The diagonal is read from squares of this size: few calls, and little waste.
DIAGONAL_SQUARE = 64


class StoredKernel(TiledKernel):
    """A matrix in memory. Its values are served in float64."""

    cost = 2.0

    def __init__(self, values: Array) -> None:
        self._values = values

    def _diagonal(self) -> Array:
        return self._values.diagonal().astype(np.float64)

    def fill(self, rows: Array, strip: Strip, out: Array, start: int, workers: Workers) -> None:
        columns = strip.columns
        if self._values.dtype == out.dtype and self._values.flags.c_contiguous:
            _gather(self._values, rows, columns.view(np.uintp), out, start)
        else:
            out[:, start : start + len(columns)] = self._values[rows[:, None], columns]


@compiled
def _gather(values: Array, rows: Array, columns: Array, out: Array, start: int) -> None:
    for k in range(len(rows)):
        source, line = values[rows[k]], out[k, start:]
        for j in range(len(columns)):
            line[j] = source[columns[j]]


class FunctionKernel(TiledKernel):
    """function(A, B) gives one row of values for each row of A."""

    cost = 50.0
    tile = (1024, 1024)

    def __init__(
        self, function: Callable[[Any, Any], Any], rows: Any, columns: Any, concurrent: bool = False
    ) -> None:
        """A user's function need not be safe for threads, so it is not `concurrent`."""
        self.concurrent = concurrent
        self._function, self._rows, self._columns = function, rows, columns

    def _diagonal(self) -> Array:
        every = np.arange(self._rows.shape[0])
        squares = (every[span] for span in spans(len(every), DIAGONAL_SQUARE))
        return np.concatenate([self._values(rows, rows).diagonal() for rows in squares])

    def against(self, X: Matrix, workers: Workers) -> KernelMatrix:
        return FunctionKernel(self._function, self._rows, X, self.concurrent)

    def fill(self, rows: Array, strip: Strip, out: Array, start: int, workers: Workers) -> None:
        out[:, start : start + len(strip)] = self._values(rows, strip.columns).T

    def _values(self, rows: Array, columns: Array) -> Array:
        return values_of(self._function, self._columns[columns], self._rows[rows])


def values_of(function: Callable[[Any, Any], Any], A: Any, B: Any) -> Array:
    """function(A, B), checked."""
    values = dense(function(A, B))
    if values.shape != (A.shape[0], B.shape[0]):
        raise ValueError(
            f"The kernel function returned shape {values.shape} for {A.shape[0]} rows "
            f"against {B.shape[0]}; it must return one value for each pair of rows."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values.astype(np.float64, copy=False)
