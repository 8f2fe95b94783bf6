import math

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels

from maxmargin.analysis import ball
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers


def radius(X, kernel=None):
    return ball.enclosing_radius(kernel or Kernel(), X, Workers())


def cone_radius(points):
    centre, r = cp.Variable(points.shape[1]), cp.Variable()
    cp.Problem(cp.Minimize(r), [cp.norm(points - centre[None], axis=1) <= r]).solve(cp.CLARABEL)
    return float(r.value)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([[3, 4]], 0),
        ([[3, 4]] * 5, 0),
        ([[0], [1], [10]], 5),
        ([[0, 0], [1, 0], [0.5, math.sqrt(0.75)]], 1 / math.sqrt(3)),
        # An obtuse triangle's ball is smaller than the circle through its corners.
        ([[0, 0], [4, 0], [2, 0.1]], 2),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e8), (1e-30, 0), (1e30, 0)])
def test_known_balls_at_any_place_and_scale(points, expected, scale, shift):
    assert radius(np.array(points, float) * scale + shift) / scale == pytest.approx(expected)


@pytest.mark.parametrize(
    "kernel", [Kernel(), Kernel("rbf", 0.3), Kernel("rbf", 1e-5), Kernel("poly", 0.5, 3, 1.0)]
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_agrees_with_a_cone_solver_on_explicit_features(kernel, form):
    X = np.random.default_rng(0).exponential(size=(40, 3))
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    gram = pairwise_kernels(X, metric=kernel.name, filter_params=True, **settings)
    values, vectors = np.linalg.eigh(gram)
    expected = cone_radius(vectors * np.sqrt(values.clip(0)))
    assert radius(form(X), kernel) == pytest.approx(expected, rel=2e-6)
    assert radius(gram, Kernel("precomputed")) == pytest.approx(expected, rel=2e-6)


def test_a_loose_solve_still_encloses(monkeypatch):
    X = np.random.default_rng(1).normal(size=(6000, 20))
    exact = radius(X)
    monkeypatch.setattr(ball, "RADIUS_TOL", 0.1)
    assert exact * (1 + 1e-5) < radius(X) < exact * 1.06


def test_many_rows_inside_a_known_sphere():
    random = np.random.default_rng(2)
    X = random.uniform(-1, 1, (20_000, 4))
    X[random.permutation(len(X))[:2]] = [[2.5, 0, 0, 0], [-2.5, 0, 0, 0]]
    assert 2.5 <= radius(X + 7) < 2.5 * (1 + 1e-6)
