"""Cells to numbers: plain ones, and as locales write them: 1.234,5 and $1,234.50 and (12%)."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.model.preprocessing.cells import (
    as_text,
    distinct,
    half_width,
    means_no_number,
    missing_codes,
)
from maxmargin.model.preprocessing.column_stacks import for_each_cell

_CURRENCY = r"(?:(?:US|R|A|C)?\$|[€£¥₹]|USD|EUR|GBP|CHF)"
# Such as 1.234: a thousand and more under one decimal mark, and about 1 under the other.
_MAY_GROUP = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# A longer cell is prose, which would be slow to look at.
LONGEST_NUMBER = 100
# In no number: a quick way past most words.
_WORD_LETTER = re.compile("[a-df-z]")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    # India groups by two digits above the thousands.
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}]\d{{2,3}})*[{grouping}]\d{{3}}"
    return re.compile(
        rf"'?(?P<open>\()?(?P<sign>[+-]?) ?(?:{_CURRENCY} ?)?(?P<late_sign>-?)"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][+-]?\d+)? ?(?:(?P<percent>%)|{_CURRENCY})?(?(open)\))",
        re.ASCII,
    )


_PATTERNS = {".": _pattern(".", ", '’"), ",": _pattern(",", ". '’")}


def parse_number(cell: str, decimal: str) -> float:
    """NaN unless the cell is a number with this decimal mark."""
    if _WORD_LETTER.search(cell):
        return np.nan
    text = " ".join(half_width(cell).replace("−", "-").split())
    if not (match := _PATTERNS[decimal].fullmatch(re.sub(r"^([\d.,]+)-$", r"-\1", text))):
        return np.nan
    digits = re.sub(r"\D", "", match["whole"])
    value = float(f"0{digits}.{match['fraction'] or 0}{match['exponent'] or ''}")
    value = value / 100 if match["percent"] else value
    return -value if match["open"] or "-" in match["sign"] + match["late_sign"] else value


class CellValues(NamedTuple):
    """Each way to read a column's cells as numbers. NaN where a cell is none that way."""

    #: As Python writes them.
    plain: Array
    #: As locales write them, with either decimal mark.
    point: Array
    comma: Array
    #: Which cells say "missing" in words.
    is_missing: Array


def cell_values(column: pl.Series, missing: Sequence[str]) -> CellValues:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64).to_numpy()
        return CellValues(values, values, values, np.isnan(values))
    # Polars converts the plain cells. Python takes the rest, each different one once.
    point = (plain := _plain(column)).copy()
    has_point = column.str.contains(".", literal=True).fill_null(False).to_numpy()
    comma, other = np.where(has_point, np.nan, plain), np.flatnonzero(np.isnan(plain) & ~has_point)
    comma[other] = _plain(column.gather(other).str.replace(",", ".", literal=True))
    may_group = column.str.contains(_MAY_GROUP).fill_null(False).to_numpy()
    point[may_group & ~has_point] = (1000 * comma[may_group & ~has_point]).round()
    comma[may_group & has_point] = (1000 * point[may_group & has_point]).round()
    is_missing = np.zeros(len(column), bool)
    rest = np.flatnonzero(np.isnan(point) & np.isnan(comma))
    if len(rest):  # the padding of a fixed width, and a spreadsheet's "####", may be any length
        lengths = column.gather(rest).str.strip_chars(" #").str.len_chars().fill_null(0)
        rest = rest[lengths.to_numpy() <= max([LONGEST_NUMBER, *map(len, missing)])]
    if len(rest):
        cells, codes = distinct(column.gather(rest))
        is_missing[rest] = np.array([means_no_number(cell, missing) for cell in cells])[codes]
        for values, mark in ((point, "."), (comma, ",")):
            values[rest] = np.array([parse_number(cell, mark) for cell in cells])[codes]
    return CellValues(plain, point, comma, is_missing)


def _plain(text: pl.Series) -> Array:
    return text.cast(pl.Float64, strict=False).to_numpy()


def number_matrix(columns: Sequence[pl.Series], missing: Sequence[str] = ()) -> Array:
    """A frame's columns side by side, with NaN where a cell is missing.

    Only plain numbers pass, since a frame has no file to show its decimal mark.
    """
    try:
        return for_each_cell(columns, partial(_numbers, missing=missing), float)
    except ValueError:  # alone, the column at fault gives its own name and row
        return np.column_stack([_numbers(column, missing) for column in columns])


def _numbers(column: pl.Series, missing: Sequence[str]) -> Array:
    is_typed = column.dtype.is_numeric() or column.dtype == pl.Boolean
    cells = column if is_typed else as_text(column).str.strip_chars()
    values, _, _, is_missing = cell_values(cells, missing)
    faults = {"is not a number": np.isnan(values) & ~is_missing, "is not finite": np.isinf(values)}
    for problem, faulty in faults.items():
        if faulty.any():
            row = int(faulty.argmax())
            raise ValueError(
                f"column {column.name!r}, row {row} (from 0): {column[row]!r} {problem}"
            )
    return np.where(np.isin(values, missing_codes(missing)), np.nan, values) if missing else values
