"""What the originals put up with, the stand-ins do too: scripts count on a result."""

from pathlib import Path

import numpy as np
import pytest

from maxmargin import NuSVC, read_svmlight
from maxmargin.formats.models.files import read_model
from tests.exchange.programs import (
    assert_same_predictions,
    attempt,
    blobs,
    numbers,
    ours,
    theirs,
    write_kernel_split,
    write_rows,
    write_split,
)


def test_a_nu_that_only_the_folds_cannot_reach_gives_an_accuracy():
    X, y = blobs((0, 1, 1), n=31)  # 11 and 20 rows, so ν is at most 0.7097
    write_rows("train", X, y)
    run = attempt("svm-train -s 1 -n 0.709 -v 7 train")
    assert (run.status, run.err.count("\n")) == (0, 1)
    assert "the largest feasible nu" in run.err
    [feasible] = numbers(theirs("svm-train -q -s 1 -n 0.66 -v 7 train"))
    assert numbers(run.out) == [pytest.approx(feasible, abs=100 / 31 + 1e-3)]


@pytest.mark.parametrize("options", ["-t 0", "-t 0 -b 1", "-t 4"])
def test_nu_is_raised_only_for_the_pair_without_a_margin(options):
    random = np.random.default_rng(0)
    y = np.repeat([2, 1, 3], [20, 20, 3])  # the rare class holds -n below what the others need
    X = (random.normal(size=(43, 2)) + np.array([0, 0, 1, 9])[y, None]).round(3)
    write_rows("train", X, y)
    if options == "-t 4":
        write_rows("train", np.column_stack([np.arange(1, 44), X @ X.T]), y, first_index=0)
    run = attempt(f"svm-train -s 1 -n 0.1 -e 1e-6 {options} train found")
    assert (run.status, run.err.count("WARNING")) == (0, 1)
    assert "classes 1 and 2 leave no margin" in run.err
    theirs(f"svm-train -s 1 -n 0.1 -e 1e-6 {options} train expected")
    found, expected = read_model("found"), read_model("expected")
    rows = X @ X.T if options == "-t 4" else X
    scores = [model.scores(rows[:, : model.n_features]) for model in (found, expected)]
    np.testing.assert_allclose(scores[0][:, 1:], scores[1][:, 1:], atol=1e-3)
    wider = NuSVC(nu=0.7, kernel="linear").fit(X[:40], y[:40]).predict(X)
    assert np.mean((scores[0][:, 0] > 0) == (wider == 2)) > 0.9
    assert numbers(theirs("svm-predict train found labels"))[0] > 70
    assert numbers(ours(f"svm-train -s 1 -n 0.1 {options} -v 2 train"))[0] > 60


def test_classes_without_a_margin_at_any_nu_still_give_a_model():
    Path("train").write_text("1 1:1\n2 1:-2\n1 1:-1\n2 1:2\n2 1:0\n")
    assert "the larger class wins" in attempt("svm-train -s 1 -t 0 train model").err
    assert "(3/5)" in theirs("svm-predict train model labels")


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((-1, 1), "-w1 0"),
        ((0, 1), "-w0 0 -t 0"),
        ((0, 1), "-w0 0 -w1 0"),
        ((3, 1, 2), "-w1 0"),
        ((3, 1, 2), "-w3 0 -w2 0 -t 4"),
    ],
)
def test_a_class_without_weight_is_never_predicted(labels, options):
    (write_kernel_split if "-t 4" in options else write_split)(labels)
    ours(f"svm-train {options} train found")
    theirs(f"svm-train {options} train expected")
    theirs("svm-predict test expected labels")
    for predict, model in ((theirs, "found"), (ours, "expected")):  # whose rho is infinite
        predict(f"svm-predict test {model} other")
        assert_same_predictions("labels", "other")
    assert ours(f"svm-train -q -v 3 {options} train") == theirs(
        f"svm-train -q -v 3 {options} train"
    )


@pytest.mark.parametrize(("solver", "label"), [(0, 1), (2, 0), (6, 1)])
def test_a_free_bias_alone_decides_against_a_class_without_weight(solver, label):
    write_split((0, 1))
    run = attempt(f"liblinear-train -q -s {solver} -B 1 -R -w{label} 0 train model")
    assert run == (0, "", "")
    model = read_model("model")
    assert (model.decide(model.scores(read_svmlight("test")[0])) != label).all()


@pytest.mark.parametrize("text", ["", "NaN 1:1\nnan 2:-1 3:2\n1 1:1\n"])
@pytest.mark.parametrize(
    ("program", "training", "predicting"),
    [
        ("svm", "", ""),
        ("svm", "-b 1", "-b 1"),
        ("svm", "-s 2", ""),
        ("svm", "-s 3", ""),
        ("liblinear", "-s 0", "-b 1"),
    ],
)
def test_rows_to_predict_need_no_labels_and_may_be_none(text, program, training, predicting):
    write_split((3, 1, 2))
    Path("test").write_text(text)
    theirs(f"{program}-train {training} train model")
    command = f"{program}-predict {predicting} test model"
    found, expected = ours(f"{command} found"), theirs(f"{command} expected")
    assert found.replace("-nan", "nan") == expected.replace("-nan", "nan")
    found, expected = Path("found").read_text(), Path("expected").read_text()
    assert numbers(found) == pytest.approx(numbers(expected), abs=1e-5)


@pytest.mark.parametrize("program", ["svm", "liblinear"])
def test_a_model_needs_no_last_line_end(program):
    write_split((3, 1, 2))
    theirs(f"{program}-train train model")
    Path("model").write_text(Path("model").read_text().rstrip())
    run = attempt(f"{program}-predict test model found")
    assert run.out == theirs(f"{program}-predict test model expected")
    assert "has no line end" in run.err
