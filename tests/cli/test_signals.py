"""Ctrl-C and SIGTERM, at awkward moments."""

import signal
import time
from pathlib import Path

import pytest

import maxmargin as mm
from maxmargin.cli.signals import interruptible
from maxmargin.workflow.signals import uninterrupted

pytestmark = pytest.mark.usefixtures("as_in_a_terminal")


def plainly(number):
    signal.raise_signal(number)


def in_a_library_that_raises_something_else(number):
    try:
        signal.raise_signal(number)
    except KeyboardInterrupt:
        raise RuntimeError("could not load") from None


def where_python_drops_exceptions(number):
    class Doomed:
        def __del__(self):
            signal.raise_signal(number)

    Doomed()
    for _ in range(1000):
        time.sleep(0.01)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize(
    "arrive", [plainly, in_a_library_that_raises_something_else, where_python_drops_exceptions]
)
def test_a_signal_is_one_line_and_leaves_no_model(maxmargin, monkeypatch, arrive, number, status):
    def fit(*_, **__):
        arrive(number)
        went_on.append(True)

    monkeypatch.setattr(mm.SVC, "_fit", fit)
    Path("a.svm").write_text("0 1:0\n1 1:3\n")
    handler, went_on = signal.getsignal(number), []
    assert maxmargin.run("train", "a.svm", "-o", "model") == (status, "", "error: interrupted\n")
    assert not went_on
    assert not Path("model").exists()
    assert signal.getsignal(number) is handler


def test_a_step_that_must_be_whole_is_interrupted_after_its_end():
    def step():
        with interruptible([]), uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            done.append(True)

    done = []
    with pytest.raises(KeyboardInterrupt):
        step()
    assert done
