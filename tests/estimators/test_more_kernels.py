"""The Laplacian, χ² and Tanimoto kernels in every estimator, against their precomputed matrices."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.base import clone, is_regressor

import maxmargin as mm
from maxmargin.compute.kernels.kernel import Kernel
from tests.compute.test_more_kernels import NAMES, by_others
from tests.exchange.test_onnx import run_onnx
from tests.solvers import oracles
from tests.solvers.sweep import outcome

every_kernel = pytest.mark.parametrize("kernel", NAMES)
dense_and_sparse = pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])


def counts(n, d=12, density=0.3, seed=0):
    """Rows, and a target with some noise."""
    random = np.random.default_rng(seed)
    X = random.integers(1, 5, (n, d)) * (random.random((n, d)) < density) * 1.0
    return X, X @ np.cos(np.arange(d)) + 0.5 * random.normal(size=n)


def values(model, A, B):
    return by_others(Kernel(model.kernel, model._gamma), A, B)


def scores(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


@every_kernel
@dense_and_sparse
@pytest.mark.parametrize(
    "estimator",
    [
        mm.SVC(),
        mm.NuSVC(nu=0.3),
        mm.MarginDistributionSVC(),
        mm.SVR(),
        mm.NuSVR(),
        mm.QuantileSVR(),
        mm.OneClassSVM(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.usefixtures("each_solver")
def test_it_is_the_model_of_its_matrix(estimator, kernel, wrap):
    (X, signal), new = counts(90), counts(20, seed=1)[0]
    y = signal if is_regressor(estimator) else np.digitize(signal, [-1, 1])
    ours = clone(estimator).set_params(kernel=kernel, tol=1e-8).fit(wrap(X), y)
    stored = clone(ours).set_params(kernel="precomputed").fit(values(ours, X, X), y)
    assert ours.certificate_.converged
    assert mm.certify(ours, wrap(X), y).relative_gap < 1e-7
    expected = scores(stored, values(ours, new, X))
    assert_allclose(scores(ours, wrap(new)), expected, atol=1e-5)
    assert_allclose(scores(ours, wrap(new[:1])), expected[:1], atol=1e-5)


@every_kernel
@pytest.mark.parametrize("kind", [mm.SVC, mm.SVR])
def test_the_optimum_is_clarabels(kernel, kind):
    X, signal = counts(60, density=0.8)
    y, weights = signal if kind is mm.SVR else signal > 0, 1.0 + np.arange(60) % 3
    model = kind(kernel=kernel, C=3, tol=1e-6)
    optimum = oracles.optimum(model, X, y, weights)
    certificate = model.fit(X, y, weights).certificate_
    assert certificate.primal == pytest.approx(optimum, rel=2e-6)
    assert certificate.dual <= optimum * (1 + 1e-8)


@every_kernel
@pytest.mark.parametrize("seed", range(-3, 20))
def test_random_problems_get_true_verdicts(kernel, seed):
    outcome(seed, kernel)  # it asserts them


@every_kernel
@pytest.mark.parametrize("shape", ["dense", "sparse", "bits"])
def test_a_fit_that_float32_steers_is_certified_in_float64(kernel, shape):
    X, signal = counts(1500, 30, 0.9 if shape == "dense" else 0.2)
    X, y = X > 0 if shape == "bits" else X, signal > 0
    model = mm.SVC(kernel=kernel, C=5).fit(X, y)
    K = values(model, X, X)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    half = beta @ K @ beta / 2
    slack = np.maximum(1 - np.where(y, 1, -1) * (K @ beta + model.intercept_), 0)
    assert model.certificate_.converged
    assert model.certificate_.primal == pytest.approx(half + 5 * slack.sum(), rel=1e-10)
    assert model.certificate_.dual == pytest.approx(np.abs(beta).sum() - half, rel=1e-10)
    theirs = svm.SVC(kernel="precomputed", C=5).fit(K, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(K), atol=0.01)


@every_kernel
@pytest.mark.parametrize(
    ("kind", "exact"), [(mm.ApproximateSVC, mm.SVC), (mm.ApproximateSVR, mm.SVR)]
)
def test_every_row_as_a_landmark_gives_the_exact_model(kernel, kind, exact):
    X, signal = counts(70)
    y = signal if exact is mm.SVR else signal > 0
    found, expected = (each(kernel=kernel, tol=1e-8).fit(X, y) for each in (kind, exact))
    assert_allclose(scores(found, X), scores(expected, X), atol=1e-3)


@pytest.mark.parametrize("kernel", NAMES[:2])
@dense_and_sparse
def test_scale_is_one_over_the_mean_distance_from_the_mean(kernel, wrap):
    (X, signal), repeats = counts(50), np.arange(50) % 3
    repeated = X.repeat(repeats, axis=0)
    expected = 1 / oracles.distances(kernel, [repeated.mean(axis=0)], repeated).mean()
    assert mm.SVR(kernel=kernel).fit(wrap(X), signal, repeats)._gamma == pytest.approx(expected)
    assert mm.SVR(kernel=kernel, gamma="auto").fit(wrap(X), signal)._gamma == 1 / 12
    assert mm.SVR(kernel=kernel).fit(wrap(X[[0] * 50] / 10), signal)._gamma == 1


@every_kernel
@pytest.mark.filterwarnings("ignore:The best C")
def test_a_search_scores_as_separate_fits_do(kernel):
    X, signal = counts(90)
    y, search = (
        signal > 0,
        mm.SVCCV(kernel=kernel, Cs=[0.5, 8], cv=3, tol=1e-8, scoring="roc_auc"),
    )
    results = search.fit(1e3 * X, y).cv_results_
    assert ("param_gamma" in results) == (kernel != "tanimoto")
    assert search.best_score_ > 0.9
    for point, score in list(zip(results["params"], results["mean_test_score"], strict=True))[::3]:
        K = by_others(Kernel(kernel, point.get("gamma", 1)), 1e3 * X, 1e3 * X)
        theirs = svm.SVC(kernel="precomputed", C=point["C"], tol=1e-8)
        folds = model_selection.cross_val_score(theirs, K, y, cv=3, scoring="roc_auc")
        assert score == pytest.approx(folds.mean(), abs=5e-3)


@every_kernel
def test_each_fold_has_its_own_gamma(kernel):
    (X, y), model = counts(60), mm.SVR(kernel=kernel, tol=1e-9)
    expected = model_selection.cross_val_predict(model, X, y, cv=3)
    assert_allclose(mm.cross_val_predict(model, X, y, cv=3), expected, atol=1e-6)
    subsets = [[0, 1, 2], [3, 5, 7, 8]]
    expected = [
        model_selection.cross_val_score(model, X[:, each], y, cv=3).mean() for each in subsets
    ]
    assert_allclose(mm.subset_scores(model, X, y, subsets, cv=3), expected, atol=1e-6)


@every_kernel
def test_analysis_measures_in_its_feature_space(kernel):
    X, signal = counts(80)
    model = mm.SVC(kernel=kernel, tol=1e-8).fit(X, signal > 0)
    K = values(model, X, X)
    stored = mm.SVC(kernel="precomputed", tol=1e-8).fit(K, signal > 0)
    found, expected = mm.analyze(model, X, signal > 0), mm.analyze(stored, K, signal > 0)
    assert found.radius == pytest.approx(expected.radius, rel=1e-5)
    assert_allclose(found.distances, expected.distances, atol=1e-5)


@every_kernel
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, np.bool_])
def test_files_and_exports(kernel, wrap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal = counts(60)
    X[:4] = 0
    model = mm.SVC(kernel=kernel).fit(wrap(X), signal > 0)
    mm.save(model, "model")
    assert_array_equal(mm.load("model").decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match=f"no {kernel} kernel"):
        mm.save(model, "libsvm", format="libsvm")
    with pytest.raises(ValueError, match=f"no {kernel} kernel"):
        mm.to_sklearn(model)
    if kernel == "tanimoto":
        mm.save(model, "model.onnx", format="onnx")
        assert_allclose(
            run_onnx({"X": X})["scores"].ravel(), model.decision_function(X), atol=1e-12
        )
    else:
        with pytest.raises(ValueError, match=f"the {kernel} kernel has no graph"):
            mm.save(model, "model.onnx", format="onnx")


def test_fingerprints_stay_bytes():
    X, signal = counts(60)
    assert mm.SVC(kernel="tanimoto").fit(X > 0, signal > 0).support_vectors_.dtype == np.uint8


@pytest.mark.parametrize(
    ("wrap", "named"),
    [
        (np.asarray, r"column 2 \(counted from 0\)"),
        (scipy.sparse.csr_array, r"column 2 \(counted from 0\)"),
        (lambda X: pd.DataFrame(X, columns=list("abcd")), "column 'c'"),
    ],
    ids=["array", "sparse", "frame"],
)
def test_chi2_names_the_column_of_a_negative_entry(wrap, named):
    X, signal = counts(40, 4)
    y, bad = signal > 0, X.copy()
    bad[7, 2] = -1e-9
    for kind in (mm.SVC, mm.OneClassSVM, mm.ApproximateSVC, mm.SVCCV):
        with pytest.raises(ValueError, match=named):
            kind(kernel="chi2").fit(wrap(bad), y)
    with pytest.raises(ValueError, match=named):
        mm.cross_val_predict(mm.SVC(kernel="chi2"), wrap(bad), y)
    model = mm.SVC(kernel="chi2").fit(wrap(X), y)
    for use in (
        model.predict,
        lambda X: mm.analyze(model, X, y),
        lambda X: mm.certify(model, X, y),
    ):
        with pytest.raises(ValueError, match=named):
            use(wrap(bad))


def test_a_subsets_error_says_which_columns_it_has():
    X, signal = counts(40, 5)
    X[7, 3] = -1
    with pytest.raises(ValueError, match=r"(?s)column 0 .* subset 1, .* are X's 3, 4"):
        mm.subset_scores(mm.SVC(kernel="chi2"), X, signal > 0, [[0, 1], [3, 4]])


def test_a_bit_that_is_set_twice_is_one_bit():
    """As when a hashed fingerprint is folded."""
    places = np.random.default_rng(0).integers(0, 20, (60, 8))
    bits = (places[:, :, None] == np.arange(20)).any(axis=1)
    folded = scipy.sparse.csr_array((np.ones(480, bool), places.ravel(), np.arange(0, 481, 8)))
    ours, expected = (
        mm.SVC(kernel="tanimoto", tol=1e-9).fit(X, bits[:, 0]) for X in (folded, bits)
    )
    assert_allclose(ours.decision_function(folded), expected.decision_function(bits), atol=1e-6)
    assert folded.nnz == 480
