"""A fault that can be foreseen is refused before the fit. No other costs the finished model."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import maxmargin as mm
from maxmargin.workflow import train
from tests.data import ROOT
from tests.observing import observe

PENGUINS = ROOT / "examples" / "penguins.csv"


@pytest.fixture(autouse=True)
def _files(maxmargin):
    rows = (f"{k},{'pq'[k > 3]},{'pq'[k > 0]},{int(k < 5)}\n" for k in range(10))
    Path("a.csv").write_text("x,y,rare,w\n" + "".join(rows))


@pytest.mark.parametrize(
    ("flags", "test_file", "cause"),
    [
        ("--target y --test b.csv", "x,y,rare,w\noops,p,p,1\n", "'oops' is not a finite number"),
        ("--target y --test b.csv", "x,y,rare,w\n1,z,p,1\n", "are not the model's classes"),
        ("--target y --test b.csv", "x,y,rare,w\n1,,p,1\n", "missing in every row"),
        ("--target y --test b.csv", "x,y,rare,w\n1,p,p,1e308\n", "overflow when scaled"),
        ("--target rare --cv 2", "", "--cv cannot train fold 1 of 2"),
        ("--target y --nu 0.8 --cv 3", "", "nu is infeasible"),
        ("--target y --nu 0.8 --cv 3 --tune", "", "nu is infeasible"),
    ],
)
def test_a_fault_in_the_test_file_or_a_fold_is_found_first(maxmargin, flags, test_file, cause):
    Path("b.csv").write_text(test_file)
    with observe(lambda _: pytest.fail("a fit has started")):
        assert cause in maxmargin.error("train", "a.csv", "--numeric", "x", *flags.split())


def test_a_failure_in_cross_validation_leaves_the_other_results(maxmargin, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(train, "cross_validate", exhausted)
    command = "train a.csv --target y --numeric x --cv 2 --test a.csv -o model"
    status, out, err = maxmargin.run(*command.split())
    assert (status, err) == (1, "error: the model was fitted, but --cv failed: out of memory.\n")
    assert str(mm.load("model").certificate_) in out
    assert "Test accuracy" in out


def test_a_folder_that_goes_during_the_fit_does_not_cost_the_model(maxmargin, monkeypatch):
    for folder in ("out", "spare"):
        Path(folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", "spare")
    command = "train a.csv --target y --numeric x --checkpoint out/progress -o out/model"
    with observe(lambda _: shutil.rmtree("out", ignore_errors=True)):
        status, out, err = maxmargin.run(*command.split())
    [spare] = Path("spare").iterdir()
    assert mm.load(spare).certificate_.converged
    assert (status, out.splitlines()[-1]) == (1, f"Saved to {spare}")
    assert err.count("the fit goes on") == 1
    assert (
        f"out/model: cannot write: its folder does not exist; the model is saved as {spare}" in err
    )


@pytest.mark.parametrize(
    "flags", ["", "--kernel linear --cv 2", "--nu 0.3", "--penalty l1", "--landmarks 20"]
)
def test_the_checkpoint_is_the_main_fits_alone(maxmargin, flags):
    command = "train", PENGUINS, "--target", "species", *flags.split(), "--tol", 1e-6
    maxmargin(*command, "--checkpoint", "plain")
    maxmargin(*command, "--probability", "-o", "expected")
    expected = mm.load("expected").predict_proba(table := pl.read_csv(PENGUINS, null_values="NA"))
    for run in ("fresh", "resumed"):
        maxmargin(*command, "--probability", "--checkpoint", "progress", "-o", "model")
        np.testing.assert_allclose(mm.load("model").predict_proba(table), expected, atol=0.02)
        if run == "fresh":
            with np.load("plain") as plain, np.load("progress") as calibrated:
                for name in set(plain) - {"maxmargin_checkpoint"}:
                    np.testing.assert_array_equal(calibrated[name], plain[name])
