"""The one way in which this package compiles a function."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from maxmargin.compute.jit_cache import HealingCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled functions may call into their own file and into these, and into no other.
_SHARED_SOURCES = ("jit.py", "simd.py", "row_loops.py")
_REORDER = {"reassoc", "contract", "nsz"}
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where a folder is writable."""
    return _compile(function, fastmath=False)


def compiled_sums(function: Function) -> Function:
    """As `compiled`, and sums may be reordered so that they vectorise. Infinities stay valid."""
    return _compile(function, fastmath=_REORDER)


def inlined(function: Function) -> Function:
    """A part of other compiled functions, which is never called from Python."""
    return cast(Function, numba.njit(**_INLINE)(function))


def inlined_sums(function: Function) -> Function:
    return cast(Function, numba.njit(fastmath=_REORDER, **_INLINE)(function))


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    # Numba notices a change to the function's own file only, but it names the cache after this.
    function.__qualname__ += f"_{_shared_digest():08x}"
    dispatcher = numba.njit(nogil=True, fastmath=fastmath, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # no writable folder
        dispatcher._cache = HealingCache(function)
    return cast(Function, dispatcher)


@cache
def _shared_digest() -> int:
    sources = (Path(__file__).with_name(name) for name in _SHARED_SOURCES)
    return zlib.crc32(b"".join(path.read_bytes() for path in sources if path.exists()))
