"""The search estimators' contract: grids, warnings, limits and refusals."""

import pickle
import time
import warnings

import dask.array
import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import linear_kernel
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import maxmargin as mm
from maxmargin.compute.moments import column_moments
from tests.selection.sets import CS, GAMMAS, blobs, mean_score, wave


@parametrize_with_checks(
    [
        mm.SVCCV(Cs=[1.0, 4.0], gammas=1, cv=2, tol=1e-9),
        mm.SVRCV(Cs=[4.0], gammas=1, cv=2, tol=1e-9),
        mm.LinearSVCCV(Cs=[1.0], cv=2, tol=1e-9),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [mm.SVCCV, mm.SVRCV, mm.LinearSVCCV])
def test_defaults_are_the_tuned_estimators(kind):
    own, plain = kind().get_params(), kind._tunes().get_params()
    assert {name: own[name] for name in plain if name in own} == {
        name: plain[name] for name in plain if name in own
    }
    assert set(plain) - set(own) <= {"C", "gamma", "shrinking", "dual", "warm_start"}


def test_default_grids_follow_the_scale_of_X_and_y():
    X, y = wave(60)
    plain = mm.SVRCV(Cs=3, gammas=3, cv=2, tol=1e-7).fit(X, y)
    moved = mm.SVRCV(Cs=3, gammas=3, cv=2, tol=1e-7, epsilon=6.4).fit(1024 * X + [1e6, 0], 64 * y)
    np.testing.assert_array_equal(moved.gammas_, plain.gammas_ / 1024**2)
    np.testing.assert_array_equal(moved.Cs_, plain.Cs_ * 64)
    assert moved.best_score_ == pytest.approx(plain.best_score_, abs=1e-4)


@pytest.mark.parametrize(("penalty", "power"), [("l2", 2), ("l1", 1)])
def test_a_linear_grid_follows_the_scale(penalty, power):
    X, y = blobs(80, 3, 2)
    plain, scaled = (mm.LinearSVCCV(penalty=penalty, cv=2).fit(X * s, y) for s in (1, 256))
    np.testing.assert_array_equal(scaled.Cs_, plain.Cs_ / 256**power)
    assert scaled.best_score_ == plain.best_score_


def test_a_precomputed_grid_follows_the_scale():
    X, y = blobs(60, 3, 2)
    search = mm.SVCCV(kernel="precomputed", Cs=2, cv=2)
    plain, scaled = (search.fit(s * linear_kernel(X), y).Cs_ for s in (1, 1024))
    np.testing.assert_array_equal(scaled, plain / 1024)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_column_moments_count_weights_as_repeats(form):
    X = np.array([[0, 1e9 + 1, 7], [2, 1e9, 7], [0, 1e9 + 5, 7], [9, 9, 9.0]])
    weights = np.array([2, 1, 3, 0])
    means, variances = column_moments(
        form(X), weights, np.full(X.shape[1], 3.0), np.full(X.shape[1], 2.0)
    )
    means, variances = 3 + 2 * means, 4 * variances
    np.testing.assert_allclose(means, np.repeat(X, weights, axis=0).mean(axis=0))
    np.testing.assert_allclose(variances, np.repeat(X, weights, axis=0).var(axis=0), atol=1e-20)


def messages(search, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(X, y)
    assert all(warning.filename == __file__ for warning in caught)
    return [str(warning.message) for warning in caught]


def test_the_edge_of_the_grid_warns():
    X, y = wave(100)
    (message,) = messages(mm.SVRCV(Cs=[0.001, 0.01, 0.1], gammas=[1e-3, 0.5, 1e3]), X, y)
    assert "best C, 0.1, is on the edge" in message
    assert "larger" in message
    (message,) = messages(mm.SVRCV(Cs=[1.0], gammas=[1e3, 10.0, 100.0]), X, y)
    assert "best gamma, 10, is on the edge" in message
    assert "smaller" in message
    assert not messages(mm.SVRCV(Cs=[1e-3, 3.0, 1e4], gammas=[1e-3, 0.5, 1e3]), X, y)


def test_an_edge_that_only_ties_does_not_warn():
    X, y = blobs(60, 2, 2, spread=0.01)
    search = mm.SVCCV(Cs=[1e-9, 1e3, 1e6], gammas=[0.1, 0.2, 0.4])
    assert not messages(search, X, y)
    assert search.best_params_["gamma"] == 0.1


def test_max_time_gives_the_best_so_far(monkeypatch):
    X, y = blobs(90, 3, 2)
    search = mm.SVCCV(cv=2, scoring="f1", n_jobs=1, tol=1e-7)
    everything = search.fit(X, y).cv_results_["mean_test_score"]
    clock, calls = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 100 * len(calls))

    def slow(estimator, rows, labels):
        calls.append(1)
        return search.scorer_(estimator, rows, labels)

    limited = mm.SVCCV(cv=2, scoring=slow, n_jobs=1, tol=1e-7, max_time=1750)
    with pytest.warns(ConvergenceWarning, match="max_time with 9 of its 63 points"):
        limited.fit(X, y)
    scores = limited.cv_results_["mean_test_score"]
    finished = ~np.isnan(scores)
    np.testing.assert_array_equal(scores[finished], everything[finished])
    assert set(limited.cv_results_["param_gamma"][finished]) == set(limited.gammas_[2:5])
    assert limited.best_score_ == scores[finished].max()
    assert (limited.cv_results_["rank_test_score"][~finished] == 10).all()
    assert limited.certificate_.converged


@pytest.mark.parametrize("search", [mm.SVCCV(), mm.LinearSVCCV(), mm.SVCCV(cv="structural_risk")])
def test_no_time_gives_the_middle_of_the_grid(search):
    X, y = blobs(60, 3, 2)
    assert "chose the middle" in messages(search.set_params(max_time=0), X, y)[0]
    assert search.best_params_["C"] == search.Cs_[4]
    assert np.isnan(search.best_score_)
    assert search.predict(X).shape == y.shape


def test_ample_time_changes_no_score():
    X, y = blobs(90, 40, 3)
    search = mm.SVCCV(gammas=2, cv=2, scoring=mean_score, decision_function_shape="ovo", tol=1e-8)
    free, timed = (search.set_params(max_time=t).fit(X, y).cv_results_ for t in (None, 1e6))
    np.testing.assert_allclose(timed["mean_test_score"], free["mean_test_score"], atol=1e-5)


def test_fits_that_stop_short_are_counted():
    with pytest.warns(ConvergenceWarning, match="12 of the search's 12 fits stopped short"):
        mm.SVCCV(Cs=CS, gammas=GAMMAS, cv=2, max_iter=1, refit=False).fit(*blobs(80, 3, 2))


@pytest.mark.parametrize("search", [mm.SVCCV(gammas=[0.1]), mm.LinearSVCCV()])
def test_the_progress_bar(search, capsys):
    search.set_params(Cs=CS, cv=2).fit(*blobs(60, 3, 3))
    assert capsys.readouterr() == ("", "")
    search.set_params(verbose=True).fit(*blobs(60, 3, 3))
    out, err = capsys.readouterr()
    assert not out
    assert "6/6" in err


def test_the_best_estimator_is_an_ordinary_one(tmp_path):
    X, y = blobs(80, 3, 3)
    search = mm.SVCCV(Cs=CS, gammas=GAMMAS, cv=2).fit(X, y)
    expected = mm.SVC(**search.best_params_).fit(X, y).decision_function(X)
    mm.save(search, tmp_path / "best.model")
    for model in (search, pickle.loads(pickle.dumps(search)), mm.load(tmp_path / "best.model")):
        np.testing.assert_array_equal(model.decision_function(X), expected)
    assert not hasattr(search, "predict_proba")


def test_refit_as_a_function_and_off():
    X, y = blobs(60, 3, 2)
    search = mm.SVCCV(Cs=CS, gammas=GAMMAS, cv=2, refit=lambda results: 3).fit(X, y)
    assert (search.best_estimator_.C, search.best_estimator_.gamma) == (3.0, 0.2)
    with pytest.raises(NotFittedError, match="refit=False"):
        search.set_params(refit=False).fit(X, y).predict(X)


def test_dask_data_is_never_collected():
    X, y = blobs(60, 3, 2)
    rows, search = dask.array.from_array(X, chunks=(20, 3)), mm.SVCCV(Cs=1, gammas=1)
    with pytest.raises(ValueError, match="Dask"):
        search.fit(rows, y)
    lazy = search.fit(X, y).predict(rows)
    np.testing.assert_array_equal(lazy.compute(scheduler="synchronous"), search.predict(X))


def test_a_search_nests_in_cross_validation():
    X, y = blobs(90, 3, 2, spread=0.3)
    assert cross_val_score(mm.SVCCV(Cs=2, gammas=3, cv=2), X, y, cv=2).min() > 0.8


def test_a_scorer_without_weights_warns():
    X, y = blobs(60, 3, 2)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        mm.SVCCV(Cs=1, gammas=1, scoring=mean_score).fit(X, y, sample_weight=1.0 + y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": []}, "Cs is empty"),
        ({"Cs": 0}, "count of 1 or more"),
        ({"Cs": [1, np.inf]}, "Each of Cs must be a finite number above 0"),
        ({"gammas": ["large"]}, "Each of gammas"),
        ({"gammas": [1], "kernel": "linear"}, "has no gamma"),
        ({"tol": -1}, "'tol' parameter of SVCCV"),
        ({"cv": "loo"}, "structural_risk"),
        ({"cv": []}, "no folds"),
        ({"cv": KFold(2)}, "Fold 1 cannot be used. Its training rows have only one class"),
        ({"cv": [([0, 39], [40])]}, "a row that X lacks"),
        ({"cv": [([0, 39], [])]}, "none to score"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["accuracy", "f1"]}, "refit must name"),
        ({"scoring": lambda *_: "good"}, "must return a number"),
        ({"scoring": lambda *_: np.nan, "cv": LeaveOneOut()}, "NaN at every point"),
        ({"refit": lambda results: 99}, "position in cv_results_"),
        ({"cv": "structural_risk", "scoring": "f1"}, "takes no scoring"),
        ({"cv": "structural_risk", "kernel": "sigmoid"}, "not positive semidefinite"),
    ],
)
def test_refusals_name_the_cause_and_keep_the_last_fit(parameters, message):
    X, y = blobs(40, 2, 2)[0], np.arange(40) // 20
    search = mm.SVCCV(Cs=[1.0], gammas=[1.0]).fit(X, y)
    best = search.best_estimator_
    with pytest.raises(ValueError, match=message):
        search.set_params(**parameters).fit(X, y)
    assert search.best_estimator_ is best
