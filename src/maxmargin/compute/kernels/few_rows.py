"""Kernel values between many fixed rows and a few new ones, as when serving one request.

Tiles and panels pay off over many new rows. For a few, one matrix-vector product is quicker.
"""

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse, spans
from maxmargin.compute.centring import shifted
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.kernel import RBF, SIGMOID, Kernel
from maxmargin.compute.threads import Workers

# New rows up to which this beats filling a tile.
MOST_ROWS = 4
# Reading this many from memory takes about a millisecond, which repays starting a thread.
ENTRIES_A_THREAD = 1 << 21


class FewRowsKernel:
    """Fixed rows, held expanded, so that a request pays for its own rows alone."""

    def __init__(self, kernel: Kernel, rows: Matrix) -> None:
        self._expansion = expansion = Expansion.of(kernel, rows)
        self._points = expansion.points(rows)
        self._biases = expansion.biases(np.asarray((self._points**2).sum(axis=1)))
        self._shift = None if expansion.shift is None else dense(expansion.shift)

    def values(self, X: Matrix, workers: Workers) -> Array:
        """One row of values for each row of X."""
        expansion = self._expansion
        new = expansion.scale * shifted(dense(X), self._shift)
        if is_sparse(self._points):
            argument = np.array([self._points @ row for row in new])
        else:
            cuts = spans(len(self._points), max(1, ENTRIES_A_THREAD // max(new.shape[1], 1)))
            argument = np.hstack(workers.map(lambda span: new @ self._points[span].T, cuts))
        argument += self._biases
        argument += expansion.biases(np.einsum("ij,ij->i", new, new))[:, None]
        if expansion.form == RBF:
            return np.asarray(np.exp2(argument, out=argument))
        values = np.tanh(argument) if expansion.form == SIGMOID else argument**expansion.form
        return np.asarray(values)
