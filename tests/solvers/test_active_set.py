"""The active-set method alone, against the optimality conditions, and inside a fit."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import maxmargin as mm
from maxmargin.solvers.kernel import block
from maxmargin.solvers.kernel.active_set import active_set
from maxmargin.training.batch import engine
from tests.data import noisy
from tests.solvers.oracles import assert_true_certificate

TOL = 1e-6


def run(gram, y, C, softness=0.0, beta=None, room=None, tol=TOL, steps=5000):
    """Returns β, whether it was called solved, and its true violation."""
    n, room = len(y), room or len(y)
    low, high, softness = np.minimum(C * y, 0), np.maximum(C * y, 0), np.full(n, softness)
    beta = np.zeros(n) if beta is None else beta.copy()
    total, resolution = beta.sum(), float(np.finfo(gram.dtype).eps)
    vectors = y - gram @ beta - softness * beta, beta, low, high, softness
    work = np.empty((room, room)), np.empty(room, np.intp), np.empty((3, n))
    _, solved = active_set(gram, *vectors, tol, steps, resolution, *work)
    assert ((low <= beta) & (beta <= high)).all()
    assert beta.sum() == pytest.approx(total, abs=1e-12 * (1 + np.abs(beta).sum()))
    gradient = y - gram @ beta - softness * beta
    return beta, solved, gradient[beta < high].max() - gradient[beta > low].min()


def signed(n, d, seed=0):
    X, y = noisy(n, d, seed)
    return X, np.where(y, 1.0, -1.0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("C", [1e-3, 1.0, 1e5])
@pytest.mark.parametrize("kind", ["rbf", "low rank", "repeated rows", "indefinite", "squared"])
def test_it_meets_the_optimality_conditions(kind, C, seed):
    X, y = signed(80, 2, seed)
    X = np.round(X) if kind == "repeated rows" else X
    gram = {"low rank": X @ X.T, "indefinite": np.tanh(X @ X.T - 1)}.get(kind, rbf_kernel(X))
    _, solved, violation = run(gram, y, C, softness=0.1 * (kind == "squared"))
    assert solved or kind == "indefinite"
    assert not solved or violation < 1.1 * TOL


def test_it_starts_anywhere_and_in_float32():
    X, y = signed(80, 3)
    gram, start = rbf_kernel(X), y * np.random.default_rng(0).random(80)
    for matrix in (gram, gram.astype(np.float32)):
        _, solved, violation = run(matrix, y, 100.0, beta=start, tol=1e-4)
        assert solved
        assert violation < 2e-4


@pytest.mark.parametrize("limit", [{"room": 5}, {"steps": 7}])
def test_giving_up_keeps_the_gain(limit):
    X, y = signed(80, 3)
    gram = rbf_kernel(X)
    beta, solved, _ = run(gram, y, 100.0, **limit)
    assert not solved
    assert y @ beta - beta @ gram @ beta / 2 > 0


@pytest.mark.parametrize("offset", [{}, {"fit_intercept": False}, {"penalized_intercept": True}])
def test_a_large_C_takes_few_steps(offset, monkeypatch, each_solver):
    X, y = noisy(300, 2)
    model = mm.SVC(C=1e5, **offset)
    steps = model.fit(X, y).n_iter_[0]
    assert_true_certificate(model, X, y)
    monkeypatch.setattr(block, "MOST_FREE", -1)
    monkeypatch.setattr(engine, "method_for", lambda *arguments: None)
    assert steps < model.fit(X, y).n_iter_[0] / 4
