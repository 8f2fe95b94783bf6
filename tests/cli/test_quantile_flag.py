"""`--quantile` trains a regression, and every score of it is by the pinball loss."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

import maxmargin as mm
from maxmargin.training.batch.engine import Engine

TRAIN = "train", "a.csv", "--target", "y", "--quantile", 0.9


@pytest.fixture
def tables(maxmargin):
    random = np.random.default_rng(0)
    x = random.uniform(size=400)
    y = 3 * x + (0.25 + x) * random.normal(size=400)
    table = pd.DataFrame({"x": x, "y": y})
    table[:200].to_csv("a.csv", index=False)
    table[200:].to_csv("b.csv", index=False)
    return table[:200], table[200:]


def test_the_scores_are_scikit_learns(maxmargin, tables):
    result = maxmargin.json(*TRAIN, "--test", "b.csv", "-o", "m")
    assert (result["estimator"], result["parameters"]["quantile"]) == ("QuantileSVR", 0.9)
    y, said = tables[1].y, mm.load("m").predict(tables[1])
    expected = {
        "rows": 200,
        "quantile": 0.9,
        "pinball": mean_pinball_loss(y, said, alpha=0.9),
        "constant_pinball": min(mean_pinball_loss(y, [c] * 200, alpha=0.9) for c in y),
        "d2": d2_pinball_score(y, said, alpha=0.9),
        "at_or_below": np.mean(y <= said),
    }
    assert result["test"] == pytest.approx(expected)
    assert maxmargin.json("evaluate", "m", "b.csv") == pytest.approx(expected)
    assert result["training"]["at_or_below"] == pytest.approx(0.9, abs=0.011)


def test_folds_are_held_against_guessing_the_quantile(maxmargin, tables):
    cv = maxmargin.json(*TRAIN, "--cv", 4)["cv"]
    assert cv["pinball"] == pytest.approx(np.mean([fold["pinball"] for fold in cv["by_fold"]]))
    guessed = {"pinball": cv["constant_pinball"], "d2": 0, "at_or_below": 0.9}
    assert cv["baseline"] == pytest.approx(guessed)
    assert cv["d2"] > 0.3


def test_people_read_of_the_pinball_loss_and_never_of_rmse(maxmargin, tables):
    trained = maxmargin(*TRAIN, "--cv", 2, "-o", "m").out
    assert "guessing the quantile" in trained
    for out in trained, maxmargin("evaluate", "m", "b.csv").out:
        assert "Pinball loss" in out
        assert "at or below their prediction; the aim is 90%" in out
        assert "RMSE" not in out


def test_tuning_takes_the_least_pinball_loss(maxmargin, tables):
    result = maxmargin.json(*TRAIN, "--tune", "--cv", 4, "--kernel", "linear", "--tol", 1e-8)
    tuning = result["tuning"]
    assert tuning["metric"] == "pinball"
    assert tuning["score"] == pytest.approx(min(point["score"] for point in tuning["grid"]))
    assert tuning["score"] == pytest.approx(result["cv"]["pinball"], rel=1e-4)


def test_it_makes_ratings_a_regression(maxmargin, tables):
    tables[0].assign(y=tables[0].y.round().clip(1, 5).astype(int)).to_csv("a.csv", index=False)
    assert maxmargin.json(*TRAIN)["task"] == "regression"


def test_constant_targets_leave_d2_undefined(maxmargin, tables):
    maxmargin(*TRAIN, "-o", "m")
    tables[1].assign(y=2.5).to_csv("b.csv", index=False)
    assert maxmargin.json("evaluate", "m", "b.csv")["d2"] is None


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--epsilon 0", "--epsilon does not go with --quantile: its pinball loss"),
        ("--nu 0.5", "it has no tube"),
        ("--loss squared-epsilon", "it has its own"),
        ("--offset none", "only a free offset"),
        ("--interval 0.9", "--interval puts equal limits on both sides"),
        ("--metric rmse --tune", "--metric rmse does not go with a quantile"),
        ("--task one-class", "--quantile is for regression, and this task is one-class"),
        ("--probability", "--probability does not apply"),
        ("--penalty l1", "--penalty does not apply"),
        ("--landmarks 5", "--landmarks does not apply"),
        ("--quantile 90", "--quantile must lie between 0 and 1"),
        ("--quantile 0", "--quantile must lie between 0 and 1"),
    ],
)
def test_what_does_not_go_with_it_is_refused_first(maxmargin, tables, monkeypatch, flags, reason):
    monkeypatch.setattr(Engine, "solve", lambda *given: pytest.fail("it began to fit"))
    assert reason in maxmargin.error(*TRAIN, *flags.split())


@pytest.mark.parametrize(
    ("classes", "reason"), [(["no", "yes"], "is not a number"), ([0, 1], "holds only 0 and 1")]
)
def test_a_target_of_classes_is_refused(maxmargin, tables, classes, reason):
    tables[0].assign(y=classes * 100).to_csv("a.csv", index=False)
    assert reason in maxmargin.error(*TRAIN)
