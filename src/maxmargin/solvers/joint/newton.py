"""The Newton method of `solvers.newton`, on the joint problem.

In a round, each row's β is a projection onto its simplex. With F the classes that are not at their
bound, the row's curvature is σ (I − 11ᵀ/|F|) on F.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from maxmargin.compute.arrays import Array, dense
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.joint.descent import project_rows
from maxmargin.solvers.joint.problem import JointProblem
from maxmargin.solvers.linear.solver import NEARLY_THERE
from maxmargin.solvers.losses import Smooth
from maxmargin.solvers.newton import system
from maxmargin.solvers.newton.lagrangian import OFFSET_DAMPING, SmoothedPenalty, first_stiffness
from maxmargin.solvers.newton.method import newton_rounds
from maxmargin.solvers.newton.system import LARGEST_FACTOR, MOST_CG_STEPS

# BLAS makes this many multiplications in the time that Python spends on a class pair.
PRODUCTS_A_PAIR = 400_000


def newton_candidates(
    problem: JointProblem, weights: Array, offsets: Array, beta: Array, monitor: Monitor
) -> Iterator[Candidate]:
    lagrangian, gaps = _JointLagrangian(problem, monitor), [1.0]
    point = np.column_stack([weights, offsets / (lagrangian.scaling or 1)]).ravel()

    def thorough() -> bool:
        return min(gaps) <= NEARLY_THERE * monitor.control.tol

    for reached, multipliers in newton_rounds(lagrangian, point, beta.ravel(), monitor, thorough):
        weights, offsets = lagrangian.model(reached)
        offsets = offsets - offsets.mean() if problem.offset.is_free else offsets
        beta = multipliers.reshape(problem.members.shape)
        candidate = problem.candidate(weights, offsets, beta, monitor.control.workers)
        gaps.append(candidate.bounds.gap)
        yield candidate


class _JointLagrangian:
    """The point has one line for each class: its weights, and then its offset's weight."""

    def __init__(self, problem: JointProblem, monitor: Monitor) -> None:
        self._problem, self._monitor, self._workers = problem, monitor, monitor.control.workers
        self.scaling = problem.offset.column
        self._shape = problem.members.shape[1], problem.X.shape[1] + 1
        self._stiffness = first_stiffness(problem.costs, 1.0, problem.X.squared_norms)

    def model(self, point: Array) -> tuple[Array, Array]:
        lines = point.reshape(self._shape)
        return lines[:, :-1], self.scaling * lines[:, -1]

    def scores(self, point: Array) -> Array:
        return self._problem.scores(*self.model(point), self._workers).ravel()

    def adjoint(self, beta: Array) -> Array:
        beta = beta.reshape(-1, self._shape[0])
        on_weights = self._problem.adjoint(beta, self._workers)
        return np.column_stack([on_weights, self.scaling * beta.sum(axis=0)]).ravel()

    def smoothed(self, point: Array, beta: Array, growth: float) -> tuple[Smooth, Smooth, Array]:
        problem, stiffness = self._problem, growth * self._stiffness
        ridge, damping = np.ones(self._shape), np.zeros(self._shape)
        if problem.offset.is_free:
            # Adding a constant to every offset changes nothing, so this must survive rounding.
            ridge[:, -1], damping[:, -1] = 0, OFFSET_DAMPING * stiffness.sum()
        targets = problem.members + beta.reshape(problem.members.shape) / stiffness[:, None]
        loss = _SmoothedMaximum(targets, problem.bounds, stiffness)
        penalty = SmoothedPenalty(ridge.ravel(), np.zeros(ridge.size), damping.ravel(), None)
        return loss, penalty, np.repeat(stiffness, self._shape[0])

    def solve(self, curvature: Array, ridge: Array, rhs: Array) -> Array:
        curvature = curvature.reshape(-1, self._shape[0])
        shares = curvature.max(axis=1) / np.maximum(np.count_nonzero(curvature, axis=1), 1)
        if len(rhs) <= LARGEST_FACTOR:
            return system.solve_positive(self._hessian(curvature > 0, shares), ridge, rhs)
        X, workers = self._problem.X, self._workers
        bands = [np.flatnonzero(column) for column in curvature.T]

        def product(vector: Array) -> Array:
            lines = zip(*self.model(vector), bands, strict=True)
            scores = [X.times(w, workers, band) + offset for w, offset, band in lines]
            sums = np.bincount(np.concatenate(bands), np.concatenate(scores), len(shares))
            image = np.empty(self._shape)
            for c, band in enumerate(bands):
                response = curvature[band, c] * scores[c] - shares[band] * sums[band]
                image[c, :-1] = X.transposed_times(response, workers, band)
                image[c, -1] = self.scaling * response.sum()
            return np.asarray(image.ravel() + ridge * vector)

        diagonal = np.empty(self._shape)
        for c, band in enumerate(bands):
            own = curvature[band, c] - shares[band]
            diagonal[c, :-1] = X.transposed_times(own, workers, band, squared=True)
            diagonal[c, -1] = self.scaling**2 * own.sum()
        jacobi = diagonal.ravel() + ridge
        return system.conjugate_gradients(product, jacobi, rhs, MOST_CG_STEPS, self._monitor)[0]

    def _hessian(self, free: Array, shares: Array) -> Array:
        """A row's curvature is a sum over the pairs in F, so the Hessian is a block Laplacian."""
        (k, width), rows = self._shape, np.flatnonzero(shares)
        if len(rows) * width**2 < PRODUCTS_A_PAIR:
            return self._at_once(rows, free[rows], shares[rows]).reshape(k * width, -1)
        return self._by_pairs(free, shares).reshape(k * width, -1)

    def _at_once(self, rows: Array, free: Array, shares: Array) -> Array:
        """The blocks off the diagonal are −ZᵀZ, where Z has each row once for each class in F."""
        (k, width), own = self._shape, np.arange(self._shape[0])
        points = np.full((len(rows), 1, width), self.scaling, float)
        points[:, 0, :-1] = dense(self._problem.X.matrix[rows])
        Z = ((np.sqrt(shares)[:, None] * free)[:, :, None] * points).reshape(-1, k * width)
        hessian = -(Z.T @ Z).reshape(k, width, k, width)
        hessian[own, :, own] = 0
        hessian[own, :, own] = -hessian.sum(axis=2)
        return np.asarray(hessian)

    def _by_pairs(self, free: Array, shares: Array) -> Array:
        (k, width), X = self._shape, self._problem.X
        hessian = np.zeros((k, width, k, width))
        free = np.ascontiguousarray(free.T)
        for a, b in combinations(range(k), 2):
            rows = np.flatnonzero(free[a] & free[b])
            if len(rows):
                gram, constant = np.zeros((width, width)).T, np.full((1, len(rows)), self.scaling)
                X.add_column_gram(rows, constant, shares[rows], gram, self._workers)
                hessian[a, :, a] += gram
                hessian[b, :, b] += gram
                hessian[b, :, a] = -np.tril(gram) - np.tril(gram, -1).T
        return hessian


@dataclass(frozen=True, eq=False)
class _SmoothedMaximum:
    targets: Array
    bounds: Array
    stiffness: Array

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        beta = self.stiffness[:, None] * (self.targets - scores.reshape(self.targets.shape))
        curvature = np.empty_like(beta)
        project_rows(beta, self.bounds, self.stiffness, curvature)
        return beta.ravel(), curvature.ravel()

    def along(self, scores: Array, direction: Array, step: float) -> tuple[float, float]:
        beta, curvature = self.derivatives(scores + step * direction)
        curved = curvature * direction
        sums, totals = (v.reshape(self.targets.shape).sum(axis=1) for v in (curved, curvature))
        common = sums @ (sums / np.where(totals > 0, totals, 1))
        return -float(beta @ direction), float(curved @ direction - common)
