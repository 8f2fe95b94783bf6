"""What separates the cells of a text: one character, or a run of blanks that lines up columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from maxmargin.formats.tables.grid import COMMENT, NUMBER
from maxmargin.formats.tables.options import SPACES, TABS, Expected
from maxmargin.messages import Note
from maxmargin.model.preprocessing.frames import find_column

# In order of preference where they fit equally: commas also occur in numbers and sentences.
DELIMITERS = "\t;|,"
# The delimiter is judged by this much of the file, which reaches well past any title.
SNIFFED_ROWS = 200
SNIFFED_CHARACTERS = 1 << 22


def rows_of(lines: Iterable[str], character: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=character, skipinitialspace=True, strict=strict)


def with_one_character(text: str, delimiter: str) -> tuple[str, str]:
    """The text as `rows_of` takes it, and the character that then separates its cells."""
    if delimiter == TABS:
        return re.sub(r"\t[ \t]+", "\t", re.sub(r"(?m)^[ \t]+", "", text)), "\t"
    return text.replace("\t", " ") if delimiter == SPACES else text, delimiter


def sniff(text: str, expected: Expected, notes: list[Note]) -> str:
    """The delimiter that splits the most rows into one same number of cells."""
    head = text[:SNIFFED_CHARACTERS]
    if len(expected.columns) == 1 and find_column(head.partition("\n")[0], expected.columns):
        return "\t"  # one column, whose commas and spaces are its own

    def agreement(delimiter: str) -> tuple[int, int]:
        rows = _sample(head, delimiter) if delimiter in head else []
        split = Counter(len(row) for row in rows if len(row) > 1).values()
        return sum(split) + max(split, default=0), delimiter == "," and not split

    best = max([*filter(None, [expected.delimiter]), *DELIMITERS], key=agreement)
    for runs in _possible_runs(_body(head, best), best):
        if _lines_up(_body(head, runs), needs_numbers=runs == SPACES):
            guess = f"took each run of {'tabs' if runs == TABS else 'spaces'} as one delimiter"
            notes.append(Note(f"{guess}; `delimiter` names another", "delimiter"))
            return runs
    return best


def _possible_runs(rows: list[list[str]], delimiter: str) -> Iterator[str]:
    """Those worth trying, where the best single `delimiter` gives these rows."""
    extents = {len(row) for row in _below_first(rows)}
    # A blank first name is pandas' index, and shows that blanks are cells.
    if delimiter == "\t" and len(extents) > 1 and rows[0][0]:
        yield TABS
    has_padding = (re.search(r"[\d.]  +-?\d", cell) for row in rows for cell in row)
    if extents == {1} or (delimiter == "\t" and any(has_padding)):
        yield SPACES


def _sample(head: str, delimiter: str) -> list[list[str]]:
    text, character = with_one_character(head, delimiter)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(rows_of(io.StringIO(text, newline=""), character), SNIFFED_ROWS)
    return rows


def _body(head: str, delimiter: str) -> list[list[str]]:
    """The rows that are not comments, each up to its last filled cell."""
    rows = _sample(head, delimiter)
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    return [row for row in rows if row and not COMMENT.match(row[0])]


def _below_first(rows: list[list[str]]) -> list[list[str]]:
    """The first may be a header, unless it is alone."""
    return rows[1:] or rows


def _lines_up(rows: list[list[str]], needs_numbers: bool) -> bool:
    """Whether all are as long, but for a header that is one short. Words have spaces between
    them too, so there it takes numbers to show a table."""
    widths = {len(row) for row in _below_first(rows)}
    if len(widths) != 1 or not max(2, min(widths) - 1) <= len(rows[0]) <= min(widths):
        return False
    return not needs_numbers or any(
        all(map(NUMBER.fullmatch, column)) for column in zip(*_below_first(rows), strict=True)
    )
