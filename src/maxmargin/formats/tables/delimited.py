"""CSV, TSV and their relatives, whole or a batch at a time.

Python's own reader parses them. Polars' refuses an inch mark, a title, and a space beside a quote.
"""

import csv
import io
import math
import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from maxmargin.formats.tables.grid import TOP_ROWS, Grid, tables_in
from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.table import Table, text_frame
from maxmargin.formats.text import decode
from maxmargin.messages import Note

# In order of preference where they fit equally: commas also occur in numbers and sentences.
DELIMITERS = "\t;|,"
# The delimiter is judged by this much of the file, which reaches well past any title.
SNIFFED_ROWS = 200
SNIFFED_CHARACTERS = 1 << 22
# A batch ends only where this many more rows follow, so that the last batch has the whole footer.
FOOTER_ROWS = 16
#: A row's cells, its first line, and its length in characters.
_Record = tuple[list[str], int, int]


def delimited_tables(
    segments: Iterable[bytes], name: str, options: TableOptions, size: float = math.inf
) -> Iterator[Table]:
    """Tables of about `size` characters each, from segments of whole lines."""
    notes: list[Note] = []
    texts = _texts(segments, name, options.encoding, notes)
    first = next(texts)
    declared = re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', first)  # Excel's own hint
    first = first[declared.end() :] if declared else first
    delimiter = options.delimiter or (declared[1] if declared else _sniff(first))
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(f"`delimiter` must be one character, or 'tab'; got {delimiter!r}")
    records = _records(chain([first], texts), name, delimiter)
    for table in tables_in(_grids(records, name, size, notes), options.header_line):
        yield replace(table, delimiter=delimiter, usual_mark=options.expected.decimal)


def _texts(
    segments: Iterable[bytes], name: str, encoding: str | None, notes: list[Note]
) -> Iterator[str]:
    line = 1
    for segment in segments:
        text, guesses = decode(segment, name, encoding, line)
        line += segment.count(b"\n")
        notes += guesses
        yield text


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _sniff(text: str) -> str:
    """The delimiter that splits the most rows into one same number of cells."""
    head = text[:SNIFFED_CHARACTERS]

    def agreement(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        sample = head if delimiter in head else ""
        with suppress(csv.Error):
            for row in islice(_reader(io.StringIO(sample, newline=""), delimiter), SNIFFED_ROWS):
                widths[len(row)] += 1
        split = [count for width, count in widths.items() if width > 1]
        return sum(split) + max(split, default=0), delimiter == "," and not split

    return max(DELIMITERS, key=agreement)


def _records(texts: Iterable[str], name: str, delimiter: str) -> Iterator[_Record]:
    line, own_lines = 1, list[str]()

    def lines() -> Iterator[str]:
        for text in texts:
            for each in io.StringIO(text, newline=""):
                own_lines.append(each)
                yield each

    try:
        for cells in _reader(lines(), delimiter):
            # Text may follow a closing quote, but not in a row that spans lines: that is also how a
            # quote that was never closed would look.
            if len(own_lines) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
                next(_reader(own_lines, delimiter, strict=True))
            yield cells, line, len("".join(own_lines))
            line += len(own_lines)
            own_lines.clear()
    except csv.Error:
        raise ValueError(
            f"{name}, line {line}: a quote is not closed, or a cell is longer than the "
            f"limit of {csv.field_size_limit():,} characters"
        ) from None


def _grids(records: Iterator[_Record], name: str, size: float, notes: list[Note]) -> Iterator[Grid]:
    """The first has all the rows that the header is judged by."""
    ahead, lines, lengths = deque(islice(records, FOOTER_ROWS)), array("q"), array("q")

    def batch(fewest: int) -> Iterator[list[str]]:
        room = size
        while ahead and (room > 0 or len(lines) < fewest or len(ahead) < FOOTER_ROWS):
            cells, line, characters = ahead.popleft()
            if following := next(records, None):
                ahead.append(following)
            lines.append(line)
            lengths.append(len(cells))
            room -= characters
            yield cells

    cells = text_frame(batch(2 * TOP_ROWS), name)
    while True:
        yield Grid(cells, name, np.array(lines), "line", np.array(lengths), tuple(notes), not ahead)
        if not ahead:
            return
        del lines[:], lengths[:], notes[:]
        cells = text_frame(batch(1), name, cells.width)
