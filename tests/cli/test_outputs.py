"""No command writes over its input, or over a read-only file."""

import sys
from pathlib import Path

import pytest

import maxmargin as mm
from tests.exchange.programs import attempt, ours
from tests.observing import observe

# Each command that writes, with the inputs that it must not harm.
COMMANDS = [
    ("maxmargin train data --test other -o {}", "data other"),
    ("maxmargin train data --checkpoint {}", "data"),
    ("maxmargin predict model data -o {}", "model data"),
    ("maxmargin report model data -o {}", "model data"),
    ("maxmargin convert model --to libsvm -o {}", "model"),
    ("svm-train data {}", "data"),
    ("liblinear-train data {}", "data"),
    ("svm-predict data model {}", "model data"),
    ("liblinear-predict data model {}", "model data"),
    ("svm-scale -s {} data", "data"),
]


@pytest.fixture
def refusal(maxmargin):
    """Runs a command that must fail without fitting or changing a file, and gives its error."""
    for name in ("data", "other"):
        Path(name).write_text("1 1:1\n-1 1:2\n1 1:0\n")
    ours("svm-train data model")
    ours("svm-scale -s range data")

    def contents():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    def run(command):
        before, (program, *words) = contents(), command.split()
        with observe(lambda _: pytest.fail("a fit has started")):
            status, out, err = maxmargin.run(*words) if program == "maxmargin" else attempt(command)
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert contents() == before
        return err

    return run


@pytest.mark.parametrize(("command", "inputs"), COMMANDS)
def test_an_input_is_refused_as_output_under_any_name(refusal, command, inputs):
    Path("here").symlink_to(".")
    for name in inputs.split():
        Path(f"soft-{name}").symlink_to(name)
        Path(f"hard-{name}").hardlink_to(name)
        for folder in ("", "./", f"{Path.cwd()}/", "here/", "absent/../", "soft-", "hard-"):
            assert "is also an input" in refusal(command.format(folder + name))


@pytest.mark.parametrize("program", ["svm-train", "liblinear-train"])
def test_an_input_is_refused_as_the_default_output_or_through_a_pipe(refusal, monkeypatch, program):
    Path("data.model").symlink_to("data")
    assert "is also an input" in refusal(f"{program} data")
    with Path("data").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "is also an input" in refusal(f"{program} - data")


@pytest.mark.parametrize(
    ("words", "output"), [("data", "data"), ("-r range data", "range"), ("-s other data", "other")]
)
def test_scaled_data_is_not_redirected_into_a_file_in_use(refusal, monkeypatch, words, output):
    from maxmargin.cli.standins import svm_scale

    before = Path(output).read_bytes()
    with Path(output).open("a") as redirected, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", redirected)
        assert svm_scale.main(words.split()) == 1
    assert Path(output).read_bytes() == before


def test_a_read_only_file_is_refused(refusal):
    Path("kept").write_text("precious")
    Path("kept").chmod(0o444)
    for command, _ in COMMANDS:
        assert "kept: cannot write: it is read-only" in refusal(command.format("kept"))
    with pytest.raises(PermissionError, match="read-only"):
        mm.save(mm.load("model"), "kept")
    assert Path("kept").read_text() == "precious"
