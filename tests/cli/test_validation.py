"""`--group`, `--time` and `--metric`, and what `--cv` shows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm
from maxmargin.selection import grids

PATIENTS = "train", "patients.csv", "--target", "outcome"


@pytest.fixture
def patients(maxmargin):
    """Each has six nearly equal visits, and an outcome that is drawn by lot."""
    random, who = np.random.default_rng(0), np.arange(360) // 6
    X = random.normal(size=(60, 8))[who] + 0.05 * random.normal(size=(360, 8))
    table = pd.DataFrame(X, columns=[*"abcdefgh"]).assign(patient_id=[f"P{n}" for n in who])
    table = table.assign(outcome=random.permutation(["sick", "well"] * 30)[who])
    table.to_csv("patients.csv", index=False)
    return table


@pytest.fixture
def days(maxmargin):
    """In the order of time, but saved shuffled."""
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "a": X[:, 0]})
    table = table.assign(b=X[:, 1], size=X[:, 0] + random.normal(size=120))
    table = table.assign(side=np.where(table["size"] > 0.7, "high", "low"))
    table = table.assign(kind=np.array([*"pqr"])[np.digitize(table["size"], [-0.5, 0.5])])
    table.sample(frac=1, random_state=0).to_csv("days.csv", index=False)
    return table


def by_day(target):
    others = ",".join({"size", "side", "kind"} - {target})
    flags = "--time", "day", "--cv", "3", "--tol", "1e-9", "--gamma", "0.5"
    return "train", "days.csv", "--target", target, "--drop", others, *flags


def test_groups_end_a_leak_that_is_otherwise_warned_of(maxmargin, patients):
    leaky, honest = (maxmargin(*PATIENTS, "--cv", 5, *g) for g in ([], ["--group", "patient_id"]))
    assert "Cross-validation accuracy: 100%" in leaky.out
    assert "--group patient_id" in leaky.err
    assert "5 folds by group" in honest.out
    assert "warning" not in honest.err + maxmargin(*PATIENTS).err
    result = maxmargin.json(*PATIENTS, "--cv", 5, "--group", "patient_id", "--tune", "-C", 1)
    assert max(result["cv"]["accuracy"], result["tuning"]["score"]) < 0.7


def test_time_alone_is_not_taken_for_the_end_of_that_leak(maxmargin, patients):
    patients.assign(visit=np.arange(360) % 6).to_csv("patients.csv", index=False)
    said = maxmargin(*PATIENTS, "--cv", 3, "--time", "visit").err
    assert "nothing of new subjects; --group patient_id" in said


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_calibration_does_not_see_a_patient_on_both_sides(maxmargin, patients, flag):
    patients.assign(patient_id=np.arange(360) // 6).to_csv("patients.csv", index=False)
    flags = "--probability", "--drop", "patient_id"
    assert maxmargin.json(*PATIENTS, *flags)["training"]["log_loss"] < 0.1
    assert maxmargin.json(*PATIENTS, flags[0], flag, "patient_id")["training"]["log_loss"] > 0.3


def test_time_gives_scikit_learns_forward_folds_and_a_baseline_from_the_past(maxmargin, days):
    cv = maxmargin.json(*by_day("size"), "-C", 1, "--epsilon", 0.1)["cv"]
    peer = make_pipeline(StandardScaler(), svm.SVR(gamma=0.5, tol=1e-9))
    X, y = days[["a", "b"]], days["size"]
    theirs = cross_validate(peer, X, y, cv=TimeSeriesSplit(3), scoring="r2")["test_score"]
    assert [fold["r2"] for fold in cv["by_fold"]] == pytest.approx(theirs, abs=1e-4)
    guesses = np.repeat([y[:end].mean() for end in (30, 60, 90)], 30)
    assert cv["baseline"]["mae"] == pytest.approx(metrics.mean_absolute_error(y[30:], guesses))
    assert (cv["rows"], cv["split"]) == (90, "time")


def test_the_spread_stands_beside_always_guessing(maxmargin, days):
    cv = maxmargin.json(*by_day("side"))["cv"]
    assert cv["baseline"]["accuracy"] == pytest.approx((days.side[30:] == "low").mean())
    shares = [100 * fold["accuracy"] for fold in cv["by_fold"]]
    row = [min(shares), max(shares), np.std(shares, ddof=1), 100 * cv["baseline"]["accuracy"]]
    printed = [line.split() for line in maxmargin(*by_day("side")).out.splitlines()]
    assert ["Accuracy", *(f"{share:.4g}%" for share in row)] in printed


def test_guessing_is_not_made_to_look_bad_by_leaving_one_out(maxmargin, patients):
    patients[::6].to_csv("patients.csv", index=False)
    assert maxmargin.json(*PATIENTS, "--cv", 60)["cv"]["baseline"]["accuracy"] == 0.5


def against_the_rest(measure, classes):
    def score(model, X, y):
        merits = pd.DataFrame(model.decision_function(X), columns=model.classes_)
        return np.mean([measure(y == label, merits[label]) for label in classes])

    return score


@pytest.mark.parametrize(
    ("target", "flags", "scoring"),
    [
        ("side", "balanced-accuracy", "balanced_accuracy"),
        ("side", "f1 --positive HIGH", metrics.make_scorer(metrics.f1_score, pos_label="high")),
        ("side", "auc --positive high", "roc_auc"),
        ("kind", "f1", "f1_macro"),
        ("kind", "auc", against_the_rest(metrics.roc_auc_score, "pqr")),
        (
            "kind",
            "average-precision --positive q",
            against_the_rest(metrics.average_precision_score, "q"),
        ),
        ("size", "mae --epsilon 0.1", "neg_mean_absolute_error"),
        ("size", "r2 --epsilon 0.1", "r2"),
    ],
)
def test_each_metric_tunes_as_scikit_learns(maxmargin, days, monkeypatch, target, flags, scoring):
    monkeypatch.setattr(grids, "STEP", 4)
    tuning = maxmargin.json(*by_day(target), "--tune", "--metric", *flags.split())["tuning"]
    points = tuning["grid"][1:3]
    peer = make_pipeline(
        StandardScaler(), (svm.SVR if target == "size" else svm.SVC)(gamma=0.5, tol=1e-9)
    )
    grid = {f"{peer.steps[-1][0]}__C": [point["C"] for point in points]}
    peer = GridSearchCV(peer, grid, cv=TimeSeriesSplit(3), scoring=scoring, refit=False)
    theirs = np.abs(peer.fit(days[["a", "b"]], days[target]).cv_results_["mean_test_score"])
    assert [abs(point["score"]) for point in points] == pytest.approx(theirs, abs=1e-4)
    best = min if flags.startswith("mae") else max
    assert tuning["score"] == best(point["score"] for point in tuning["grid"])


def test_tuning_for_log_loss_calibrates_within_the_groups(maxmargin, patients, monkeypatch):
    monkeypatch.setattr(grids, "STEP", 6)
    flags = "--tune", "--metric", "log-loss", "--group", "patient_id", "-C", 1, "--cv", 3, "-o", "m"
    result = maxmargin.json(*PATIENTS, *flags)
    scores = [point["score"] for point in result["tuning"]["grid"]]
    # Sigmoids that had seen a patient twice would be sure, and wrong half of the time.
    assert 0.6 < result["tuning"]["score"] == min(scores) <= max(scores) < 0.9
    assert mm.load("m").predict_proba(patients).shape == (360, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cv 61 --group patient_id", "--cv 61 needs as many groups, but --group has 60 values"),
        ("--cv 6 --time visit", "more different times than that, but --time has 6"),
        ("--cv 2 --time visit --group patient_id", "give --time or --group alone"),
        ("--probability --time visit --group patient_id", "every split by --time leaves a class"),
        ("--tune --metric auc --group patient_id --cv 60", "which fold 1 of 60 lacks"),
        ("--tune --metric f1 --group patient_id --cv 60", "which fold 1 of 60 lacks"),
        ("--metric rmse --task classification", "--metric rmse is for regression"),
        ("--positive ill", "--positive names 'ill', but the classes are 'sick', 'well'"),
        ("--target a", "--target takes one column, but is given 'outcome', 'a'"),
        ("--weight a --weight=b", "--weight takes one column"),
        ("--group a --group b", "--group takes one column"),
        ("--keep-case --fold-case", "contradict"),
    ],
)
def test_refusals(maxmargin, patients, flags, cause):
    patients.assign(visit=np.arange(360) % 6).to_csv("patients.csv", index=False)
    assert cause in maxmargin.error(*PATIENTS, *flags.split())


@pytest.mark.parametrize("flags", ["--probability", "--threshold auto", "--class-weight balanced"])
def test_a_flag_for_classes_is_named_when_the_target_is_a_quantity(maxmargin, days, flags):
    error = maxmargin.error("train", "days.csv", "--target", "size", *flags.split())
    assert f"{flags.split()[0]} is for classes" in error


@pytest.mark.parametrize("flags", [[], ["--tune"]], ids=["fixed", "tuned"])
def test_leave_one_out_knows_whether_the_saved_model_was_tuned(maxmargin, days, flags):
    table = days[["a", "b", "side"]]
    table.to_csv("a.csv", index=False)
    maxmargin("train", "a.csv", "--target", "side", "-o", "model", *flags)
    bound = mm.analyze(mm.load("model"), table, table["side"]).bounds["leave_one_out"]
    assert ("the search's choice" in bound.assumes) == bool(flags)
