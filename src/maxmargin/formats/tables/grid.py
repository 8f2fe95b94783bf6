"""Finding the table in a grid of cells: below any title, and above any total or footnote."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.formats.tables.table import Table
from maxmargin.model.preprocessing.column_stacks import for_each_cell
from maxmargin.model.preprocessing.frames import tidy

# Titles and the header are sought among this many rows that are not blank.
TOP_ROWS = 100

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+)?|[.,]\d+)([eE][+-]?\d+)?")


class Grid(NamedTuple):
    #: Text, with null for a blank.
    cells: pl.DataFrame
    name: str
    lines: Array
    line_word: str
    #: How many cells each line spells out, blank ones included. None for a sheet.
    lengths: Array | None = None

    def at(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"


def to_table(grid: Grid, header_line: int | None) -> Table:
    columns = grid.cells.get_columns()
    filled = for_each_cell(columns, pl.Series.is_not_null, bool)
    rows = np.flatnonzero(filled.any(axis=1))
    if not len(rows):
        raise ValueError(f"{grid.name} holds no rows")
    notes: list[str] = []
    header = None if header_line == 0 else _header(grid, filled, rows, header_line)
    if header is not None:
        if header > rows[0] and header_line is None:
            notes.append(f"took {grid.at(header)} as the header; --header-line names another")
        rows = _without_repeats(grid, rows[rows > header], header)
    while len(rows) > 1 and _is_footer(grid, filled, rows):
        notes.append(f"skipped {grid.at(rows[-1])}, which looks like a total or a footnote")
        rows = rows[:-1]
    if not len(rows):
        raise ValueError(f"{grid.name} has a header but no rows")
    names = _names(grid, header, np.asarray(filled[rows].any(axis=0)))
    notes += _check_lengths(grid, filled, rows, header, max(names) + 1)
    frame = grid.cells if len(names) == len(columns) else pl.DataFrame([columns[j] for j in names])
    frame = frame[rows]
    frame.columns = list(names.values())
    return Table(frame, grid.name, grid.lines[rows], grid.line_word, tuple(notes))


def _header(grid: Grid, filled: Array, rows: Array, header_line: int | None) -> int:
    if header_line is not None:
        chosen = rows[grid.lines[rows] == header_line]
        if not len(chosen):
            raise ValueError(f"{grid.name}: --header-line {header_line} is blank, or past the end")
        return int(chosen[0])
    # A title fills few cells, or stops short of the table's right edge.
    top = filled[rows[:TOP_ROWS]]
    counts, extents = top.sum(axis=1), top.shape[1] - top[:, ::-1].argmax(axis=1)
    is_wide = 2 * counts > counts.max()
    is_wide &= extents >= np.sort(extents[is_wide])[is_wide.sum() // 2]
    place = int(is_wide.argmax())
    if _is_like(grid, int(rows[place]), rows[place + 1 : place + TOP_ROWS]):
        raise ValueError(
            f"{grid.name}, {grid.at(rows[place])}: this looks like data, not column names; give "
            "the header's number with --header-line, or --header-line 0 if there is none"
        )
    return int(rows[place])


def _is_like(grid: Grid, header: int, below: Array) -> bool:
    """Whether it has numbers wherever the data does, other than rising ones such as years."""

    def are_numbers(cells: pl.Series) -> pl.Series:
        return cells.str.contains(f"^(?:{_NUMBER.pattern})$").fill_null(False)

    names = grid.cells.row(header)
    if not any(map(_NUMBER.fullmatch, filter(None, names))):
        return False
    counts = for_each_cell(grid.cells[below].get_columns(), are_numbers, bool).sum(axis=0)
    above_numbers = [names[j] for j in np.flatnonzero(2 * counts > len(below)) if names[j]]
    if not above_numbers or not all(map(_NUMBER.fullmatch, above_numbers)):
        return False
    values = [float(name.replace(",", ".")) for name in above_numbers]
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    return not (steps and min(steps) > 0 and (steps == {1} or len(values) > 5))


def _without_repeats(grid: Grid, rows: Array, header: int) -> Array:
    """Files that were joined end to end repeat their header."""
    same = np.ones(len(grid.cells), bool)
    for column in grid.cells.iter_columns():
        same &= column.eq_missing(column[header : header + 1]).to_numpy()
        if same.sum() == 1:
            break
    return np.asarray(rows[~same[rows]])


def _is_footer(grid: Grid, filled: Array, rows: Array) -> bool:
    last = int(rows[-1])
    column = grid.cells.to_series(int(filled[last].argmax()))
    first = column[last]
    if _NUMBER.fullmatch(first) or (column == first).sum() > 1:
        return False
    if _TOTAL.fullmatch(first):
        return True
    if filled[last].sum() > 1 or filled[rows[0]].sum() == 1:
        return False
    is_short = grid.lengths is not None and grid.lengths[last] == 1
    is_apart = not filled[last - 1].any()
    return bool(is_short or is_apart or len(first.split()) > 2)


def _names(grid: Grid, header: int | None, has_data: Array) -> dict[int, str]:
    """By position. A column without a name goes by its number."""
    given = (None,) * len(has_data) if header is None else grid.cells.row(header)
    names = {j: tidy(name or str(j + 1)) for j, name in enumerate(given) if name or has_data[j]}
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1 and header is not None:
        raise ValueError(
            f"{grid.name}, {grid.at(header)}: {count} columns are named {name!r}; rename them, "
            "or if this is not the header, give its number with --header-line"
        )
    return names


def _check_lengths(
    grid: Grid, filled: Array, rows: Array, header: int | None, width: int
) -> list[str]:
    if grid.lengths is None:
        return []
    expected = grid.lengths[rows[0] if header is None else header]
    if len(long := rows[filled[rows, expected:].any(axis=1)]):
        raise ValueError(
            f"{grid.name}, {grid.at(long[0])}: {grid.lengths[long[0]]} cells, where the table has "
            f"{expected} columns; put quotes around a cell that holds the delimiter, or set "
            "--delimiter"
        )
    if len(short := rows[grid.lengths[rows] < width]):
        return [
            f"{grid.at(short[0])} has {grid.lengths[short[0]]} cells of {width}, so the last ones "
            f"count as missing"
            + (f" (and so in {len(short) - 1:,} more)" if len(short) > 1 else "")
        ]
    return []
