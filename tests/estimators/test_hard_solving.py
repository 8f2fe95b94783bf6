"""Problems on which other libraries hang, or report a wrong answer as a success."""

import math
import os
import signal
import threading
import time

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import maxmargin as mm
from tests.data import column, noisy, real
from tests.estimators.cases import (
    EVERY,
    EXACT,
    data_for,
    each,
    may_stop_short,
    scores,
)
from tests.observing import observe

HINGES = [mm.SVC(kernel="linear"), mm.LinearSVC(loss="hinge")]
# The one-class machine measures from the origin, so with a linear kernel a shift matters to it.
SHIFT_INVARIANT = [e for e in EXACT if not (isinstance(e, mm.OneClassSVM) and e.kernel == "linear")]
forms = pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])


@each(HINGES)
def test_the_offset_is_free(estimator):
    estimator.fit(column(100, 101, 103, 104), [0, 0, 1, 1])
    assert_allclose([estimator.coef_.item(), estimator.intercept_.item()], [1, -102], rtol=1e-4)


@each(HINGES)
def test_four_points_far_from_the_origin(estimator):
    X = column(0, 1, 3, 4) + 1e5
    assert_allclose(estimator.fit(X, [0, 0, 1, 1]).decision_function(X), [-2, -1, 1, 2], atol=1e-3)


@forms
@each(SHIFT_INVARIANT)
def test_a_shift_changes_no_score(estimator, form):
    X, y = data_for(estimator, n=60)
    X = np.round(X * 1024) / 1024  # so that adding the shift rounds nothing
    is_rbf = getattr(estimator, "kernel", None) == "rbf"
    estimator.set_params(tol=1e-7, **({"gamma": 0.2} if is_rbf else {}))
    shifted = form(X + (1.7e9 if is_rbf else 1e5))
    expected = scores(clone(estimator).fit(X, y), X)
    assert_allclose(scores(estimator.fit(shifted, y), shifted), expected, atol=1e-4)


@forms
@pytest.mark.parametrize(
    ("shape", "scales", "optimum"), [((40, 2), 1e4, 26.2863), ((200, 3), [1, 30, 1000], 121.772)]
)
@each(HINGES)
def test_badly_scaled_columns(estimator, shape, scales, optimum, form):
    X, y = noisy(*shape)
    certificate = estimator.set_params(tol=1e-6).fit(form(X * scales), y).certificate_
    assert certificate.converged
    assert certificate.primal == pytest.approx(optimum, rel=1e-5)
    assert certificate.iterations < 500


@pytest.mark.parametrize("scales", [1e4, [1, 30, 1000, 1e-3, 1], 1e-6], ids=str)
@each(EXACT)
def test_every_machine_converges_at_any_scale(estimator, scales):
    X, y = data_for(estimator)
    assert estimator.fit(X * scales, y).certificate_.converged


def test_a_steep_polynomial_kernel():
    X, y = noisy(30, 2)
    certificate = mm.SVC(kernel="poly", degree=4, C=100, gamma=1).fit(X + 5, y).certificate_
    assert certificate.converged
    assert certificate.dual <= 2260.4355
    assert certificate.primal == pytest.approx(2260.435, rel=1e-3)


@each([estimator for estimator in EXACT if hasattr(estimator, "C")])
def test_the_gap_is_within_tol_at_a_large_C(estimator):
    X, y = noisy(100, 2)
    estimator.set_params(C=1e5).fit(X, y)
    assert estimator.certificate_.converged
    assert mm.certify(estimator, X, y).relative_gap <= estimator.tol


@each([*HINGES, mm.LinearSVC(), mm.SVC(kernel="poly", degree=1)])
def test_classes_that_overlap_have_a_witness(estimator):
    with pytest.raises(mm.NotSeparableError) as caught:
        estimator.set_params(C=math.inf).fit(column(0, 1, 2), [0, 1, 0])
    assert sorted(caught.value.witness) == [0, 1, 2]


def test_a_hard_tube_holds_every_target_or_says_that_it_cannot():
    X, y = column(0, 1, 2, 3), np.array([0, 5, -3, 1])
    assert np.abs(mm.SVR(C=math.inf).fit(X, y).predict(X) - y).max() <= 0.1 + 1e-6
    with pytest.raises(ValueError, match="finite C"):
        mm.SVR(C=math.inf, kernel="linear").fit(X, y)


@forms
@each(EVERY)
def test_a_huge_value_is_named(estimator, form):
    with pytest.raises(ValueError, match=r"1e\+100 at row 3, column 0.*scale"):
        estimator.fit(form(column(0, 1, 2, 1e100)), [0, 0, 1, 1])


@may_stop_short
@pytest.mark.parametrize("large", [1e8, 1e20, 1e70])
@each([estimator for estimator in EXACT if not isinstance(estimator, mm.NuSVC)])
def test_a_large_value_gives_no_false_success(estimator, large):
    X, y = column(0, 1, 2, large), [0, 0, 1, 1]
    certificate = estimator.set_params(max_time=10).fit(X, y).certificate_
    assert certificate.limit != "time"
    assert np.isfinite(scores(estimator, X)).all()
    assert not certificate.converged or mm.certify(estimator, X, y).relative_gap <= estimator.tol


def test_a_score_that_overflows_is_an_error():
    model = mm.SVC(kernel="poly", degree=6).fit(*noisy(40, 2))
    with pytest.raises(ValueError, match=r"row 1 .* overflows"):
        model.predict([[1, 1], [1e70, 1e70]])


@may_stop_short
@pytest.mark.parametrize(
    ("kernel", "status"),
    [
        (lambda A, B: (A @ B.T).astype(np.float32), "optimal"),
        (lambda A, B: np.abs(A[:, None] - B).sum(axis=2), "uncertified"),
        (lambda A, B: -A @ B.T, "uncertified"),
        (lambda A, B: A @ (B + 1).T, "uncertified"),
    ],
    ids=["rounded", "distances", "negated", "asymmetric"],
)
@each([mm.SVC(), mm.SVR()])
def test_a_matrix_that_is_no_kernel_is_not_certified(estimator, kernel, status):
    X, y = noisy(100, 2)
    assert estimator.set_params(kernel=kernel).fit(X, y).certificate_.status == status
    estimator.set_params(kernel="precomputed").fit(kernel(X, X), y)
    assert estimator.certificate_.status == status
    assert mm.certify(estimator, kernel(X, X), y).status == status


@each([mm.LinearSVR(), mm.SVR(kernel="linear", epsilon=0), mm.NuSVR(kernel="linear", nu=1)])
def test_targets_far_from_zero(estimator):
    X, y = column(0, 1, 2, 3), 1000 + np.arange(4)
    assert_allclose(estimator.fit(X, y).predict(X), y, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.001, 0.02, 0.3])
def test_at_most_a_share_nu_are_outliers(nu, kernel):
    X = noisy(200, 2)[0] + (0 if kernel == "rbf" else 5)
    model = mm.OneClassSVM(nu=nu, kernel=kernel).fit(X)
    assert np.mean(model.predict(X) == -1) <= nu
    on_the_boundary = model.support_[model.dual_coef_[0] < 1]
    assert_array_equal(model.predict(X)[on_the_boundary], 1)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("row", [[0.0, 0.0], [0.1, 7.3]])
def test_identical_rows_are_inliers(row, kernel):
    assert_array_equal(mm.OneClassSVM(kernel=kernel).fit_predict([row] * 5), 1)


@each([mm.SVR(), mm.SVR(kernel="linear"), mm.LinearSVR(epsilon=0.1)])
def test_targets_within_epsilon_give_a_constant_and_a_warning(estimator):
    X = column(0, 1, 2, 3)
    with pytest.warns(UserWarning, match="epsilon=0.1") as caught:
        estimator.fit(X, [5.0, 5.02, 5.04, 5.06])
    assert caught[0].filename == __file__
    assert_allclose(estimator.predict(X), 5.03)


def test_unscaled_data_gets_the_same_optimum_and_a_hint():
    model = mm.SVC(gamma="auto").fit(*real("svmguide1"))
    assert model.score(*real("svmguide1", "test")) == pytest.approx(0.66925, abs=1e-3)
    assert "nearly the identity" in str(model.certificate_)


@pytest.mark.parametrize(
    ("scales", "gamma", "hint"),
    [
        (100, 1, "the identity"),
        (1, 1e-9, "nearly constant"),
        ([1e3, 1, 1, 1, 1], "scale", "scales"),
    ],
)
@each([mm.SVC(), mm.SVR(), mm.OneClassSVM()])
def test_hints_about_the_kernel(estimator, scales, gamma, hint):
    X, y = data_for(estimator)
    assert "Hint" not in str(estimator.fit(X, y).certificate_)
    assert hint in str(estimator.set_params(gamma=gamma).fit(X * scales, y).certificate_)


@pytest.mark.usefixtures("as_in_a_terminal")
@pytest.mark.skipif(os.name == "nt", reason="needs pthread_kill")
@pytest.mark.parametrize("classes", [2, 3])
@each([mm.SVC(C=1e4), mm.SVR(C=1e4), mm.LinearSVC(loss="hinge", C=1e4, tol=1e-9)])
def test_ctrl_c_ends_a_fit_and_its_threads(estimator, classes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30_000, 50)), random.integers(classes, size=30_000)
    threads, pressed = threading.active_count(), []

    def press(_):
        if not pressed:
            pressed.append(time.process_time())
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    estimator.set_params(n_jobs=2).fit(X[:200], y[:200])
    before = scores(estimator, X[:5])
    with observe(press), pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    # Processor time, of two threads, since the machine may be busy with other work.
    assert time.process_time() - pressed[0] < 2
    assert threading.active_count() == threads
    assert_array_equal(scores(estimator, X[:5]), before)
