"""The kernel loops and a certified fit, compiled for narrower registers than this machine's."""

import os
import subprocess
import sys

import pytest

from maxmargin.compute.simd import has_feature
from tests.data import ROOT

TESTS = [
    "tests/compute/test_kernels.py",
    "tests/compute/test_more_kernels.py::test_bits_are_counted",
    "tests/compute/test_more_kernels.py::test_far_clusters_lose_no_digits",
    "tests/solvers/test_large.py::test_the_certificate_is_the_float64_one[panels]",
    "tests/solvers/test_large.py::test_the_certificate_is_the_float64_one[blas]",
    "tests/solvers/test_large.py::test_pairs_that_share_kernel_values_reach_their_own_optima",
]


@pytest.mark.exhaustive
@pytest.mark.skipif(not has_feature("avx2"), reason="this processor cannot run the others' code")
@pytest.mark.parametrize(
    ("name", "features", "size"),
    [("haswell", "+sse2,+avx,+avx2,+fma", 32), ("x86-64", "+sse2", 16)],
    ids=["AVX2", "SSE"],
)
def test_the_kernel_tests_pass(name, features, size):
    script = (
        "import sys, pytest; from maxmargin.compute import simd; "
        f"assert (simd.REGISTER_BYTES, simd.REGISTERS) == ({size}, 16); "
        f"sys.exit(pytest.main(['-q', '-x', '-p', 'no:cacheprovider', *{TESTS}]))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
