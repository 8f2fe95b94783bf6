"""Whatever happens to Numba's cache costs a compilation, and nothing else."""

import importlib.util
import subprocess
import sys

import numba
import pytest

SOURCE = """
from maxmargin.compute.jit import compiled

@compiled
def scaled(x):
    return {} * x
"""
# Numba loads its arraymath with the rest of its compiler.
TWO_FUNCTIONS = """
import sys, numba, numpy
from maxmargin.compute.jit import compiled
from maxmargin.compute.jit_cache import HealingCache

@compiled
def plain(x):
    return 2 * x

allocating = numba.njit(lambda: numpy.empty(3))
allocating._cache = HealingCache(allocating.py_func)
print(plain(21), "numba.np.arraymath" in sys.modules)
print(len(allocating()), len(allocating.stats.cache_hits))
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Loads the function as a new process would, and says what it gives and whether it compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "cached.py").write_text(SOURCE.format(2))

    def run():
        spec = importlib.util.spec_from_file_location("cached", tmp_path / "cached.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "cached", module)
        spec.loader.exec_module(module)
        return module.scaled(21), bool(module.scaled.stats.cache_misses)

    return run


def test_a_constant_from_another_file_is_not_frozen(tmp_path):
    source = "from factors import FACTOR" + SOURCE.format("FACTOR") + "print(scaled(21))"
    (tmp_path / "program.py").write_text(source)
    for factor in (2, 3):
        (tmp_path / "factors.py").write_text(f"FACTOR = {factor}")
        printed = subprocess.check_output([sys.executable, "-B", tmp_path / "program.py"])
        assert int(printed) == 21 * factor


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:40] + bytes(len(data) - 40),
    "one bit": lambda data: data[:-30] + bytes([data[-30] ^ 1]) + data[-29:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_file_is_compiled_again_and_mended(fresh, tmp_path, suffix, damage):
    assert fresh() == (42, True)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert fresh() == (42, True)
    assert fresh() == (42, False)


@pytest.mark.parametrize("room", [0, 2000], ids=["for nothing", "for the index alone"])
def test_a_full_disk_neither_fails_nor_leaves_the_code_of_an_older_source(fresh, tmp_path, room):
    resource = pytest.importorskip("resource")
    fresh()
    (tmp_path / "cached.py").write_text(SOURCE.format(10))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        while_full = fresh()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert while_full == (210, True)
    assert fresh() == (210, True)
    assert fresh() == (210, False)
    assert len(list(tmp_path.rglob("*.nb*"))) == 2


def test_the_compiler_starts_only_to_compile_or_for_code_that_calls_its_runtime(tmp_path):
    (program := tmp_path / "two.py").write_text(TWO_FUNCTIONS)
    printed = [subprocess.check_output([sys.executable, program], text=True) for _ in range(2)]
    assert printed == ["42 True\n3 0\n", "42 False\n3 1\n"]
