"""Our own model file: a version line, a line of JSON, raw arrays, and a checksum.

The JSON's keys are the field names of Model and of the records inside it, so those names are
part of the format: a field may be added, with a default and a new VERSION, but never
renamed or removed.
"""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, BinaryIO, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.formats.models.native_values import ALIGNMENT, Decoder, Encoder, UnstorableError
from maxmargin.model.consistency import check_consistent
from maxmargin.model.model import Model
from maxmargin.solvers.certificate import restated

MAGIC = b"maxmargin model "
VERSION = 2
#: Far above the certificates of a thousand classes' pairs.
MAX_HEADER_BYTES = 1 << 30
READ_BYTES = 1 << 22
_CHECKSUM_BYTES = 4
_FIRST_LINE = re.compile(re.escape(MAGIC) + rb"([0-9]{1,9})( [^\n]*)?\n")
_SIZES = re.compile(rb" ([0-9]{1,18}) ([0-9]{1,18})")


class _NewerError(ValueError):
    """The file is sound, but it needs a later release."""


def write_native(model: Model, file: BinaryIO) -> list[str]:
    """Write the model, and return what had to be left out."""
    parameters, left_out = {}, []
    for name, value in model.parameters.items():
        try:
            Encoder().encode(value)
            parameters[name] = value
        except UnstorableError:
            left_out.append(f"the parameter {name} (a {type(value).__name__})")
    check_consistent(model)
    encoder = Encoder()
    document = encoder.encode(_flattened(replace(model, parameters=parameters)))
    header = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    if len(header) > MAX_HEADER_BYTES - ALIGNMENT:
        raise ValueError(f"its description is past the limit of {MAX_HEADER_BYTES >> 20} MB")
    header += b" " * (-(len(header) + 1) % ALIGNMENT) + b"\n"
    first_line = MAGIC + b"%d %d %d\n" % (VERSION, len(header), encoder.size)
    checksum = 0
    for segment in (first_line, header, *encoder.segments):
        file.write(segment)
        checksum = zlib.crc32(segment, checksum)
    file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))
    return left_out


def read_native(stream: BinaryIO, name: str) -> Model:
    try:
        version, header, payload = _verified_parts(stream)
        model: Model = _built(Model, Decoder(payload).decode(json.loads(header)), "model")
        check_consistent(model)
        model = _from_version_1(model) if version == 1 else model
    except _NewerError as error:
        raise ValueError(
            f"{name} was written by a newer maxmargin ({error}); upgrade to read it"
        ) from None
    except ValueError as error:
        raise ValueError(f"{name} is a damaged model file: {error!s:.200}") from None
    except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{name} is a damaged model file: its description is malformed") from error
    return model


def _from_version_1(model: Model) -> Model:
    """Each field that version 2 added has a default that means what version 1 meant without it.
    Only its verdicts need work: some were too favourable."""
    return replace(model, certificate=restated(model.certificate))


def _verified_parts(stream: BinaryIO) -> tuple[int, bytes, Array]:
    first_line = stream.readline(ALIGNMENT)
    match = _FIRST_LINE.fullmatch(first_line)
    if (version := int(match[1]) if match else 0) > VERSION:
        raise _NewerError(f"its format is version {version}, and this one reads up to {VERSION}")
    sizes = _SIZES.fullmatch(match[2] or b"") if match and version else None
    if sizes is None or int(sizes[1]) > MAX_HEADER_BYTES:
        raise ValueError("its first line is malformed or cut short, or it was copied as text")
    header_size, payload_size = int(sizes[1]), int(sizes[2])
    expected = header_size + payload_size + _CHECKSUM_BYTES
    # Memory grows with the bytes that arrive, not with the size that the file claims.
    content = bytearray()
    while segment := stream.read(min(READ_BYTES, expected + 1 - len(content))):
        content += segment
    if len(content) < expected:
        raise ValueError(f"it is cut short by {expected - len(content):,} bytes")
    if len(content) > expected:
        raise ValueError("it goes on past its end")
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    checksum = int.from_bytes(content[-_CHECKSUM_BYTES:], "little")
    if zlib.crc32(body, zlib.crc32(first_line)) != checksum:
        raise ValueError("its checksum does not match")
    return version, bytes(body[:header_size]), np.frombuffer(body, np.uint8)[header_size:]


def _flattened(value: Any) -> Any:
    """Records as dictionaries. A field that is None by default, and here, is left out."""
    if hasattr(value, "from_dict"):
        return value.to_dict()
    if is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in fields(value))
        kept = (pair for pair in pairs if not (pair[1] is None and pair[0].default is None))
        return {field.name: _flattened(item) for field, item in kept}
    if isinstance(value, tuple):
        return [_flattened(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(hint: Any, value: Any, where: str) -> Any:
    """The inverse of `_flattened`, which makes sure that each field has its annotated type."""
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if hasattr(kind, "__value__"):  # a `type` alias, as NDArray is from NumPy 2.5
        return _built(kind.__value__, value, where)
    if kind in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _built(present, value, where)
    if hasattr(kind, "from_dict"):
        return kind.from_dict(value)
    if is_dataclass(kind) and isinstance(value, dict):
        return _record(kind, value, where)
    if kind is tuple and isinstance(value, list):
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_built(*pair, where) for pair in zip(hints, value, strict=True))
    if kind is Literal:
        fits = isinstance(value, str) and value in arguments
    elif kind is Mapping:
        fits = isinstance(value, dict) and all(isinstance(key, str) for key in value)
    else:
        fits = kind is Any or isinstance(value, int | float if kind is float else kind)
    if not fits:
        raise ValueError(f"{where} cannot be {value!r:.40}")
    return float(value) if kind is float else value


def _record(kind: Any, values: dict[str, Any], where: str) -> Any:
    hints = _field_types(kind)
    if unknown := values.keys() - hints.keys():
        raise _NewerError(f"it holds {where}.{min(unknown):.40}")
    for field in fields(kind):
        if field.name not in values and field.default is field.default_factory is MISSING:
            raise ValueError(f"{where}.{field.name} is missing")
    return kind(**{key: _built(hints[key], item, f"{where}.{key}") for key, item in values.items()})


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
