"""`maxmargin train --tune`."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm
from maxmargin.estimators.search.plan import run_search
from maxmargin.selection.folds import shuffled_splits
from maxmargin.workflow import tune
from tests.data import ROOT
from tests.selection.sets import blobs, wave

PENGUINS = ROOT / "examples" / "penguins.csv"


@pytest.fixture
def program(request):
    return request.getfixturevalue("maxmargin")


def test_the_saved_model_has_the_best_parameters(program):
    result = program.json("train", PENGUINS, "--target", "species", "--tune", "-o", "p.model")
    tuning = result["tuning"]
    assert len(tuning["grid"]) == 63
    assert tuning["score"] == max(point["score"] for point in tuning["grid"]) > 0.98
    model = mm.load("p.model")
    assert {"C": model.C, "gamma": model.gamma} == tuning["best"]


def test_each_fold_learns_its_own_scaling(program):
    X, y = wave(60)
    X[7, 0] = 40  # Scaling that had seen this row would flatten the column in its fold.
    np.savetxt("wave.csv", np.c_[X, y], delimiter=",", header="a,b,y", comments="")
    splits = list(shuffled_splits(60, 3, seed=0))
    flags = "--gamma", "0.5", "--epsilon", "0.1", "--tol", "1e-8", "--cv", "3"
    tuning = program.json("train", "wave.csv", "--target", "y", "--tune", *flags)["tuning"]
    assert (tuning["metric"], tuning["folds"]) == ("rmse", 3)
    peer = make_pipeline(StandardScaler(), svm.SVR(gamma=0.5, tol=1e-8))
    grid = {"svr__C": [point["C"] for point in tuning["grid"]]}
    peer = GridSearchCV(peer, grid, cv=splits, scoring="neg_root_mean_squared_error").fit(X, y)
    scores = [-point["score"] for point in tuning["grid"]]
    np.testing.assert_allclose(scores, peer.cv_results_["mean_test_score"], atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "tuned"),
    [
        (["-C", "2"], "gamma"),
        (["--nu", "0.7"], "gamma"),
        (["--gamma", "scale"], "C"),
        (["--kernel", "linear"], "C"),
        (["--penalty", "l1"], "C"),
    ],
)
def test_a_given_parameter_is_left_alone(program, flags, tuned):
    mm.write_svmlight(*blobs(60, 3, 2, spread=0.5), "rows.svm")
    assert f"Tuned {tuned} on" in program("train", "rows.svm", "--tune", *flags).out


def test_balanced_weights_tune_balanced_accuracy(program):
    mm.write_svmlight(*blobs(60, 3, 2), "rows.svm")
    flags = "--tune", "-C", "1", "--class-weight", "balanced", "--cv", "2"
    outcome = program("train", "rows.svm", *flags)
    assert "best mean balanced accuracy" in outcome.out
    assert "a little optimistic" in outcome.err


def test_a_score_on_the_folds_that_chose_says_that_it_is_the_best_of_many(program):
    mm.write_svmlight(*blobs(40, 3, 2), "rows.svm")
    command = "train", "rows.svm", "--tune", "-C", "1", "--cv", "2"
    caveat = "optimistic: the best of 7 points on these folds"
    lines = [x for x in program(*command).out.splitlines() if x.startswith(("Cross-val", "Tuned"))]
    assert [line.endswith(caveat) for line in lines] == [True] * 3
    result = program.json(*command)
    assert result["cv"]["caveat"] == result["tuning"]["caveat"] == caveat
    assert "caveat" not in program.json("train", "rows.svm", "--cv", "2")["cv"]


def test_a_search_that_runs_out_of_time_counts_the_points_that_it_scored(program, monkeypatch):
    def cut_short(*arguments):
        findings = run_search(*arguments)
        findings.finished[4:, -1], findings.measures["test_score"][4:, -1] = False, np.nan
        return findings

    mm.write_svmlight(*blobs(40, 3, 2), "rows.svm")
    command = "train", "rows.svm", "--tune", "-C", "1"
    assert "on 0 of 7 points" in program(*command, "--max-time", "0").out
    monkeypatch.setattr(tune, "run_search", cut_short)
    assert "on 4 of 7 points" in program(*command).out
    assert program.json(*command)["tuning"]["best_of"] == 4


def test_no_time_still_gives_strict_json(program):
    mm.write_svmlight(*blobs(60, 3, 2), "rows.svm")
    assert program.json("train", "rows.svm", "--tune", "--max-time", "0")["tuning"]["score"] is None


def test_refusals(program):
    mm.write_svmlight(np.eye(6), np.arange(6) < 3, "rows.svm")
    mm.write_svmlight(np.eye(6), np.arange(6) == 0, "rare.svm")
    assert "neither" in program.error("train", "rows.svm", "--tune", "-C", "1", "--gamma", "1")
    assert "needs labels" in program.error("train", "rows.svm", "--tune", "--task", "one-class")
    assert "cannot train fold 1 of 5" in program.error("train", "rare.svm", "--tune")
    assert "--landmarks" in program.error("train", "rows.svm", "--tune", "--landmarks", "3")
