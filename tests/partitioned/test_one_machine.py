"""Large data without a cluster: memory-mapped arrays, and the approximate route."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import maxmargin as mm
from tests.data import noisy


@pytest.mark.parametrize(("dtype", "density"), [(np.float32, 0.25), (np.float64, 1)])
def test_a_memory_mapped_array_is_not_copied(tmp_path, dtype, density):
    X, y = noisy(60_000, 300)
    np.save(tmp_path / "X.npy", (X * (np.arange(300) < 300 * density)).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    mm.LinearSVC().fit(X[:2000], y[:2000])  # compiling takes memory too
    tracemalloc.start()
    model = mm.LinearSVC(n_jobs=1).fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.certificate_.converged
    assert peak < 0.5 * X.nbytes  # even a sparse copy would take 0.75


@pytest.mark.parametrize(
    ("approximate", "exact"), [(mm.ApproximateSVC, mm.SVC), (mm.ApproximateSVR, mm.SVR)]
)
def test_more_landmarks_come_down_to_the_exact_optimum(approximate, exact):
    X, y = noisy(200, 4)
    optimum = exact(tol=1e-8).fit(X, y).certificate_.primal
    few, more, every = (
        approximate(n_landmarks=count, tol=1e-8).fit(X, y).certificate_ for count in (5, 50, 500)
    )
    assert few.dual > more.primal > more.dual > optimum
    assert every.primal == pytest.approx(optimum, rel=1e-7)
    assert "certifies the approximate problem, on 200 Nyström landmarks" in str(every)


def test_the_certified_objective_is_that_of_the_kernel_model_that_is_saved(tmp_path):
    X, y = noisy(400, 4)
    mm.save(mm.ApproximateSVC(n_landmarks=40, gamma=0.3, C=2).fit(X, y), tmp_path / "model")
    model = mm.load(tmp_path / "model")
    coefficients, landmarks = model.dual_coef_[0], model.support_vectors_
    scores = rbf_kernel(X, landmarks, gamma=0.3) @ coefficients + model.intercept_
    norm = coefficients @ rbf_kernel(landmarks, gamma=0.3) @ coefficients
    objective = norm / 2 + 2 * np.maximum(0, 1 - (2 * y - 1) * scores).sum()
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    assert model.certificate_.primal == pytest.approx(objective, rel=1e-9)
    assert "approximate" in str(model.certificate_)


def test_sparse_rows_several_classes_and_probabilities():
    X, _ = noisy(300, 3)
    y = np.digitize(np.abs(X[:, 0]), [0.4, 1])
    model = mm.ApproximateSVC(n_landmarks=60, C=10, probability=True)
    dense = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(scipy.sparse.csr_matrix(X), y).predict_proba(X), dense, atol=1e-3)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("estimator", [mm.ApproximateSVC(tol=1e-9), mm.ApproximateSVR(tol=1e-9)])
def test_scikit_learns_contract(estimator):
    check_estimator(estimator)


def test_certify_refuses_an_approximate_model():
    X, y = noisy(100, 3)
    model = mm.ApproximateSVC(n_landmarks=10).fit(X, y)
    with pytest.raises(ValueError, match="approximate"):
        mm.certify(model, X, y)
