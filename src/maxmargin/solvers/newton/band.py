"""The matrix A of a linear problem's terms, and the Hessian Aᵀ diag(curvature) A of its loss.

A term's line of A is its row of X, followed by its entries in the offsets' columns.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.threads import Workers

# Taking terms out of a sum cancels. It is made afresh before that can cost more than two digits.
MOST_CANCELLATION = 100
# An update is the cheaper while the terms that changed are fewer than this share of the band.
MOST_CHANGED = 0.8


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """A, which maps a point to its terms' scores. `adjoint` is Aᵀ."""

    X: Design
    rows: Array
    #: The offsets' columns, one a line.
    offsets: Array
    workers: Workers

    def take(self, terms: Array) -> "TermMatrix":
        return TermMatrix(self.X, self.rows[terms], self.offsets.take(terms, axis=1), self.workers)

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

    def lower_triangle(self, rough: bool = False) -> Array:
        lower = np.zeros((self.terms.X.shape[1] + len(self.terms.offsets),) * 2, order="F")
        self.add_to(lower, rough)
        return lower

    def add_to(self, lower: Array, rough: bool) -> None:
        own = self.terms
        own.X.add_column_gram(own.rows, own.offsets, self.curvature, lower, own.workers, rough)

    def diagonal(self) -> Array:
        terms = self.terms
        squares = terms.X.transposed_times(self.curvature, terms.workers, terms.rows, squared=True)
        return np.concatenate([squares, terms.offsets**2 @ self.curvature])

    def times(self, vector: Array) -> Array:
        return self.terms.adjoint(self.curvature * self.terms.scores(vector))


class RunningHessian:
    """The Hessian's lower triangle, brought up to date by the few terms whose curvature changed."""

    def __init__(self, terms: TermMatrix, rough: bool = False) -> None:
        """If `rough`, it need only be as exact as float32."""
        self._terms, self.rough = terms, rough
        self._curvature: Array | None = None

    def at(self, curvature: Array, ridge: Array) -> Array:
        """Without the ridge, which only says how much rounding is harmless. Not to be changed."""
        last, self._curvature = self._curvature, curvature
        changed = (curvature != last if last is not None else curvature != 0).nonzero()[0]
        if last is not None and len(changed) < MOST_CHANGED * np.count_nonzero(curvature != 0):
            change = Band(self._terms.take(changed), curvature[changed] - last[changed])
            change.add_to(self._lower, self.rough)
            diagonal = self._lower.diagonal()
            self._largest: Array = np.maximum(self._largest, diagonal)
            if (self._largest <= MOST_CANCELLATION * (diagonal + ridge)).all():
                return self._lower
        self._lower: Array = self._terms.band(curvature).lower_triangle(self.rough)
        self._largest = self._lower.diagonal().copy()
        return self._lower
