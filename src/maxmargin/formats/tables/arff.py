"""Weka's ARFF, with dense or sparse rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.table import Table, text_frame
from maxmargin.formats.text import decode

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_CELL = re.compile(rf"""\s*+((?:\d+\s+)?(?:{_QUOTED})|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_PLAIN_TYPES = ("numeric", "real", "integer", "string", "date")


class _Attribute(NamedTuple):
    #: Empty unless it is nominal.
    values: tuple[str, ...]
    #: What a sparse row means by leaving it out.
    default: str


def parse_arff(data: bytes, name: str, options: TableOptions) -> Table:
    text, notes = decode(data, name, options.encoding)
    attributes: dict[str, _Attribute] = {}
    lines: list[int] = []

    def rows() -> Iterator[list[str]]:
        in_data = False
        for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
            if not line or line.startswith("%"):
                continue
            try:
                row = _row(line, attributes) if in_data else None
                in_data = in_data or _declare(line, attributes)
            except ValueError as error:
                raise ValueError(f"{name}, line {number}: {error}") from None
            if row is not None:
                lines.append(number)
                yield row

    frame = text_frame(rows(), name)
    if not lines:
        raise ValueError(f"{name} holds no rows")
    frame.columns = list(attributes)
    declared = {key: each.values for key, each in attributes.items() if each.values}
    nominal, target = frozenset(declared), frame.columns[-1]
    return Table(frame, name, np.array(lines), "line", notes, None, nominal, target, declared)


def _declare(line: str, attributes: dict[str, _Attribute]) -> bool:
    """Take one line of the header, and say whether it was the last."""
    keyword = line.split()[0].lower()
    if keyword == "@data" and not attributes:
        raise ValueError("no '@attribute' comes before '@data'")
    if keyword in ("@relation", "@data"):
        return keyword == "@data"
    if not (match := _ATTRIBUTE.match(line)):
        raise ValueError(f"expected '@attribute NAME TYPE' or '@data' but found {line[:40]!r}")
    name, kind = _unquoted(match[1]), match[2]
    if name in attributes:
        raise ValueError(f"the attribute {name!r} is declared twice")
    if kind.startswith("{"):
        values = tuple(_unquoted(cell).strip() for cell in _cells(kind[1:-1]))
        attributes[name] = _Attribute(values, values[0])
    elif kind.lower() in _PLAIN_TYPES:
        attributes[name] = _Attribute((), "0")
    else:
        raise ValueError(f"attributes of type {kind!r} are not supported")
    return False


def _row(line: str, attributes: dict[str, _Attribute]) -> list[str]:
    if re.search(r",\s*\{[^{},]*\}$", line):
        raise ValueError("weights in braces are not supported; make them a column for `weight`")
    if line.startswith("{"):
        return _sparse_row(line, attributes)
    cells = _cells(line)
    if len(cells) != len(attributes):
        raise ValueError(f"{len(cells)} values, where there are {len(attributes)} attributes")
    return [_unquoted(cell) for cell in cells] if "'" in line or '"' in line else cells


def _sparse_row(line: str, attributes: dict[str, _Attribute]) -> list[str]:
    if not line.endswith("}"):
        raise ValueError("a sparse row must end with '}'")
    row = [attribute.default for attribute in attributes.values()]
    for cell in filter(None, _cells(line[1:-1])):
        entry = re.fullmatch(r"([0-9]{1,9})\s+(.+)", cell)
        if not entry or int(entry[1]) >= len(row):
            raise ValueError(f"expected an index below {len(row)} and a value, not {cell[:40]!r}")
        row[int(entry[1])] = _unquoted(entry[2])
    return row


def _cells(line: str) -> list[str]:
    if not re.search(r"['\"%]", line):
        return [cell.strip() for cell in line.split("," if "," in line else "\t")]
    cells, at = [], 0
    while match := _CELL.match(line, at):
        cells.append(match[1].strip())
        if match[2] != ",":
            return cells
        at = match.end()
    raise ValueError("a quote is not closed, or is not followed by a comma")


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"":
        return cell
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], cell[1:-1])
