"""`maxmargin explain`."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import maxmargin as mm
from tests.data import ROOT, noisy
from tests.explanations.test_columns import reviews

PENGUINS = ROOT / "examples" / "penguins.csv"


def csv(outcome):
    return pl.read_csv(io.StringIO(outcome.out), infer_schema_length=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_file_holds_pythons_values(maxmargin, kernel):
    maxmargin("train", PENGUINS, "--target", "species", "--kernel", kernel, "-o", "model")
    frame = mm.read_table(PENGUINS).drop("species")
    found = mm.explain(mm.load("model"), frame)
    every = csv(maxmargin("explain", "model", PENGUINS, "--all-scores", "-o", "-"))
    assert every["score_of"][:3].to_list() == found.output_names
    expected = found.values.transpose(0, 2, 1).reshape(-1, frame.width)
    assert_allclose(every.select(frame.columns), expected, rtol=0, atol=1e-12)

    deciding = csv(maxmargin("explain", "model", PENGUINS, "-o", "-", "--keep", "island"))
    assert deciding["line"].to_list() == list(range(2, 346))
    assert deciding["island"].to_list() == frame["island"].to_list()
    assert deciding["prediction"].to_list() == maxmargin("predict", "model", PENGUINS).out.split()
    assert deciding["score_of"].str.starts_with(deciding["prediction"]).all()
    for table in every, deciding.drop("island"):
        assert_allclose(table[:, 4:].sum_horizontal(), table["score"], rtol=0, atol=1e-10)
    assert (deciding["score"] > 0).mean() > 0.99


def test_importances_say_what_they_are_of(maxmargin):
    maxmargin("train", PENGUINS, "--target", "body_mass_g", "-o", "model")
    text = maxmargin("explain", "model", PENGUINS).out
    assert "on a random 200 of 344 rows" in text
    assert "Compared with a random 50 of the 344 rows of " in text
    summary = maxmargin.json("explain", "model", PENGUINS, "-o", "all.csv", "--background-rows", 5)
    table = pl.read_csv("all.csv", infer_schema_length=None)
    assert set(table["score_of"]) == {"body_mass_g"}
    assert_allclose(table["prediction"], table["score"])
    assert summary["importances"] == pytest.approx(
        table[:, 5:].select(pl.all().abs().mean()).row(0, named=True)
    )


def test_words_and_the_largest_values_stay_text(maxmargin):
    X, y = reviews()
    X.rename(columns={"age": "=age", "town": "score"}).assign(y=y).to_csv("data.csv", index=False)
    maxmargin("train", "data.csv", "--target", "y", "--text", "review", "-o", "model")
    text = maxmargin("explain", "model", "data.csv", "-o", "all.csv").out
    assert "for: great +" in text
    assert "against: dull -" in text
    table = pl.read_csv("all.csv")
    assert table.columns[3:] == ["score", "base", "'=age", "score_explained", "review", "words"]
    assert table["words"].str.contains(r"^(great \(\+|dull \(-)").all()

    top = csv(maxmargin("explain", "model", "data.csv", "--top", 2, "-o", "-"))
    assert set(top["column_1"]) == {"review"}
    assert set(top["column_2"]) <= {"'=age", "score"}
    assert_allclose(top["value_1"], table["review"])
    assert_allclose(
        top.select("base", "value_1", "value_2", "others").sum_horizontal(), top["score"]
    )


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_libsvm_text_with_features_that_training_never_saw(maxmargin, kernel):
    X, y = noisy(40, 5)
    mm.write_svmlight(scipy.sparse.csr_matrix(X[:, :3]), y.astype(int), "train.svm")
    mm.write_svmlight(scipy.sparse.csr_matrix(X[:2]), y[:2].astype(int), "wider.svm")
    maxmargin("train", "train.svm", "--kernel", kernel, "-o", "model")
    for data, background in ("wider.svm", "train.svm"), ("train.svm", "wider.svm"):
        table = csv(maxmargin("explain", "model", data, "--background", background, "-o", "-"))
        assert table.columns[5:8] == ["feature 1", "feature 2", "feature 3"]
        assert_allclose(
            table["score"], csv(maxmargin("predict", "model", data, "--scores"))["score"]
        )
        assert_allclose(table[:, 4:].sum_horizontal(), table["score"], rtol=0, atol=1e-10)
        assert np.abs(table["feature 1"]).max() > 0.1


def test_refusals(maxmargin):
    maxmargin("train", PENGUINS, "--target", "species", "--kernel", "sigmoid", "-o", "sigmoid")
    assert "linear, rbf" in maxmargin.error("explain", "sigmoid", PENGUINS, "-o", "out.csv")
    maxmargin("train", PENGUINS, "--target", "species", "-o", "model")
    assert "name it with -o" in maxmargin.error("explain", "model", PENGUINS, "--top", 3)
    assert "also an input" in maxmargin.error("explain", "model", PENGUINS, "-o", "model")
    assert "no column 'x'" in maxmargin.error(
        "explain", "model", PENGUINS, "--keep", "x", "-o", "out.csv"
    )
    assert not Path("out.csv").exists()
