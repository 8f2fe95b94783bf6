"""Finding the table in a grid of cells: below any title, and above any total or footnote."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.formats.tables.table import Table
from maxmargin.messages import Note
from maxmargin.model.preprocessing.cells import tidy
from maxmargin.model.preprocessing.column_stacks import for_each_cell

# Titles and the header are sought among this many rows that are not blank.
TOP_ROWS = 100

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+)?|[.,]\d+)([eE][+-]?\d+)?")


class Grid(NamedTuple):
    """A sheet, or a batch of a text file's lines, before it is known which rows are data."""

    #: Text, with null for a blank.
    cells: pl.DataFrame
    name: str
    lines: Array
    line_word: str
    #: How many cells each line spells out, blank ones included. None for a sheet.
    lengths: Array | None = None
    notes: tuple[Note, ...] = ()
    #: Whether the file ends with it. Only then can its last rows be a footer.
    is_last: bool = True

    def at(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"


class _Header(NamedTuple):
    """What a file's first grid settles for all of them."""

    #: Empty if the file has no header.
    cells: tuple[str | None, ...]
    place: str
    #: The cells that a line may have.
    length: int
    #: Whether the first row of data fills one cell only, as a footnote does.
    is_one_column: bool


def tables_in(grids: Iterable[Grid], header_line: int | None) -> Iterator[Table]:
    """A table for each grid that has data. No grid may be narrower than the one before it."""
    header, names = None, dict[int, str]()
    for grid in grids:
        columns, notes = grid.cells.get_columns(), list(grid.notes)
        filled = for_each_cell(columns, pl.Series.is_not_null, bool)
        rows = np.flatnonzero(filled.any(axis=1))
        if header is None and len(rows):
            header, rows = _below_header(grid, filled, rows, header_line, notes)
        if header is None:
            continue
        if header.cells:
            rows = _without_repeats(grid, rows, header)
        while grid.is_last and len(rows) > 1 and _is_footer(grid, filled, int(rows[-1]), header):
            place, rows = grid.at(rows[-1]), rows[:-1]
            notes.append(Note(f"skipped {place}, which looks like a total or a footnote", "footer"))
        if not len(rows):
            continue
        has_data = np.asarray(filled[rows].any(axis=0))
        has_data[list(names)] = True
        names = _names(grid, header, has_data)
        notes += _check_lengths(grid, filled, rows, header.length, max(names) + 1)
        is_whole = len(names) == len(columns)
        frame = (grid.cells if is_whole else pl.DataFrame([columns[j] for j in names]))[rows]
        frame.columns = list(names.values())
        yield Table(frame, grid.name, grid.lines[rows], grid.line_word, tuple(notes))
    if not names:
        raise ValueError(f"{grid.name} {'has a header but' if header else 'holds'} no rows")


def _below_header(
    grid: Grid, filled: Array, rows: Array, header_line: int | None, notes: list[Note]
) -> tuple[_Header, Array]:
    row = int(rows[0]) if header_line == 0 else _header_row(grid, filled, rows, header_line)
    length = 0 if grid.lengths is None else int(grid.lengths[row])
    if row > rows[0] and header_line is None:
        text = f"took {grid.at(row)} as the header; `header_line` names another"
        notes.append(Note(text, "header"))
    cells, rows = ((), rows) if header_line == 0 else (grid.cells.row(row), rows[rows > row])
    return _Header(cells, grid.at(row), length, bool(filled[rows[:1]].sum() == 1)), rows


def _header_row(grid: Grid, filled: Array, rows: Array, header_line: int | None) -> int:
    if header_line is not None:
        chosen = rows[grid.lines[rows] == header_line]
        if not len(chosen):
            raise ValueError(f"{grid.name}: `header_line={header_line}` is blank, or past the end")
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
            "the header's number with `header_line`, or `header_line=0` if there is none"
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


def _without_repeats(grid: Grid, rows: Array, header: _Header) -> Array:
    """Files that were joined end to end repeat their header."""
    same = np.zeros(len(grid.cells), bool)
    same[rows] = True
    for column, name in zip_longest(grid.cells.iter_columns(), header.cells):
        same &= column.eq_missing(pl.Series([name], dtype=pl.String)).to_numpy()
        if not same.any():
            break
    return np.asarray(rows[~same[rows]])


def _is_footer(grid: Grid, filled: Array, last: int, header: _Header) -> bool:
    """Whether the last row is a total, or one lone cell that is cut off or reads as a sentence."""
    column = grid.cells.to_series(int(filled[last].argmax()))
    first = column[last]
    if _NUMBER.fullmatch(first) or (column == first).sum() > 1:
        return False
    if _TOTAL.fullmatch(first):
        return True
    if filled[last].sum() > 1 or header.is_one_column:
        return False
    is_short = grid.lengths is not None and grid.lengths[last] == 1
    is_apart = not filled[last - 1].any()
    return bool(is_short or is_apart or len(first.split()) > 2)


def _names(grid: Grid, header: _Header, has_data: Array) -> dict[int, str]:
    """By position. A column without a name goes by its number."""
    given = header.cells + (None,) * (len(has_data) - len(header.cells))
    names = {j: tidy(name or str(j + 1)) for j, name in enumerate(given) if name or has_data[j]}
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{grid.name}, {header.place}: {count} columns are named {name!r}; rename them, "
            "or if this is not the header, give its number with `header_line`"
        )
    return names


def _check_lengths(grid: Grid, filled: Array, rows: Array, expected: int, width: int) -> list[Note]:
    if grid.lengths is None:
        return []
    if len(long := rows[filled[rows, expected:].any(axis=1)]):
        raise ValueError(
            f"{grid.name}, {grid.at(long[0])}: {grid.lengths[long[0]]} cells, where the table has "
            f"{expected} columns; put quotes around a cell that holds the delimiter, or set "
            "`delimiter`"
        )
    if len(short := rows[grid.lengths[rows] < width]):
        more = f" (and so in {len(short) - 1:,} more)" if len(short) > 1 else ""
        count = f"{grid.at(short[0])} has {grid.lengths[short[0]]} cells of {width}"
        return [Note(f"{count}, so the last ones count as missing{more}", "short row")]
    return []
