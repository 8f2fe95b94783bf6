"""What keeps the whole run short, and the same however it was started."""

import gc
import os
import signal

import pytest

# Idle threads of BLAS and OpenMP would spin, on cores that the other test process needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Until the tests are collected, all that is made is kept.
gc.disable()


@pytest.fixture(autouse=True, scope="module")
def _frozen_survivors():
    """Libraries and compiled code live to the end. Each full collection would spend half a second
    on them."""
    gc.enable()
    gc.collect()
    gc.freeze()


@pytest.fixture
def as_in_a_terminal():
    """A shell's background job starts with Ctrl-C ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.fixture
def general_solvers_only(monkeypatch):
    """Small problems would otherwise never reach the solvers of large ones."""
    monkeypatch.setattr("maxmargin.training.batch.engine.method_for", lambda *arguments: None)


@pytest.fixture(params=["compiled", "general"])
def each_solver(request):
    if request.param == "general":
        request.getfixturevalue("general_solvers_only")
