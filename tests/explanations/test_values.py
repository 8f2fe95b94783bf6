"""Each kernel's closed form against the definition."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal

import maxmargin as mm
from maxmargin.analysis.shapley import kernel as blocks
from maxmargin.analysis.shapley.polynomial import HIGHEST_DEGREE
from tests.data import named
from tests.explanations.subsets import by_all_subsets, scorer

KERNELS = ["linear", "rbf", "laplacian", "chi2", "poly", "tanimoto"]


def rows(kernel, n=70, d=6, seed=0):
    """With zeros, ties and an empty row."""
    random = np.random.default_rng(seed)
    X = random.random((n, d)).round(1) * (random.random((n, d)) < 0.6)
    X[[1, 5]] = 0
    return (X > 0.2).astype(float) if kernel == "tanimoto" else X, X[:, 0] + X[:, 1] * X[
        :, 2
    ] + random.normal(0, 0.2, n)


def check(model, X, background, atol=1e-11):
    found = mm.explain(model, X, background)
    dense = (own.toarray() if scipy.sparse.issparse(own) else own for own in (X, background))
    assert_allclose(found.values, by_all_subsets(scorer(model), *dense), rtol=0, atol=atol)
    assert_adds_up(found, model, X, atol)
    return found


def assert_adds_up(found, model, X, atol=1e-10):
    scores = scorer(model)(X)
    assert found.base_values.shape == scores.shape
    assert np.abs(found.values).max() > 1e-3
    assert_allclose(found.values.sum(axis=1) + found.base_values, scores, rtol=0, atol=atol)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_task_agrees_with_all_subsets(kernel, form):
    X, y = rows(kernel)
    classes = np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))
    settings = {"kernel": kernel, "coef0": 0.5}
    for model, target in [
        (mm.SVC(C=5, **settings), y > 0.3),
        (mm.SVC(C=5, decision_function_shape="ovo", **settings), classes),
        (mm.SVR(**settings), y),
        (mm.SVR(**settings), np.column_stack([y, y**2])),
        (mm.OneClassSVM(**settings), None),
    ]:
        check(model.fit(form(X), target), form(X[:4]), form(X[4:9]))


@pytest.mark.parametrize(
    "model",
    [
        mm.LinearSVC(),
        mm.LinearSVC(penalty="l1"),
        mm.SGDSVC(random_state=0, tol=0.1),
        mm.NuSVC(nu=0.3, decision_function_shape="ovo"),
        mm.QuantileSVR(quantile=0.8),
        mm.ApproximateSVC(n_landmarks=20, random_state=0),
        sklearn.svm.SVC(decision_function_shape="ovo"),
        sklearn.svm.LinearSVR(max_iter=100_000),
    ],
    ids=named,
)
def test_other_estimators(model):
    X, y = rows("rbf")
    check(model.fit(X, np.digitize(y, [0.1, 0.5])), X[:3], X[3:6])


@pytest.mark.parametrize("degree", [1, 2, 5, HIGHEST_DEGREE])
def test_polynomials_of_any_allowed_degree(degree):
    X = np.random.default_rng(0).normal(size=(40, 5))
    model = mm.SVR(kernel="poly", degree=degree, gamma=0.2, coef0=1).fit(X, X[:, 0] * X[:, 1])
    check(model, X[:4], X[4:9], atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("gamma", [1e-3, 1, 30, 3000])
def test_few_nodes_are_exact_however_narrow_the_kernel(kernel, gamma):
    X, y = rows(kernel, d=13)
    X += 0.05 * np.random.default_rng(1).random(X.shape)  # so that all 13 play
    check(mm.SVR(kernel=kernel, gamma=gamma, C=10).fit(X, y), X[:1], X[2:3])


@pytest.mark.parametrize("gamma", [0.002, 0.02, 0.2, 20])
def test_many_columns_against_a_rule_that_is_exact(gamma):
    """One support vector's values, in extended precision, by a rule of ⌈d/2⌉ nodes."""
    X = np.random.default_rng(0).random((3, 301))
    model = mm.OneClassSVM(gamma=gamma).fit(X[:1] + 0.02 * X[2:])
    a, b = np.exp(-gamma * (X[:2].astype(np.longdouble) - model.support_vectors_) ** 2)
    nodes, weights = np.polynomial.legendre.leggauss(151)
    factors = b + (nodes[:, None] + 1) / 2 * (a - b)
    expected = (a - b) * (weights / 2 @ (factors.prod(axis=1, keepdims=True) / factors))
    found = mm.explain(model, X[:1], X[1:2])
    assert_allclose(found.values[0], model.dual_coef_[0, 0] * expected, rtol=0, atol=1e-14)
    assert np.abs(expected).max() > 1e-4


def test_hundreds_of_factors_that_underflow_share_the_score_equally():
    model = mm.OneClassSVM(gamma=1000).fit(np.zeros((1, 400)))
    found = mm.explain(model, np.zeros((1, 400)), np.ones((1, 400)))
    assert_allclose(found.values, model.dual_coef_[0, 0] / 400, rtol=1e-10)


def test_the_mean_of_sparse_float32_rows_is_taken_in_float64():
    X, y = rows("linear")
    X = scipy.sparse.csr_matrix(X.astype(np.float32))
    model = mm.LinearSVC().fit(X, np.array(["a", "b", "c"], object)[np.digitize(y, [0.1, 0.5])])
    assert check(model, X[:3], X).output_names[1] == "b vs the rest"


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_long_fingerprints_add_up(share):
    X = np.random.default_rng(0).random((40, 1024)) < share
    model = mm.SVC(kernel="tanimoto").fit(X, np.arange(40) % 2)
    assert_adds_up(mm.explain(model, X[:3], X[2:7]), model, X[:3], 1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
def test_neither_blocks_nor_threads_nor_sparsity_change_them(kernel, monkeypatch):
    random = np.random.default_rng(0)
    X = scipy.sparse.csr_array((random.random((90, 200)) < 0.03).astype(float))
    model = mm.SVC(kernel=kernel, gamma=0.2, decision_function_shape="ovo").fit(
        X, np.arange(90) % 3
    )
    whole = mm.explain(model, X[:20].toarray(), X[20:40].toarray())
    assert_adds_up(whole, model, X[:20])
    monkeypatch.setattr(blocks, "ENTRIES", 1 << 13)
    monkeypatch.setattr(blocks, "TURN", 1)
    one, three = (mm.explain(model, X[:20], X[20:40], n_jobs=n).values for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, whole.values, rtol=0, atol=1e-13)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_row_that_is_its_own_background_has_no_values(kernel):
    X, y = rows(kernel)
    model = mm.SVR(kernel=kernel).fit(X, y)
    for row in X[:1], X[1:2]:
        found = mm.explain(model, row, row)
        assert_allclose(found.values, 0, atol=1e-15)
        assert_allclose(found.base_values, model.predict(row), rtol=0, atol=1e-12)


def test_unscaled_columns_and_float32():
    X, y = rows("rbf")
    X = (X * [1, 1, 1e3, 1, 1, 1] + [0, 1e6, 0, 0, 0, 0]).astype(np.float32)
    check(mm.SVR(gamma=0.5).fit(X, y), X[:4], X[4:9], atol=1e-8)


def test_a_model_with_no_support_vectors():
    X, y = rows("rbf")
    with pytest.warns(UserWarning, match="constant"):
        model = mm.SVR(epsilon=100).fit(X, y)
    found = mm.explain(model, X)
    assert not found.values.any()
    assert_array_equal(found.base_values.round(12), model.predict(X).round(12))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kernel": "sigmoid"}, "sigmoid kernel.*linear, rbf, .*laplacian, chi2.* tanimoto"),
        ({"kernel": lambda A, B: A @ B.T}, "callable kernel has no closed form"),
        ({"kernel": "poly", "degree": HIGHEST_DEGREE + 1, "gamma": 0.1}, "up to degree 12"),
        ({"kernel": "tanimoto"}, "every column is one bit"),
    ],
)
def test_what_has_no_closed_form_is_refused(settings, words):
    X, y = rows("rbf")
    with pytest.raises(ValueError, match=words):
        mm.explain(mm.SVR(**settings).fit(X, y), X)
