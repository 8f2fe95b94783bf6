"""maxmargin-svm-train beside the real svm-train, and inside the scripts that drive it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from maxmargin import read_svmlight
from maxmargin.cli.standins.svm_probability import density_marks, inlier_probabilities
from maxmargin.formats.models.files import read_model
from tests.exchange.programs import (
    NUMBER,
    assert_same_predictions,
    attempt,
    blobs,
    installed,
    numbers,
    ours,
    table,
    theirs,
    write_kernel_split,
    write_rows,
    write_split,
)

# Both sides solve tightly, so that what is left is their float32 kernel cache.
TIGHT = "-e 1e-6"


def figures(output):
    return [
        line for line in output.splitlines() if re.match(r"(nu|C|epsilon|obj|nSV|Total) ", line)
    ]


def header(path):
    return Path(path).read_text().partition("SV\n")[0]


def assert_same_training(options):
    found = "\n".join(figures(ours(f"svm-train {TIGHT} {options} train found")))
    expected = "\n".join(figures(theirs(f"svm-train {TIGHT} {options} train expected")))
    for ours_text, their_text in ((found, expected), (header("found"), header("expected"))):
        assert NUMBER.sub("#", ours_text) == NUMBER.sub("#", their_text)
        np.testing.assert_allclose(numbers(ours_text), numbers(their_text), rtol=1e-3, atol=1e-3)
    theirs("svm-predict test found from_found")
    theirs("svm-predict test expected from_expected")
    assert_same_predictions("from_found", "from_expected", 1e-3)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((0, 1), ""),
        ((-1, 1), "-t 0 -c 4"),
        ((1, -1), "-w-1 5 -w-1 0.5 -w7 3 -h 0 -m 10"),
        ((3, 1, 2), "-t 1 -d 2 -r 1 -g 0.5 -w1 3"),
        ((3, 1, 2), "-t 3 -g 0.03125 -r -0.5"),
        ((3, 1, 2), "-s 1 -n 0.625 -g 0 -w1 10"),
        ((4,), ""),
        ((1,), "-s 2 -n 0.25"),
        (None, "-s 3 -c 2 -p 0.25"),
        (None, "-s 4 -c 2 -n 0.25"),
    ],
)
def test_the_same_problem_is_solved_and_reported(labels, options):
    write_split(labels)
    assert_same_training(options)


@pytest.mark.parametrize("options", ["", "-s 3"])
def test_precomputed_kernels(options):
    write_kernel_split((3, 1, 2))
    assert_same_training(f"-t 4 {options}")
    assert ours("svm-train -t 4 -v 3 -q train") == theirs("svm-train -t 4 -v 3 -q train")


def test_index_0_keeps_its_place():
    for name, seed in (("train", 0), ("test", 5)):
        write_rows(name, *blobs((0, 1), seed=seed), first_index=0)
    assert_same_training("")


@pytest.mark.parametrize(
    ("labels", "options"),
    [((-1, 1), "-v 5"), ((3, 1, 2), "-v 4 -w1 2"), ((1,), "-s 2 -v 3"), (None, "-s 3 -v 3")],
)
def test_cross_validation_has_the_same_folds_and_lines(labels, options):
    write_split(labels)
    found = ours(f"svm-train -q {TIGHT} {options} train")
    expected = theirs(f"svm-train -q {TIGHT} {options} train")
    assert NUMBER.sub("#", found) == NUMBER.sub("#", expected)
    assert numbers(found) == pytest.approx(numbers(expected), rel=1e-4)
    assert sorted(path.name for path in Path().iterdir()) == ["test", "train"]


@pytest.mark.parametrize("folds", [2, 5, 100])
def test_cross_validation_survives_a_class_of_one_row(folds):
    Path("train").write_text("1 1:0\n1 1:0.5\n1 1:1\n1 1:2\n1 1:3\n2 1:9\n")
    command = f"svm-train -q -w2 2 -v {folds} train"
    assert ours(command) == theirs(command).splitlines(keepends=True)[-1]


@pytest.mark.parametrize("labels", [(0, 1), (3, 1, 2)])
def test_they_read_our_probabilities(labels):
    write_split(labels)
    ours("svm-train -b 1 train model")
    assert ours("svm-predict -b 1 test model found") == theirs(
        "svm-predict -b 1 test model expected"
    )
    assert_same_predictions("found", "expected")
    theirs("svm-train -b 1 train model")
    theirs("svm-predict -b 1 test model expected")
    assert np.abs(table("found")[1] - table("expected")[1])[:, 1:].mean() < 0.05  # other folds


def test_regression_gets_the_same_laplace_scale():
    write_split(None)
    assert "sigma=" in ours(f"svm-train {TIGHT} -s 3 -b 1 train found")
    theirs(f"svm-train {TIGHT} -s 3 -b 1 train expected")
    expected = read_model("expected").laplace_scale
    assert read_model("found").laplace_scale == pytest.approx(expected, rel=1e-4)


def test_one_class_probabilities_match_the_python_package():
    libsvm = pytest.importorskip("libsvm.svmutil")
    write_split((1,))
    X, y = read_svmlight("train")
    trained = libsvm.svm_train(y, X, "-s 2 -b 1 -q")
    libsvm.svm_save_model("model", trained)
    scores = np.ravel(libsvm.svm_predict(y, X, trained, "-q")[2])
    marks = read_model("model").density_marks
    np.testing.assert_allclose(density_marks(scores, (scores < 0).sum()), marks, rtol=1e-12)
    assert inlier_probabilities(np.array([-99.0, 99]), marks).tolist() == [0.001, 0.999]

    ours("svm-train -s 2 -b 1 train model")
    ours("svm-predict -b 1 test model found")
    Z, z = read_svmlight("test")
    labels, _, probabilities = libsvm.svm_predict(z, Z, libsvm.svm_load_model("model"), "-b 1 -q")
    assert table("found")[0] == "label normal outlier"
    np.testing.assert_allclose(table("found")[1], np.column_stack([labels, probabilities]))


@pytest.mark.parametrize("options", ["", "-n 0.1", "-n 0.2 -g 1"])
def test_rows_on_the_boundary_count_in_the_density_marks_as_in_libsvm(options):
    libsvm = pytest.importorskip("libsvm.svmutil")
    write_split((1,))
    X, y = read_svmlight("train")
    expected = libsvm.svm_train(y, X, f"-s 2 -b 1 -q {options}").prob_density_marks[:10]
    ours(f"svm-train -s 2 -b 1 {options} train model")
    np.testing.assert_allclose(read_model("model").density_marks, expected, atol=0.01)


def test_the_default_model_goes_to_the_current_folder():
    Path("data").mkdir()
    write_rows("data/heart", *blobs((0, 1)))
    assert attempt("svm-train -q data/heart") == (0, "", "")
    assert read_model("heart.model").classes.tolist() == [0, 1]


def test_a_large_e_does_not_loosen_the_gap():
    write_split((0, 1))
    assert "tol 0.001" in attempt("svm-train -e 5 train").err


def test_what_the_original_does_silently_gets_a_warning():
    Path("train").write_text("1.2 1:1\n1.7 1:2\n")
    warnings = attempt("svm-train -q -w5 2 train").err
    for phrase in ("such as 1.2 are cut", "label 5 specified in weight", "only one class"):
        assert phrase in warnings


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-s 9 train", "-s must be one of 0, 1, 2, 3, 4"),
        ("-c 0 train", "-c must be above 0"),
        ("-c ten train", "-c must be a number, not 'ten'"),
        ("-g -1 train", "-g must be 0 or more"),
        ("-v 1 train", "-v must be a whole number from 2 up"),
        ("-s 1 -n 2 train", "-n must be above 0 and at most 1"),
        ("-s 1 -n 0.9 train", "0.6"),
        ("-s 1 -n 0.9 -v 2 train", "0.6"),
        ("-w 2 train", "the label joined to -w"),
        ("-z 1 train", "unknown option -z"),
        ("train -c 2", "options go before the files"),
        ("-q", "found 0 file names"),
        ("-t 4 train", "train, row 1: with -t 4, a row starts with 0:serial"),
        ("train no/model", "no/model: cannot write"),
        ("broken", "broken, line 2"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(words, message):
    Path("train").write_text("1 1:0\n1 1:1\n2 1:3\n")
    Path("broken").write_text("1 1:0\n2 1:x\n")
    run = attempt(f"svm-train {words}")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
    assert len(list(Path().iterdir())) == 2


def run_svm_easy(folder, programs):
    """svm-easy wants the programs one folder up, and the grid script beside it. The grid is cut
    from 110 points to 2, since each is a process."""
    tools = Path(folder, "tools")
    tools.mkdir(parents=True)
    for name, program in programs.items():
        Path(folder, name).symlink_to(program)
    grid = f'"{sys.executable}" {installed("svm-grid")} -log2c 3,3,1 -log2g -3,3,6'
    (tools / "grid.py").write_text(f'#!/bin/sh\nexec {grid} "$1" "$2" -gnuplot null "$5"\n')
    (tools / "grid.py").chmod(0o755)
    command = [sys.executable, installed("svm-easy"), "../../train", "../../test"]
    done = subprocess.run(command, cwd=tools, capture_output=True, text=True, check=True)
    results = ("train.scale", "train.range", "train.scale.out", "test.predict")
    return done.stdout, [(tools / name).read_text() for name in results]


def test_svm_easy_and_svm_grid_run_with_our_programs_in_place():
    if not Path("/usr/bin/gnuplot").exists():
        pytest.skip("svm-easy does not start without /usr/bin/gnuplot (Debian: gnuplot-nox)")
    write_split((3, 1, 2))
    names = ("svm-train", "svm-predict", "svm-scale")
    scripts = Path(sys.executable).parent
    found = run_svm_easy("ours", {name: scripts / f"maxmargin-{name}" for name in names})
    assert found == run_svm_easy("theirs", {name: installed(name) for name in names})
    assert "Accuracy = " in found[0]
