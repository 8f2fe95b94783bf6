"""scikit-learn's own checks of the estimator contract."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import maxmargin as mm
from tests.estimators.cases import INEXACT, KERNEL_MACHINES, each, may_stop_short

# Weighting and repeating a row give one optimum, which only a tight fit shows to the checks' 1e-7.
TOL = 1e-10
EXACT = [
    mm.SVC(tol=TOL),
    mm.SVC(tol=TOL, kernel="linear"),
    mm.SVC(tol=TOL, kernel="precomputed"),
    mm.NuSVC(tol=TOL, nu=0.3),
    mm.MarginDistributionSVC(tol=TOL),
    mm.SVR(tol=TOL),
    mm.NuSVR(tol=TOL),
    mm.QuantileSVR(tol=TOL, quantile=0.7),
    mm.OneClassSVM(tol=TOL),
    mm.LinearSVC(tol=TOL),
    mm.LinearSVR(tol=TOL),
]
WEIGHTS_AS_REPEATS = [
    f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
]


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@may_stop_short
@each(EXACT)
def test_exact_estimators_pass_every_check(estimator):
    assert failures(estimator) == {}


@may_stop_short
@pytest.mark.parametrize(
    "estimator",
    [mm.SGDSVC(), mm.Perceptron(), mm.SVC(probability=True)],
    ids=repr,
)
def test_those_that_shuffle_rows_pass_all_but_weights_as_repeats(estimator):
    failed = failures(estimator)
    assert {name: e for name, e in failed.items() if name not in WEIGHTS_AS_REPEATS} == {}


@may_stop_short
@each([*KERNEL_MACHINES, *INEXACT, mm.LinearSVC(probability=True), mm.LinearSVR()])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
