"""Python and NumPy values as JSON plus a payload of raw bytes. docs/model-files.md lists the tags.

Decoding builds only the types named here, so a file cannot run code.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, is_sparse

#: Arrays start at multiples of this, so that they are used in place, on cache lines.
ALIGNMENT = 64
#: The most entries (2 GB) that a small file can make us lay out as a dense array.
MAX_IMPLIED_ENTRIES = 1 << 28
# Listing positions doubles an entry's size, so it pays only on large arrays of mostly zeros.
THIN_ENTRIES = 1 << 12
THIN_DENSITY = 0.25

_RAW_DTYPE = re.compile(r"[<|]([biufSU][0-9]{1,9}|[mM]8(\[[0-9A-Za-z]{1,12}\])?)")
_OBJECT_DTYPES: dict[str, Any] = {"O": object, "T": np.dtypes.StringDType()}
_CSR_TYPES = {"$csr_matrix": scipy.sparse.csr_matrix, "$csr_array": scipy.sparse.csr_array}


class UnstorableError(ValueError):
    """A value of a type that the file has no tag for."""


class Encoder:
    def __init__(self) -> None:
        #: The raw payload, in segments, and its length.
        self.segments: list[Any] = []
        self.size = 0
        self._implied_entries = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return {"$scalar": self._array(np.asarray(value))}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": repr(value)}
        if isinstance(value, bytes):
            return {"$bytes": value.hex()}
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"$tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$dict": self.encode([list(pair) for pair in value.items()])}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if is_sparse(value):
            rows = value.tocsr()
            if not rows.has_canonical_format:
                rows = rows.copy()
                rows.sum_duplicates()
            tag = "$csr_matrix" if scipy.sparse.isspmatrix(rows) else "$csr_array"
            arrays = [self._array(each) for each in (rows.data, rows.indices, rows.indptr)]
            return {tag: [[int(length) for length in rows.shape], *arrays]}
        raise UnstorableError(f"a model file cannot hold a {type(value).__name__}")

    def _array(self, array: Array) -> dict[str, Any]:
        shape = list(array.shape)
        if array.dtype.kind in _OBJECT_DTYPES:
            return {"$objects": [array.dtype.kind, shape, self.encode(array.ravel().tolist())]}
        flat = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        if not _RAW_DTYPE.fullmatch(flat.dtype.str):
            raise UnstorableError(f"a model file cannot hold an array of {array.dtype}")
        if self._is_thin(flat):
            self._implied_entries += flat.size
            positions = np.flatnonzero(flat)
            return {"$thin": [shape, self._array(positions), self._array(flat[positions])]}
        offset, padding = self.size, -flat.nbytes % ALIGNMENT
        self.segments += [flat.view(np.uint8), bytes(padding)]
        self.size += flat.nbytes + padding
        return {"$array": [flat.dtype.str, shape, offset]}

    def _is_thin(self, flat: Array) -> bool:
        return bool(
            flat.dtype.kind == "f"
            and THIN_ENTRIES <= flat.size <= MAX_IMPLIED_ENTRIES - self._implied_entries
            and np.count_nonzero(flat) < THIN_DENSITY * flat.size
        )


class Decoder:
    """Malformed input raises ValueError, or the TypeError or LookupError that it runs into."""

    def __init__(self, payload: Array) -> None:
        self._payload = payload
        self._implied_entries = 0

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if not any(key.startswith("$") for key in node):
            return {key: self.decode(item) for key, item in node.items()}
        ((tag, content),) = node.items()
        return self._tagged(tag, self.decode(content))

    def _tagged(self, tag: str, content: Any) -> Any:
        match tag, content:
            case "$float", "inf" | "-inf" | "nan":
                return float(content)
            case "$bytes", str():
                return bytes.fromhex(content)
            case "$tuple", list():
                return tuple(content)
            case "$dict", list():
                return dict(content)
            case "$scalar", np.ndarray(ndim=0):
                return content[()]
            case "$objects", ["O" | "T" as kind, list(shape), list(items)]:
                objects = np.fromiter(items, object, len(items))
                return objects.astype(_OBJECT_DTYPES[kind]).reshape(shape)
            case "$array", [str(dtype), list(shape), int(offset)] if _RAW_DTYPE.fullmatch(dtype):
                return self._array(np.dtype(dtype), shape, offset)
            case "$thin", [list(shape), np.ndarray() as positions, np.ndarray() as values]:
                return self._thin(shape, positions, values)
            case "$csr_matrix" | "$csr_array", [[int(rows), int(columns)], data, indices, starts]:
                return _csr(tag, (rows, columns), data, indices, starts)
        raise ValueError(f"it holds a malformed or unknown {tag[:40]!r}")

    def _array(self, dtype: np.dtype[Any], shape: list[int], offset: int) -> Array:
        end = offset + _entries(shape) * dtype.itemsize
        if offset % ALIGNMENT or not 0 <= offset <= end <= len(self._payload) or not dtype.itemsize:
            raise ValueError(f"an array of shape {tuple(shape)} does not fit in the file")
        raw = self._payload[offset:end]
        if dtype.kind == "U" and raw.view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("it holds text that is not Unicode")
        return raw.view(dtype).reshape(shape)

    def _thin(self, shape: list[int], positions: Array, values: Array) -> Array:
        self._implied_entries += _entries(shape)
        if self._implied_entries > MAX_IMPLIED_ENTRIES or values.dtype.kind != "f":
            raise ValueError(
                f"it claims an array of shape {tuple(shape)}, "
                f"past the limit of {MAX_IMPLIED_ENTRIES:,} numbers"
            )
        flat = np.zeros(_entries(shape), values.dtype)
        flat[positions] = values
        return flat.reshape(shape)


def _entries(shape: list[int]) -> int:
    if not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        raise ValueError("an array's shape is not made of lengths")
    return math.prod(shape)


def _csr(tag: str, shape: tuple[int, int], data: Array, indices: Array, starts: Array) -> Any:
    # SciPy's own check walks the rows in C before it has made sure that it safely can.
    if not (
        indices.dtype.kind == starts.dtype.kind == "i"
        and data.dtype != np.float16  # SciPy builds such a matrix, and then cannot use it
        and starts.shape == (shape[0] + 1,)
        and data.shape == indices.shape == (starts[-1],)
        and starts[0] == 0
        and (starts[1:] >= starts[:-1]).all()
        and ((indices >= 0) & (indices < shape[1])).all()
    ):
        raise ValueError(f"the parts of a sparse matrix do not fit its shape, {shape}")
    rows = _CSR_TYPES[tag]((data, indices, starts), shape=shape)
    if not rows.has_canonical_format:
        raise ValueError("the indices of a sparse matrix are out of order")
    return rows
