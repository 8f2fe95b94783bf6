"""The one way in which this package compiles a function."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from maxmargin.compute.jit_cache import HealingCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Any compiled function may depend on these.
_SHARED_SOURCES = ("jit.py", "linking.py", "simd.py")
_REORDER = {"reassoc", "contract", "nsz"}
# Without Numba's runtime a function cannot allocate. In return it compiles sooner, and its threads
# do not fight over the reference counts of the arrays that they share.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PART = {**_OPTIONS, "no_cpython_wrapper": True}
_INLINE = {**_PART, "forceinline": True}


def compiled(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where a folder is writable."""
    return _compile(function, fastmath=False)


def compiled_sums(function: Function) -> Function:
    """As `compiled`, and sums may be reordered so that they vectorise. Infinities stay valid."""
    return _compile(function, fastmath=_REORDER)


def compiled_apart(function: Function) -> Function:
    """As `compiled`, for a function that only compiled code calls, by its address (`linking`)."""
    return _compile(function, False, _PART)


def compiled_sums_apart(function: Function) -> Function:
    return _compile(function, _REORDER, _PART)


def compiled_part(function: Function) -> Function:
    """A part of other compiled functions, which is never called from Python."""
    return cast(Function, numba.njit(**_PART)(function))


def inlined(function: Function) -> Function:
    """As `compiled_part`, for one so short that a call would cost more than it does."""
    return cast(Function, numba.njit(**_INLINE)(function))


def inlined_sums(function: Function) -> Function:
    return cast(Function, numba.njit(fastmath=_REORDER, **_INLINE)(function))


def _compile(
    function: Function, fastmath: bool | set[str], options: dict[str, Any] = _OPTIONS
) -> Function:
    # Numba notices a change to the function's own file only, but it names the cache after this.
    function.__qualname__ += f"_{_digest(function.__module__):08x}"
    dispatcher = numba.njit(nogil=True, fastmath=fastmath, **options)(function)
    with suppress(RuntimeError, OSError):  # no writable folder
        dispatcher._cache = HealingCache(function)
    return cast(Function, dispatcher)


@cache
def _digest(module: str) -> int:
    """Of the named numbers and compiled functions that this module imports, however indirectly."""
    names = vars(sys.modules[module])
    jitted = filter(numba.extending.is_jitted, names.values())
    callees = sorted({function.__module__ for function in jitted} - {module})
    constants = {k: v for k, v in names.items() if k.isupper() and isinstance(v, int | float)}
    paths = [Path(__file__).with_name(name) for name in _SHARED_SOURCES]
    paths += [Path(sys.modules[name].__file__ or "") for name in callees]
    sources = b"".join(path.read_bytes() for path in paths if path.is_file())
    return zlib.crc32(sources + repr(constants).encode(), sum(map(_digest, callees)) & 0xFFFFFFFF)
