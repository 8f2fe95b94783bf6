"""Sample weights, class weights and unusual sets of classes."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import maxmargin as mm
from tests.data import column, noisy
from tests.estimators.cases import (
    CLASSIFIERS,
    EXACT,
    data_for,
    each,
    may_stop_short,
    scores,
    tight,
)

EXACT_CLASSIFIERS = [estimator for estimator in CLASSIFIERS if estimator in EXACT]


@may_stop_short
@pytest.mark.parametrize("how", ["sample_weight", "class_weight"])
@each(CLASSIFIERS)
def test_a_class_without_weight_is_listed_but_never_predicted(estimator, how):
    X, y = column(0, 1, 5, 6, 10, 11), [0, 0, 1, 1, 2, 2]
    estimator.set_params(
        probability=True, max_iter=1000, **({"C": 100} if hasattr(estimator, "C") else {})
    )
    if how == "sample_weight":
        estimator.fit(X, y, sample_weight=[0, 0, 1, 1, 1, 1])
        assert_array_equal(estimator.predict(X), [1, 1, 1, 1, 2, 2])
    else:
        estimator.set_params(class_weight={0: 0}).fit(X, y)
    assert_array_equal(estimator.classes_, [0, 1, 2])
    assert 0 not in estimator.predict(X)
    assert estimator.predict_proba(X)[:, 0].max() < 1e-3


@each([mm.SVC(kernel="linear"), mm.SVC(kernel="precomputed"), mm.LinearSVC(loss="hinge")])
def test_support_indexes_the_callers_rows(estimator):
    X = column(50, 60, 0, 1, 3, 4)
    X = X @ X.T if getattr(estimator, "kernel", None) == "precomputed" else X
    estimator.fit(X, [0, 1, 0, 0, 1, 1], sample_weight=[0, 0, 1, 1, 1, 1])
    assert_array_equal(estimator.support_, [3, 4])
    assert_allclose(estimator.decision_function(X[2:]), [-2, -1, 1, 2], atol=1e-3)


@each([e for e in EXACT_CLASSIFIERS if not isinstance(e, mm.NuSVC)])
def test_a_weight_of_five_on_four_points(estimator):
    X, y, repeats = column(0, 1, 2, 9), np.array([0, 1, 0, 1]), [5, 1, 1, 1]
    repeated = tight(estimator).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(scores(tight(estimator).fit(X, y, repeats), X), scores(repeated, X), atol=1e-6)


@each(EXACT)
def test_weights_are_repeats_and_zero_leaves_a_row_out(estimator):
    X, y = data_for(estimator, n=60)
    repeats = np.random.default_rng(1).integers(4, size=60)
    if getattr(estimator, "multi_class", None) != "crammer_singer" and hasattr(
        estimator, "class_weight"
    ):
        estimator.set_params(class_weight="balanced")
    repeated = tight(estimator).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    weighted = tight(estimator).fit(np.where(repeats[:, None], X, 30), y, repeats)
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-5)
    if hasattr(weighted, "support_"):
        assert repeats[weighted.support_].all()


@each(EXACT_CLASSIFIERS)
def test_a_class_weight_is_a_weight_on_its_rows(estimator):
    X, y = data_for(estimator, classes=2)
    if hasattr(estimator, "gamma"):
        estimator.set_params(gamma=0.1)  # "scale" follows the sample weights only
    by_class = tight(estimator, class_weight={1: 2}).fit(X, y)
    assert_allclose(scores(by_class, X), scores(tight(estimator).fit(X, y, 1 + y), X), atol=1e-6)
    assert np.abs(scores(by_class, X) - scores(tight(estimator).fit(X, y), X)).max() > 0.01


@pytest.mark.parametrize(("kernel", "heaviest"), [("rbf", 100), ("linear", 2.5)])
def test_nu_svc_applies_even_a_heavy_class_weight(kernel, heaviest):
    X, y = noisy(200, 2)
    found = []
    for weight in (1, 1.5, heaviest):
        model = mm.NuSVC(nu=0.7, kernel=kernel, class_weight={0: 1, 1: weight}).fit(X, y)
        assert model.certificate_.converged
        assert mm.certify(model, X, y).primal == pytest.approx(model.certificate_.primal)
        found.append(model.predict(X)[y].mean())
    assert found[0] < found[1] < found[2] == 1


def test_an_infeasible_nu_names_the_largest_feasible_one():
    X, y = column(*range(10)), [0] * 9 + [1]
    with pytest.raises(ValueError, match=r"nu can be at most 0\.2,"):
        mm.NuSVC().fit(X, y)
    assert mm.NuSVC(nu=0.2).fit(X, y).certificate_.converged
    assert mm.NuSVC(class_weight="balanced").fit(X, y).certificate_.converged


@each(CLASSIFIERS)
def test_a_label_for_every_row_suggests_regression(estimator):
    X, y = np.zeros((50_000, 2)), np.arange(50_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"50000 different labels.*regression"):
            estimator.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, 1], "has 4 rows"),
        ([0, 0, 0, -1], "zero or negative"),
        ([1, 1, np.nan, 1], "NaN"),
        ([1, 1, np.inf, 1], "infinity"),
        ([1, 1, 1e300, 1], "scale"),
    ],
)
@each([mm.SVC(), mm.LinearSVR(), mm.OneClassSVM()])
def test_bad_weights(estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(column(0, 1, 2, 3), [0, 0, 1, 1], weights)


@pytest.mark.parametrize("size", [1e-8, 1e8])
@each(EXACT)
def test_weights_of_any_size(estimator, size):
    X, y = data_for(estimator)
    assert estimator.fit(X, y, np.full(len(y), size)).certificate_.converged


@pytest.mark.parametrize(
    ("y", "class_weight", "message"),
    [
        ([1, 1, 1, 1], None, "OneClassSVM"),
        ([0.5, 1.5, 2.5, 3.5], None, "continuous"),
        ([0, 1, np.nan, 1], None, "NaN at row 2"),
        (["a", None, "b", "b"], None, "missing"),
        (np.array(["a", np.nan, "b", "b"], object), None, "missing"),
        ([[0, 2]] * 4, None, "only 0 and 1"),
        ([0, 0, 1, 1], {"1": 2}, r"names \['1'\]"),
        ([0, 0, 1, 1], {1: -2}, "not negative"),
        ([0, 0, 1, 1], {1: "heavy"}, "class_weight"),
        ([0, 0, 1, 1], {1: 0}, "one class"),
    ],
    ids=str,
)
@each([mm.SVC(), mm.LinearSVC()])
def test_bad_labels(estimator, y, class_weight, message):
    with pytest.raises(ValueError, match=message):
        estimator.set_params(class_weight=class_weight).fit(column(0, 1, 2, 3), y)
