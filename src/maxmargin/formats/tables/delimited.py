"""CSV, TSV and their relatives."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from maxmargin.formats.tables.grid import Grid, to_table
from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.table import Table, text_frame
from maxmargin.formats.text import decode

# In order of preference where they fit equally: commas also occur in numbers and sentences.
DELIMITERS = "\t;|,"
SNIFFED_ROWS = 200
SNIFFED_CHARACTERS = 1 << 22


def parse_delimited(data: bytes, name: str, options: TableOptions) -> Table:
    text, notes = decode(data, name, options.encoding)
    declared = re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text)  # Excel's own hint
    text = text[declared.end() :] if declared else text
    delimiter = options.delimiter or (declared[1] if declared else _sniff(text))
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(f"--delimiter must be one character, or 'tab'; got {delimiter!r}")
    try:
        grid = _grid(text, name, delimiter, strict=True)
    except csv.Error:
        grid = _grid(text, name, delimiter, strict=False)
    table = to_table(grid, options.header_line)
    return replace(table, delimiter=delimiter, notes=notes + table.notes)


def _rows(text: str, delimiter: str, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _sniff(text: str) -> str:
    """The delimiter that splits the most rows into one same number of cells."""
    head = text[:SNIFFED_CHARACTERS]

    def agreement(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        sample = head if delimiter in head else ""
        with suppress(csv.Error):
            for row in islice(_rows(sample, delimiter, False), SNIFFED_ROWS):
                widths[len(row)] += 1
        split = [count for width, count in widths.items() if width > 1]
        return sum(split) + max(split, default=0), delimiter == "," and not split

    return max(DELIMITERS, key=agreement)


def _grid(text: str, name: str, delimiter: str, strict: bool) -> Grid:
    """Without `strict`, text may follow a closing quote. Then no cell may span lines, since that
    is also how a quote that was never closed would look."""
    starts, lengths = array("q", [1]), array("q")

    def rows() -> Iterator[list[str]]:
        reader = _rows(text, delimiter, strict)
        for row in reader:
            if not strict and any("\n" in cell or "\r" in cell for cell in row):
                raise csv.Error
            starts.append(reader.line_num + 1)
            lengths.append(len(row))
            yield row

    try:
        cells = text_frame(rows(), name)
    except csv.Error:
        if strict:
            raise
        raise ValueError(
            f"{name}, line {starts[-1]}: a quote is not closed, or a cell is longer than the "
            f"limit of {csv.field_size_limit():,} characters"
        ) from None
    return Grid(cells, name, np.array(starts[:-1]), "line", np.array(lengths))
