"""What `--kernel` changes besides the kernel: the default scaling, and unseen columns."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import maxmargin as mm
from tests.estimators.test_more_kernels import counts, every_kernel

X, SIGNAL = counts(80, 4, 0.7)
FRAME = pl.DataFrame(X, schema=list("abcd")).with_columns(y=SIGNAL)


def predictions(maxmargin, data):
    maxmargin("predict", "model", data, "-o", "said.txt")
    return np.loadtxt("said.txt")


@pytest.mark.parametrize(
    ("kernel", "scale", "features"),
    [
        ("laplacian", "standard", (X - X.mean(axis=0)) / X.std(axis=0)),
        ("chi2", "maxabs", X / X.max(axis=0)),
        ("tanimoto", "none", X),
    ],
)
def test_a_table_is_scaled_to_suit_the_kernel(maxmargin, kernel, scale, features):
    FRAME.write_csv("rows.csv")
    flags = f"--target y --kernel {kernel} -C 1 --epsilon 0.1 --tol 1e-9 -o model".split()
    assert maxmargin.json("train", "rows.csv", *flags)["scale"] == scale
    expected = mm.SVR(kernel=kernel, tol=1e-9).fit(features, SIGNAL).predict(features)
    assert_allclose(predictions(maxmargin, "rows.csv"), expected, atol=1e-5)


def test_chi2_takes_rows_below_the_training_minimum_but_not_below_zero(maxmargin):
    FRAME.with_columns(pl.col("c") + 10).write_csv("rows.csv")
    FRAME.write_csv("lower.csv")
    FRAME.with_columns(pl.col("c") - 1).write_csv("negative.csv")
    flags = "--target", "y", "--kernel", "chi2"
    maxmargin(
        "train", "rows.csv", *flags, "--tune", "--cv", "2", "--test", "lower.csv", "-o", "model"
    )
    assert "column 'c'" in maxmargin.error("predict", "model", "negative.csv")
    assert "column 'c'" in maxmargin.error("train", "negative.csv", *flags, "--cv", "2")
    assert "column 'c'" in maxmargin.error("train", "rows.csv", *flags, "--test", "negative.csv")


def test_chi2_names_a_negative_entry_by_its_index_in_libsvm_text(maxmargin):
    Path("rows.svm").write_text("1 1:1 3:2\n-1 2:1\n")
    Path("negative.svm").write_text("1 1:1 3:-2\n-1 2:1\n")
    maxmargin("train", "rows.svm", "--kernel", "chi2", "-o", "model")
    assert "column '3'" in maxmargin.error("train", "negative.svm", "--kernel", "chi2")
    assert "column '3'" in maxmargin.error("predict", "model", "negative.svm")


@every_kernel
def test_a_tables_regression_follows_the_targets_unit(maxmargin, kernel):
    found = []
    for unit in (1, 1000):
        FRAME.with_columns(pl.col("y") * unit).write_csv("rows.csv")
        maxmargin("train", "rows.csv", "--target", "y", "--kernel", kernel, "-o", "model")
        found.append(np.divide(predictions(maxmargin, "rows.csv"), unit))
    assert_allclose(*found, atol=0.01 * SIGNAL.std())


def test_chi2_refuses_steps_that_make_negative_entries(maxmargin):
    FRAME.with_columns(day=pl.Series(np.datetime64("2024-01-01") + np.arange(80))).write_csv(
        "rows.csv"
    )
    train = "train", "rows.csv", "--target", "y", "--kernel", "chi2"
    assert "--scale maxabs" in maxmargin.error(*train, "--scale", "standard")
    assert "column 'day'" in maxmargin.error(*train, "--date", "day")


@every_kernel
def test_unseen_columns_count_as_if_they_had_been_zeros(maxmargin, kernel):
    wide = np.hstack([X, counts(80, 3, seed=1)[0] * (1 if kernel == "chi2" else -1)])
    for name, rows in (("rows.svm", X), ("wide.svm", wide)):
        cells = (" ".join(f"{j}:{x}" for j, x in enumerate(row, 1) if x) for row in rows)
        Path(name).write_text("".join(f"{y} {row}\n" for y, row in zip(SIGNAL, cells, strict=True)))
    maxmargin("train", "rows.svm", "--kernel", kernel, "--tol", "1e-9", "-o", "model")
    padded = mm.SVR(kernel=kernel, tol=1e-9).fit(np.pad(X, [(0, 0), (0, 3)]), SIGNAL)
    assert_allclose(predictions(maxmargin, "wide.svm"), padded.predict(wide), atol=1e-5)
