"""`QuantileSVR`: its optimum, the shares of the rows on either side of it, and its score."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import cross_val_score

import maxmargin as mm
from maxmargin.estimators.core.access import from_model, model_of
from maxmargin.training.batch import engine
from tests.solvers.oracles import assert_brackets, assert_true_certificate, optimum
from tests.solvers.sweep import outcome
from tests.solvers.verdicts import assert_divides_the_rows, assert_true_verdict

KERNELS = ["linear", "rbf"]
with_each_solver = pytest.mark.usefixtures("each_solver")


def fanning(n, seed=0):
    """Targets whose noise grows fivefold along the second column. Every quantile is linear."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n, 2))
    return X, 3 * X[:, 0] + (0.25 + X[:, 1]) * random.normal(size=n)


@with_each_solver
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("quantile", [0.001, 0.3, 0.9])
@pytest.mark.parametrize("is_awkward", [False, True], ids=["plain", "tied, weighted and sparse"])
def test_the_optimum_is_clarabels(kernel, quantile, is_awkward):
    (X, y), weights = fanning(60), None
    if is_awkward:
        X, y = scipy.sparse.csr_array(X * (X > 0.3)), np.round(y) + 1000
        weights = np.random.default_rng(1).uniform(0.1, 3, 60)
    model = mm.QuantileSVR(quantile=quantile, kernel=kernel, C=5)
    best = optimum(model, X, y - y.min(), weights)
    for tol in (model.tol, 1e-7):
        model.set_params(tol=tol).fit(X, y, weights)
        assert_brackets(model.certificate_, best)
        assert_brackets(mm.certify(model, X, y, weights), best)
        assert_true_certificate(model, X, y, weights)
        assert_divides_the_rows(model, X, y, weights)


@pytest.mark.parametrize(
    ("method", "shape", "density"),
    [("newton", (900, 9), 1), ("descent", (500, 200), 0.05), (None, (30000, 6), 1)],
)
def test_a_linear_quantile_takes_the_linear_solvers(monkeypatch, method, shape, density):
    chosen, choose = [], engine.method_for
    monkeypatch.setattr(engine, "method_for", lambda *a: chosen.append(choose(*a)) or chosen[-1])
    monkeypatch.setattr("maxmargin.training.routes.kernel.KernelRoute.solve", None)
    random = np.random.default_rng(0)
    X = random.normal(size=shape) * (random.random(shape) < density) / 3
    y = X @ random.normal(size=shape[1]) + random.exponential(size=shape[0])
    X = X if density == 1 else scipy.sparse.csr_array(X)
    model = mm.QuantileSVR(quantile=0.95, kernel="linear").fit(X, y)
    assert chosen == [method]
    assert model.certificate_.converged
    assert_true_verdict(model, X, y)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_new_rows_are_covered_where_the_noise_is_low_and_where_it_is_high(kernel, quantile):
    X, y = fanning(3000)
    model = mm.QuantileSVR(quantile=quantile, kernel=kernel).fit(X, y)
    assert np.mean(y < model.predict(X)) == pytest.approx(quantile, abs=0.002)
    X, y = fanning(20000, seed=1)
    predicted = model.predict(X)
    # That of a share which is learned from a third of the training rows.
    standard_error = np.sqrt(quantile * (1 - quantile) / 1000)
    for part in (X[:, 1] < 1 / 3, X[:, 1] > 2 / 3):
        assert abs(np.mean(y[part] <= predicted[part]) - quantile) < 3 * standard_error
    truth = 3 * X[:, 0] + (0.25 + X[:, 1]) * norm.ppf(quantile)
    assert np.abs(predicted - truth).mean() < 0.1


@with_each_solver
@pytest.mark.parametrize("kernel", KERNELS)
def test_without_a_signal_it_is_the_targets_weighted_quantile(kernel):
    X, y, weights = np.ones((5, 1)), np.array([5.0, 1, 4, 2, 3]), [1, 6, 1, 1, 1]
    for quantile, expected in [(1e-9, 1), (0.55, 1), (0.65, 2), (0.85, 4), (1 - 1e-9, 5)]:
        model = mm.QuantileSVR(quantile=quantile, kernel=kernel).fit(X, y, weights)
        assert model.predict(X[:1]) == pytest.approx(expected)
        assert model.certificate_.converged


@with_each_solver
@pytest.mark.parametrize("kernel", KERNELS)
def test_constant_targets_have_an_optimum_of_0(kernel):
    X, y = fanning(40)[0], np.full(40, 7.1)
    model = mm.QuantileSVR(quantile=0.99, kernel=kernel).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert model.certificate_.converged
    assert_true_verdict(model, X, y)


@with_each_solver
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_warm_start_from_the_opposite_quantile_reaches_the_same_fit(kernel):
    X, y = fanning(150)
    warm = mm.QuantileSVR(quantile=0.02, kernel=kernel, tol=1e-9, warm_start=True).fit(X, y)
    cold = clone(warm.set_params(quantile=0.95).fit(X, y)).fit(X, y)
    assert_true_verdict(warm, X, y)
    assert_allclose(warm.predict(X), cold.predict(X), atol=1e-5)


def test_the_median_is_svr_without_a_tube_at_half_the_cost():
    X, y = fanning(101)
    median, plain = mm.QuantileSVR(C=4, tol=1e-9), mm.SVR(C=2, epsilon=0, tol=1e-9)
    assert_allclose(median.fit(X, y).predict(X), plain.fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_column_of_y_gets_its_own_fit(kernel):
    X, y = fanning(101)
    Y, model = np.c_[y, 50 - 2 * y], mm.QuantileSVR(quantile=0.8, kernel=kernel, tol=1e-9)
    apart = np.column_stack([clone(model).fit(X, column).predict(X) for column in Y.T])
    assert_allclose(model.fit(X, Y).predict(X), apart, atol=1e-5)
    assert mm.certify(model, X, Y).relative_gap < 1e-8
    assert model.score(X, Y) == pytest.approx(d2_pinball_score(Y, apart, alpha=0.8), abs=1e-5)


def test_the_score_is_the_share_of_the_constants_pinball_loss_that_is_saved():
    model = mm.QuantileSVR(quantile=0.75, kernel="linear", C=100, tol=1e-9)
    X = np.arange(4.0)[:, None]
    model.fit(X, X[:, 0])
    # It loses 0.75 × 4 on the last row. The best constant, 2, loses 0.25 × (2 + 1) + 0.75 × 5.
    assert model.score(X, [0, 1, 2, 7]) == pytest.approx(1 - 3 / 4.5)
    assert model.set_params(quantile=0.1).score(X, [0, 1, 2, 7]) == pytest.approx(1 - 3 / 4.5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_many_fits_at_once_are_scored_as_each_would_be(kernel):
    X, y = fanning(123)
    model = mm.QuantileSVR(quantile=0.9, kernel=kernel, tol=1e-9)
    expected = cross_val_score(model, X, y)
    assert_allclose(mm.cross_val_score(model, X, y), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_scikit_learn_gets_an_svr_that_predicts_the_same(kernel):
    X, y = fanning(80)
    model = mm.QuantileSVR(quantile=0.9, kernel=kernel).fit(X, y)
    assert_allclose(mm.to_sklearn(model).predict(X), model.predict(X), atol=1e-9)


@pytest.mark.parametrize("quantile", [0, 1, 90, -0.1, np.nan, "0.9", [0.1, 0.9], None])
def test_a_quantile_is_one_number_between_0_and_1(quantile):
    with pytest.raises(ValueError, match=r"'quantile' parameter .* between 0 and 1"):
        mm.QuantileSVR(quantile=quantile).fit(*fanning(10))


def test_a_model_whose_quantile_is_damaged_is_not_scored():
    X, y = fanning(10)
    damaged = replace(model_of(mm.QuantileSVR().fit(X, y)), parameters={"quantile": [2]})
    with pytest.raises(ValueError, match=r"quantile is \[2\]"):
        from_model(damaged).score(X, y)


def test_sweep():
    assert [outcome(seed) for seed in range(-30, 0)].count("optimal") >= 20


@pytest.mark.usefixtures("each_solver")
def test_a_fit_with_every_multiplier_on_a_bound_is_not_said_to_stall():
    """The costs' rounding leaves one a hair inside its box, far from the offset."""
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = 1000 * (X[:, 0] + random.normal(size=3000))
    assert mm.QuantileSVR(quantile=0.95).fit(X[:500], y[:500]).certificate_.converged
    assert (
        mm.SVC(C=1e-5, class_weight="balanced").fit(X, np.arange(3000) < 300).certificate_.converged
    )
