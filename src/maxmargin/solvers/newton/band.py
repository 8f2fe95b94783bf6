"""The matrix A of a linear problem's terms, and the Hessian Aᵀ diag(curvature) A of its loss.

A term's line of A is its row of X, followed by its entries in the offsets' columns.
"""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.threads import Workers

# Taking terms out of a sum cancels. It is made afresh before that can cost more than two digits.
MOST_CANCELLATION = 100


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """A, which maps a point to its terms' scores. `adjoint` is Aᵀ."""

    X: Design
    rows: Array
    #: The offsets' columns, one a line.
    offsets: Array
    workers: Workers

    def take(self, terms: Array) -> "TermMatrix":
        return replace(self, rows=self.rows[terms], offsets=self.offsets.take(terms, axis=1))

    def scores(self, point: Array) -> Array:
        d = self.X.shape[1]
        scores = self.X.times(point[:d], self.workers, self.rows)
        scores += np.dot(point[d:], self.offsets)
        return scores

    def adjoint(self, beta: Array) -> Array:
        on_weights = self.X.transposed_times(beta, self.workers, self.rows)
        return np.concatenate([on_weights, self.offsets @ beta])

    def band(self, curvature: Array) -> "Band":
        terms = (curvature != 0).nonzero()[0]
        return Band(self.take(terms), curvature[terms])


@dataclass(frozen=True, eq=False)
class Band:
    """The Hessian, from the terms that have curvature. It is a sum over them."""

    terms: TermMatrix
    curvature: Array

    def lower_triangle(self) -> Array:
        lower = np.zeros((self.terms.X.shape[1] + len(self.terms.offsets),) * 2)
        self.add_to(lower)
        return lower

    def add_to(self, lower: Array) -> None:
        terms, d = self.terms, self.terms.X.shape[1]
        lower[:d, :d] += terms.X.column_gram(terms.rows, self.curvature, terms.workers)
        for k, column in enumerate(terms.offsets):
            lower[d + k] += terms.adjoint(column * self.curvature)

    def diagonal(self) -> Array:
        terms = self.terms
        squares = terms.X.transposed_times(self.curvature, terms.workers, terms.rows, squared=True)
        return np.concatenate([squares, terms.offsets**2 @ self.curvature])

    def times(self, vector: Array) -> Array:
        return self.terms.adjoint(self.curvature * self.terms.scores(vector))


class RunningHessian:
    """The Hessian's lower triangle, brought up to date by the few terms whose curvature changed."""

    def __init__(self, terms: TermMatrix) -> None:
        self._terms = terms
        self._curvature: Array | None = None

    def at(self, curvature: Array, ridge: Array) -> Array:
        """Without the ridge, which only says how much rounding is harmless. Not to be changed."""
        last, self._curvature = self._curvature, curvature
        if last is not None and np.count_nonzero(curvature != last) < np.count_nonzero(last) / 2:
            self._terms.band(curvature - last).add_to(self._lower)
            diagonal = self._lower.diagonal()
            self._largest: Array = np.maximum(self._largest, diagonal)
            if (self._largest <= MOST_CANCELLATION * (diagonal + ridge)).all():
                return self._lower
        self._lower: Array = self._terms.band(curvature).lower_triangle()
        self._largest = self._lower.diagonal().copy()
        return self._lower
