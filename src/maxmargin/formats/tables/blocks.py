"""A segment of text cut into cells: by Polars where every line is regular, or else by rows."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import Literal

import polars as pl

from maxmargin.formats.tables.table import check_shape
from maxmargin.model.preprocessing.column_stacks import STACK_CELLS, stacked, unstacked

# Polars spends more on each column than Python does on this many cells.
FEWEST_REGULAR_LINES = 50


def regular_frame(text: str, delimiter: str) -> pl.DataFrame | None:
    """As `text_frame`, if each line is one row, all are as long, and quotes enclose whole cells.

    On such text Polars and Python's `csv` agree, and Polars is many times as fast.
    """
    text = text.replace("\r\n", "\n") if "\r" in text else text
    if delimiter not in ",;|\t " or "\r" in text:
        return None
    lines = pl.Series(text.removesuffix("\n").split("\n"))
    if len(lines) < FEWEST_REGULAR_LINES or (lines.str.len_bytes() > csv.field_size_limit()).any():
        return None
    if '"' in text:
        mark = re.escape(delimiter) if delimiter == "|" else delimiter
        cell = f'(?:(?:"[^"]*")+|[^"{mark}]*)'
        if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        lines = lines.str.replace_all('"[^"]*"', "_")
    if delimiter == " " and lines.str.contains("^ |  ").any():
        return None
    counts = lines.str.count_matches(delimiter, literal=True)
    if not counts[0] or counts.n_unique() > 1:
        return None
    header = delimiter.join(map(str, range(counts[0] + 1)))
    source = io.BytesIO(f"{header}\n{text}".encode())
    frame = pl.read_csv(source, separator=delimiter, infer_schema=False)
    if text.isascii() and not any(each in text for each in {*' "\t\v\f'} - {delimiter}):
        return frame
    return unstacked(blanks_as_null(stacked(frame.get_columns())), frame.width)


def text_frame(rows: Iterable[Sequence[str]], name: str) -> pl.DataFrame:
    """Rows of any lengths as columns "0", "1", … of stripped text, with null for a blank."""
    rows, batches, size = iter(rows), [], 64
    height, width = 0, 1
    while batch := list(islice(rows, size)):
        height, width = height + len(batch), max(width, *map(len, batch))
        check_shape(height, width, name)
        cells: list[str | None] = list(chain.from_iterable(zip_longest(*batch)))
        cells += [None] * (len(batch) * width - len(cells))
        batches.append(unstacked(blanks_as_null(pl.Series("", cells, pl.String)), width))
        size = max(64, STACK_CELLS // width)
    return one_above_another(batches) if batches else pl.DataFrame()


def one_above_another(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The narrower ones are filled with blanks."""
    is_even = len({frame.width for frame in frames}) == 1
    how: Literal["vertical", "diagonal"] = "vertical" if is_even else "diagonal"
    return pl.concat(frames, how=how, rechunk=True) if len(frames) > 1 else frames[0]


def blanks_as_null(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)
