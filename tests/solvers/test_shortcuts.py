"""The linear solvers' shortcuts save work, and leave the answer as it was."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone

import maxmargin as mm
from maxmargin.compute.design import Design
from maxmargin.compute.threads import Workers
from maxmargin.solvers.linear import coordinate_descent, screening
from maxmargin.solvers.newton.band import RunningHessian, TermMatrix
from maxmargin.solvers.newton.system import NewtonSystem
from tests.data import noisy
from tests.solvers.oracles import assert_true_certificate

pytestmark = pytest.mark.usefixtures("general_solvers_only")


def term_matrix(X):
    return TermMatrix(Design(X), np.arange(X.shape[0]), np.ones((1, X.shape[0])), Workers())


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_an_updated_hessian_is_the_one_made_afresh(form):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 20)) * (random.random((300, 20)) < 0.2)
    A, hessian = np.column_stack([X, np.ones(300)]), RunningHessian(term_matrix(form(X)))
    band = random.random(300) < 0.5
    for _ in range(20):
        band = band ^ (random.random(300) < 0.03)
        lower = np.tril(hessian.at(3.0 * band, np.ones(21)))
        np.testing.assert_allclose(lower, np.tril(3 * A[band].T @ A[band]), atol=1e-11)


def test_a_huge_row_that_leaves_the_band_takes_no_digits_with_it():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X[0] *= 1e9
    hessian = RunningHessian(term_matrix(X))
    hessian.at(np.ones(50), np.ones(4))
    lower = hessian.at(np.append(0.0, np.ones(49)), np.ones(4))
    np.testing.assert_allclose(np.tril(lower[:3, :3]), np.tril(X[1:].T @ X[1:]), rtol=1e-12)


@pytest.mark.parametrize("reach", [1, 1e-3], ids=["as judged", "far too short"])
@pytest.mark.parametrize(
    "model",
    [
        mm.LinearSVC(loss="hinge", tol=1e-8),
        mm.LinearSVC(loss="hinge", penalty="l1", tol=1e-8),
        mm.LinearSVR(epsilon=0.3, tol=1e-8),
    ],
    ids=repr,
)
def test_screening_reaches_the_same_optimum(monkeypatch, model, reach):
    X, y = noisy(4000, 8)
    y = X[:, 0] + y if isinstance(model, mm.LinearSVR) else y
    sizes, among, screened = [], NewtonSystem.among, screening._screened
    monkeypatch.setattr(NewtonSystem, "among", lambda s, v: sizes.append(len(v)) or among(s, v))
    monkeypatch.setattr(screening, "_screened", lambda *a: screened(*a[:-1], reach * a[-1]))
    quick = clone(model).fit(X, y)
    assert min(sizes) < len(y) / 10
    assert_true_certificate(quick, X, y)

    monkeypatch.setattr(screening, "LEAST_TERMS", np.inf)
    whole = clone(model).fit(X, y)
    assert quick.certificate_.primal == pytest.approx(whole.certificate_.primal, rel=2e-8)


def test_descent_does_not_crawl_on_near_copies_with_opposite_labels(monkeypatch):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((3000, 6000), density=0.005, format="csr", rng=random)
    y = X @ random.normal(size=6000) > 0
    copies = X[:10].copy()
    copies.data *= 1 + 0.02 * random.normal(size=copies.nnz)
    X, y = scipy.sparse.vstack([X, copies]).tocsr(), np.append(y, ~y[:10])
    model = mm.LinearSVC(loss="hinge", C=10).fit(X, y)
    assert_true_certificate(model, X, y)

    monkeypatch.setattr(coordinate_descent, "MOST_REPEATS", 0)
    assert model.n_iter_ < clone(model).fit(X, y).n_iter_
