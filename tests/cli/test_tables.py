"""Training on tables, and predicting from raw ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import maxmargin as mm
from tests.data import ROOT

PENGUINS = ROOT / "examples" / "penguins.csv"


def write(frame, name="a.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


@pytest.fixture
def penguins():
    return pd.read_csv(PENGUINS)


@pytest.fixture
def model(maxmargin):
    maxmargin("train", PENGUINS, "--target", "species", "-o", "model")
    return "model"


def test_the_demo(maxmargin):
    out = maxmargin("train", PENGUINS, "--target", "species", "--cv", 5, "-o", "model").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "sex category 2 values, 11 missing" in lines
    assert "true \\ predicted Adelie Chinstrap Gentoo" in lines
    scores = maxmargin.json("evaluate", "model", PENGUINS)
    assert (scores["rows"], scores["classes"]) == (344, ["Adelie", "Chinstrap", "Gentoo"])
    assert min(scores[name] for name in ("accuracy", "balanced_accuracy", "f1", "auc")) > 0.98


def test_an_untidy_european_export_gives_the_same_model(maxmargin, model, penguins):
    penguins.loc[::7, "species"] = penguins.species[::7].str.upper() + " "
    penguins.loc[::5, "island"] = penguins.island[::5].str.lower()
    text = penguins.rename(columns=str.title).to_csv(index=False, sep=";", decimal=",", na_rep="-")
    Path("a.csv").write_text("Pinguine;;\n\n" + text, encoding="utf-16", newline="\r\n")
    maxmargin("train", "a.csv", "--target", "species", "-o", "other")
    expected = maxmargin("predict", model, PENGUINS, "--scores").out
    assert maxmargin("predict", "other", PENGUINS, "--scores").out == expected
    assert maxmargin("predict", model, "a.csv", "--scores").out == expected
    assert maxmargin.json("evaluate", model, "a.csv") == maxmargin.json("evaluate", model, PENGUINS)


def test_predict_matches_names_and_gives_one_row_for_each(maxmargin, model, penguins):
    expected = maxmargin("predict", model, PENGUINS).out.split()
    raw = penguins.drop(columns="species").iloc[:, ::-1].assign(remark="anything")
    raw.loc[343, "island"] = "Atlantis"
    outcome = maxmargin("predict", model, write(raw))
    assert len(outcome.out.split()) == 344
    assert outcome.out.split()[:-1] == expected[:-1]
    assert "line 345, column 'island': 'Atlantis' was not seen in training" in outcome.err
    assert maxmargin("predict", model, write(raw[3:4])).out.split() == expected[3:4]
    assert "no column 'species'" in maxmargin.error("evaluate", model, "a.csv")
    assert "no column 'sex'" in maxmargin.error("predict", model, write(raw.drop(columns="sex")))


def test_the_loaded_model_predicts_on_a_raw_frame(maxmargin, model, penguins):
    expected = maxmargin("predict", model, PENGUINS).out.split()
    for frame in (penguins, pl.read_csv(PENGUINS), pl.read_csv(PENGUINS, null_values="NA")):
        assert mm.load(model).predict(frame).tolist() == expected


def test_rows_without_a_target_are_left_out_but_still_predicted(maxmargin, penguins):
    penguins.loc[[2, 5], "species"] = None
    outcome = maxmargin("train", write(penguins), "--target", "species", "-o", "model")
    assert "line 4, column 'species': no target, so left out (2 such rows)" in outcome.err
    assert maxmargin.json("evaluate", "model", "a.csv")["rows"] == 342
    assert len(maxmargin("predict", "model", "a.csv").out.split()) == 344


def test_weights_act_as_repeats_and_dropped_columns_are_not_needed(maxmargin, penguins):
    penguins = penguins.dropna()
    counts = np.arange(len(penguins)) % 3
    flags = ["--target", "sex", "--drop", "year,body_mass_g", "--scale", "none", "--tol", 1e-6]
    weighted = maxmargin.json(
        "train", write(penguins.assign(n=counts)), *flags, "--weight", "n", "-o", "model"
    )
    repeated = maxmargin.json("train", write(penguins.loc[penguins.index.repeat(counts)]), *flags)
    assert weighted["certificate"]["primal"] == pytest.approx(
        repeated["certificate"]["primal"], 1e-5
    )
    maxmargin("predict", "model", write(penguins.drop(columns=["year", "body_mass_g"])))


def test_the_user_s_word_for_missing_is_remembered(maxmargin, model, penguins):
    write(penguins, na_rep="lost")
    assert "'lost' is not a finite number" in maxmargin.error(
        "train", "a.csv", "--target", "species"
    )
    maxmargin("train", "a.csv", "--target", "species", "--missing", "lost", "-o", "other")
    expected = maxmargin("predict", model, PENGUINS, "--scores").out
    assert maxmargin("predict", "other", "a.csv", "--scores").out == expected


def test_regression_defaults_follow_the_target_s_unit(maxmargin, penguins):
    grams = maxmargin.json("train", PENGUINS, "--target", "body_mass_g", "--cv", 3)
    penguins["body_mass_g"] /= 1000
    kilograms = maxmargin.json("train", write(penguins), "--target", "body_mass_g", "--cv", 3)
    assert grams["task"] == "regression"
    assert grams["cv"]["r2"] > 0.8
    assert grams["cv"]["rmse"] == pytest.approx(1000 * kilograms["cv"]["rmse"], 1e-2)


def test_labels_keep_their_spelling(maxmargin):
    Path("a.csv").write_text("x,code,lens\n1,007,none\n5,010,-\n")
    for target, expected in [("code", "007\n010\n"), ("lens", "none\n-\n")]:
        maxmargin("train", "a.csv", "--target", target, "-o", "model")
        assert maxmargin("predict", "model", "a.csv").out == expected


def test_one_class_needs_no_target(maxmargin):
    result = maxmargin.json("train", PENGUINS, "--task", "one-class", "--nu", 0.1, "-o", "model")
    assert 0 < result["training"]["outliers"] <= 34
    assert maxmargin.json("evaluate", "model", PENGUINS) == result["training"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "name the column to predict with --target"),
        ("--target specis", "did you mean 'species'?"),
        ("--target year", "choose with --task classification or --task regression"),
        ("--target island --task regression", "line 2, column 'island': 'Torgersen' is not a"),
        ("--target species --drop species", "two roles"),
        ("--target species --weight body_mass_g", "line 5, column 'body_mass_g': a weight must"),
        ("--target species --numeric island", "'Torgersen' is not a finite number"),
        ("--target species --zero-based", "is for LIBSVM text"),
    ],
)
def test_mistakes_about_columns(maxmargin, flags, cause):
    assert cause in maxmargin.error("train", PENGUINS, *flags.split())


def test_read_table_and_the_encoder_give_the_command_s_model(maxmargin, penguins):
    penguins["ring"] = [f"{k % 7:05}" for k in range(len(penguins))]
    penguins.to_csv("a.csv", sep=";", decimal=",", na_rep="-")
    maxmargin("train", "a.csv", "--target", "species", "--gamma", 0.1, "-o", "model")
    frame = mm.read_table("a.csv")
    pipeline = make_pipeline(mm.TableEncoder(), mm.SVC(gamma=0.1))
    with pytest.warns(UserWarning, match="Unnamed: 0"):
        pipeline.fit(frame.drop("species"), frame["species"])
    scores = pipeline.decision_function(frame.drop("species"))
    np.testing.assert_array_equal(scores, mm.load("model").decision_function(frame))


@pytest.mark.parametrize("like_r", [False, True])
def test_an_index_is_no_feature(maxmargin, penguins, like_r):
    """The rows are sorted by species, so the index of a shuffled sample would give it away."""
    sample = penguins[["bill_length_mm", "species"]].sample(100, random_state=0)
    sample.to_csv("a.csv", index_label=False if like_r else None)
    outcome = maxmargin("train", "a.csv", "--target", "species", "-o", "model")
    assert "left out 'Unnamed: 0'" in outcome.err
    assert len(maxmargin("predict", "model", write(sample)).out.split()) == 100


def test_a_model_fitted_in_python_predicts_every_row_of_a_headerless_file(maxmargin):
    mm.save(mm.SVC().fit([[0, 0], [1, 1], [4, 5], [5, 5]], [0, 0, 1, 1]), "model")
    Path("a.csv").write_text("5,4\n0,1\n5,5\n1,1\n")
    assert maxmargin("predict", "model", "a.csv").out.split() == [*"1010"]
    Path("a.csv").write_text("4,5\n0,1\n5,5\n1,1\n")
    assert "--header-line 0 or --header-line 1" in maxmargin.error("predict", "model", "a.csv")
    assert maxmargin("predict", "model", "a.csv", "--header-line", 0).out.split() == [*"1010"]


def test_a_trained_category_in_the_last_row_is_no_total(maxmargin):
    Path("a.csv").write_text("op,x,y\n" + "mean,1,p\nmax,2,p\nsum,3,q\n" * 3)
    maxmargin("train", "a.csv", "--target", "y", "-o", "model")
    Path("a.csv").write_text("op,x\nmean,1\nmax,2\nsum,3\n")
    assert maxmargin("predict", "model", "a.csv").out.split() == [*"ppq"]
    Path("a.csv").write_text("op,x\nmean,1\nmax,2\nTotal,3\n")
    assert "--all-rows keeps it" in maxmargin("predict", "model", "a.csv").err
    assert len(maxmargin("predict", "model", "a.csv", "--all-rows").out.split()) == 3


def test_a_model_reads_later_files_as_it_read_its_own(maxmargin):
    Path("a.csv").write_text("850;low\n920,5;low\n2.400;high\n3.100,5;high\n")
    maxmargin("train", "a.csv", "--header-line", 0, "--target", 2, "-o", "model")
    Path("a.csv").write_text("|held out\n2.400;high.\n900;low.\n")
    assert maxmargin.json("evaluate", "model", "a.csv")["accuracy"] == 1


def test_an_arff_file_s_classes_and_target(maxmargin):
    head = "@relation r\n@attribute class {NA,EU}\n@attribute cheap real\n@attribute today real\n"
    Path("a.arff").write_text(head + "@data\n" + "{1 1}\n{0 EU,2 1}\n" * 3)
    assert "--target" in maxmargin.error("train", "a.arff")
    scores = maxmargin.json("train", "a.arff", "--target", "class")["training"]
    assert (scores["rows"], scores["classes"]) == (6, ["EU", "NA"])


def test_scaling_is_not_mentioned_without_numbers(maxmargin, penguins):
    path = write(penguins[["island", "sex", "species"]])
    first_line = maxmargin("train", path, "--target", "species").out.splitlines()[0]
    assert first_line.endswith("3 classes")
