"""A y of several columns: labels that do not exclude each other, and several targets."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import cross_val_score

import maxmargin as mm
from tests.estimators.cases import each

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 6))
TARGETS = X @ RANDOM.normal(size=(6, 3)) * [1, 3, 0.5] + [0, 1000, -5] + RANDOM.normal(size=(90, 3))
LABELS = (np.quantile(TARGETS, 0.7, axis=0) < TARGETS).astype(int)
WEIGHTS = RANDOM.integers(0, 3, 90)
MODELS = [
    mm.SVC(tol=1e-8),
    mm.SVC(kernel="linear", class_weight="balanced", tol=1e-8),
    mm.LinearSVC(class_weight={1: 3}, tol=1e-10),
    mm.LinearSVC("l1", tol=1e-10),
    mm.LinearSVC(loss="logistic", tol=1e-10),
    mm.SVR(tol=1e-8),
    mm.LinearSVR(epsilon=0.2, tol=1e-10),
]


def y_for(model):
    return LABELS if is_classifier(model) else TARGETS


def scores(model, rows=X):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@each(MODELS)
def test_each_output_equals_its_own_fit(estimator, form):
    y = y_for(estimator)
    whole = clone(estimator).fit(form(X), y, WEIGHTS)
    assert whole.predict(X).shape == y.shape
    assert mm.certify(whole, form(X), y, WEIGHTS).relative_gap < 1e-7
    for k, column in enumerate(y.T):
        own = clone(estimator).fit(X, column, WEIGHTS)
        assert_allclose(scores(whole)[:, k], scores(own), atol=1e-4)
        assert_allclose(whole.predict(X)[:, k], own.predict(X), atol=1e-4)
        assert whole.certificate_.parts[k].primal == pytest.approx(own.certificate_.primal)
        if hasattr(own, "coef_"):
            assert_allclose(form(whole.coef_)[[k]] @ X.T, own.coef_.reshape(1, -1) @ X.T, atol=1e-4)


@each(MODELS)
def test_they_save_and_load(estimator, tmp_path):
    model = clone(estimator).fit(X, y_for(estimator))
    mm.save(model, tmp_path / "model")
    loaded = mm.load(tmp_path / "model")
    assert_array_equal(scores(loaded), scores(model))
    assert_array_equal(loaded.predict(X[:1]), model.predict(X[:1]))
    assert loaded.certificate_ == model.certificate_


@pytest.mark.parametrize(
    "form",
    [scipy.sparse.csr_matrix, scipy.sparse.coo_array, pd.DataFrame, np.ndarray.tolist, np.bool_],
)
def test_labels_come_in_any_form(form):
    assert_array_equal(scores(mm.SVC().fit(X, form(LABELS))), scores(mm.SVC().fit(X, LABELS)))


@each([mm.SVC(probability=True), mm.LinearSVC(probability=True), mm.LinearSVC(loss="logistic")])
def test_each_label_has_its_own_probability(estimator):
    chances = clone(estimator).fit(X, LABELS).predict_proba(X)
    for own, column in zip(chances.T, LABELS.T, strict=True):
        assert_allclose(own, clone(estimator).fit(X, column).predict_proba(X)[:, 1], atol=1e-3)


@each([mm.SVC(probability=True), mm.LinearSVC(probability=True)])
def test_a_label_that_never_changes_is_predicted_as_it_is(estimator):
    y = np.column_stack([LABELS[:, 0], np.zeros(90), np.ones(90)])
    with pytest.warns(UserWarning, match="2 of y's columns never change, of which the first is 1"):
        model = clone(estimator).fit(X, y)
    assert_array_equal(model.predict(X)[:, 1:], y[:, 1:])
    assert_allclose(model.predict_proba(X)[:, 1:], y[:, 1:], atol=1e-12)


@each(MODELS)
def test_one_column_is_a_plain_y(estimator):
    y = y_for(estimator)
    with pytest.warns(DataConversionWarning):
        assert clone(estimator).fit(X, y[:, :1]).predict(X).shape == (90,)


@each([mm.SVC(), mm.LinearSVR()])
def test_they_work_in_scikit_learns_loops_and_start_warm(estimator):
    y = y_for(estimator)
    assert_array_equal(mm.cross_val_score(estimator, X, y), cross_val_score(estimator, X, y))
    warm = clone(estimator).set_params(warm_start=True).fit(X, y).set_params(C=2).fit(X, y)
    assert mm.certify(warm, X, y).converged


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.SVC().fit(X, 2 * LABELS), "only 0 and 1, but it has 2 at row"),
        (lambda: mm.SVC().fit(X, np.where(LABELS, "a", "b")), "must be numbers"),
        (lambda: mm.SVR().fit(X, np.where(np.eye(90, 3, -4), np.nan, TARGETS)), "NaN at row 4"),
        (lambda: mm.SVR().fit(X, TARGETS[:5]), "inconsistent numbers"),
        (lambda: mm.NuSVC().fit(X, LABELS), "1d array"),
        (lambda: mm.SVCCV().fit(X, LABELS), "1d array"),
        (lambda: mm.LinearSVC(multi_class="crammer_singer").fit(X, LABELS), "one column"),
        (lambda: mm.certify(mm.SVR().fit(X, TARGETS), X, TARGETS[:, :2]), "has 3 outputs"),
        (lambda: mm.to_sklearn(mm.SVR().fit(X, TARGETS)), "one output"),
        (lambda: mm.analyze(mm.SVC().fit(X, LABELS), X, LABELS), "one output"),
    ],
)
def test_what_cannot_be_done_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("format", ["libsvm", "liblinear", "onnx"])
def test_other_formats_refuse_several_outputs(format, tmp_path):
    with pytest.raises(ValueError, match="one output"):
        mm.save(mm.LinearSVC().fit(X, LABELS), tmp_path / "model", format)
    assert not list(tmp_path.iterdir())
