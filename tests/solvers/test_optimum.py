"""Every formulation against Clarabel, the textbook gap and published optima."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.svm import LinearSVC as LiblinearSVC

import maxmargin as mm
from tests.data import noisy, real
from tests.solvers.oracles import assert_brackets, assert_true_certificate, joint_optimum, optimum

pytestmark = pytest.mark.usefixtures("each_solver")
KERNELS = [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "poly", "coef0": 1.0}]
OFFSETS = [{}, {"penalized_intercept": True}, {"fit_intercept": False}]
LOSSES = ["hinge", "squared_hinge", "logistic"]


def weighted_data(sparse):
    X, y = noisy(60, 4)
    X[np.abs(X) < 0.5] = 0
    weights = np.random.default_rng(1).uniform(0.2, 3, 60)
    return scipy.sparse.csr_array(X) if sparse else X, y.astype(float), weights


def judge(model, X, y, weights):
    best = optimum(model, X, y, weights)
    for tol in (model.tol, 1e-7):
        fitted = clone(model).set_params(tol=tol).fit(X, y, sample_weight=weights)
        assert_brackets(fitted.certificate_, best)
        assert_brackets(mm.certify(fitted, X, y, weights), best)
        if not hasattr(model, "nu"):
            assert_true_certificate(fitted, X, y, weights)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("offset", OFFSETS, ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(
    "model",
    [mm.SVC(C=3), mm.SVC(C=3, loss="squared_hinge"), mm.MarginDistributionSVC(C=3, theta=0.3)],
    ids=repr,
)
def test_kernel_classifiers(model, kernel, offset, sparse):
    judge(clone(model).set_params(**kernel, **offset), *weighted_data(sparse))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(
    "model", [mm.NuSVC(nu=0.7), mm.SVR(C=3), mm.NuSVR(nu=0.4), mm.OneClassSVM(nu=0.3)], ids=repr
)
def test_the_rest_of_the_family(model, kernel):
    X, y, weights = weighted_data(sparse=False)
    y = y if isinstance(model, mm.NuSVC) else X[:, 0] ** 2 + y
    judge(clone(model).set_params(**kernel), X + 1, y, weights)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("offset", OFFSETS, ids=str)
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
@pytest.mark.parametrize("loss", LOSSES)
def test_nine_linear_pairs(loss, penalty, offset, sparse):
    judge(mm.LinearSVC(penalty, loss, C=0.5, intercept_scaling=2, **offset), *weighted_data(sparse))


@pytest.mark.parametrize("offset", OFFSETS, ids=str)
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_linear_regression(loss, offset):
    X, y, weights = weighted_data(sparse=True)
    judge(mm.LinearSVR(loss=loss, epsilon=0.2, **offset), X, X @ [1, -2, 0, 3] + y + 5, weights)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("offset", OFFSETS, ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_crammer_singer(classes, offset, sparse):
    X, y, weights = weighted_data(sparse)
    y = (y.astype(int) + 2 * (X @ [0, 1, 0, 0] > 0)) % classes
    model = mm.LinearSVC(multi_class="crammer_singer", **offset).fit(X, y, sample_weight=weights)
    best = joint_optimum(model, X, y, weights)
    assert_brackets(model.certificate_, best)
    assert_brackets(mm.certify(model, X, y, weights), best)
    np.testing.assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-3)


def test_no_band_and_no_upper_cost_is_the_squared_hinge():
    X, y = noisy(80, 3)
    band = mm.MarginDistributionSVC(theta=0, mu=0, tol=1e-9).fit(X, y)
    squared = mm.SVC(loss="squared_hinge", tol=1e-9).fit(X, y)
    np.testing.assert_allclose(band.decision_function(X), squared.decision_function(X), atol=1e-7)


@pytest.mark.parametrize(
    ("penalty", "loss", "optima"),
    [
        ("l2", "hinge", [92.47337, 92.95772, 96.49828]),
        ("l2", "squared_hinge", [114.91446, 115.13742, 121.13472]),
        ("l2", "logistic", [94.65522, 95.49391, 98.22680]),
        ("l1", "hinge", [96.70779, None, 99.88988]),
        ("l1", "squared_hinge", [117.83346, None, 123.36563]),
        ("l1", "logistic", [99.54572, None, 102.66783]),
    ],
)
def test_reference_optima_of_heart_scale(penalty, loss, optima):
    for offset, expected in zip(OFFSETS, optima, strict=True):
        if expected:
            model = mm.LinearSVC(penalty, loss, tol=1e-9, **offset).fit(*real("heart_scale"))
            assert model.certificate_.primal == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("scaling", [1, 0.3, 3])
@pytest.mark.parametrize(
    "problem",
    [{"loss": "hinge"}, {}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    ids=str,
)
def test_a_penalised_offset_gives_liblinears_coefficients(problem, scaling):
    X, y = noisy(90, 3)
    y = y + 2 * (X[:, 1] > 0.8)
    shared = {"intercept_scaling": scaling, "tol": 1e-9, "C": 0.5, **problem}
    ours = mm.LinearSVC(penalized_intercept=True, **shared).fit(X, y)
    theirs = LiblinearSVC(max_iter=10**6, random_state=0, **shared).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@pytest.mark.parametrize("offset", OFFSETS, ids=str)
@pytest.mark.parametrize("loss", LOSSES)
def test_l1_min_c_is_where_the_first_weight_appears(loss, offset):
    X, y = noisy(200, 5)
    X, y = X[np.r_[np.flatnonzero(y)[:80], np.flatnonzero(~y)[:80]]], np.arange(160) < 80
    least = mm.l1_min_c(X, y, loss=loss, **offset)
    below, above = (
        mm.LinearSVC("l1", loss, C=factor * least, tol=1e-9, **offset).fit(X, y)
        for factor in (0.99, 1.01)
    )
    assert not below.coef_.any()
    assert np.count_nonzero(above.coef_) == 1
