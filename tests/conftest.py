"""What keeps the whole run short. None of it changes what a test computes."""

import gc
import os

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
