"""What new rows hold that a model can score, but that its user should hear of."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.messages import counted, listed
from maxmargin.model.preprocessing.cells import MISSING_LABEL, categories, category_key
from maxmargin.model.preprocessing.columns import CategoryColumn, Column
from maxmargin.model.preprocessing.encode import category_places, numbers_spelled
from maxmargin.model.preprocessing.steps import Preprocessing


class Doubt(NamedTuple):
    """About one of the model's columns, from one row on."""

    position: int
    row: int
    topic: str
    text: str


def doubts_about(
    steps: Preprocessing, series: Iterable[pl.Series], by_pandas: bool = False
) -> Iterator[Doubt]:
    """`series` holds the cells of each of the model's columns."""
    for position, (column, cells) in enumerate(zip(steps.columns, series, strict=True)):
        for topic, rows, text in _doubts(column, cells, steps.missing, by_pandas):
            if rows.any():
                row, count = int(rows.argmax()), counted(rows.sum(), "such cell")
                cell = repr(cells[row]) if topic in ("unseen", "number") else ""
                yield Doubt(position, row, topic, f"{cell} {text} ({count})".lstrip())


def _doubts(
    column: Column, cells: pl.Series, missing: Sequence[str], by_pandas: bool
) -> Iterator[tuple[str, Array, str]]:
    """Each topic, the rows that it concerns, and what to say."""
    blank = "wholly blank in these rows, so their predictions do without the column"
    if not isinstance(column, CategoryColumn):
        if _is_blank(cells):
            yield "blank", np.ones(len(cells), bool), blank
        return
    keys, codes = categories(cells, missing, column.kept)
    is_gap = np.array([not key for key in keys], bool)[codes]
    # Where "none" is the only thing that a gap can have been, `positions` takes it for that.
    lost = [c for c in column.categories if c and category_key(c) in MISSING_LABEL | {"none"}]
    if by_pandas and lost and (lost != ["none"] or "" in column.places):
        text = f"pandas reads the category {lost[0]!r} as a gap, so this gap may be that category"
        yield "gap", is_gap, f"{text}; read the file with maxmargin.read_table"
    if is_gap.all():
        yield "blank", is_gap, blank
    is_unseen = (category_places(column, cells, missing) < 0) & ~is_gap
    yield "unseen", is_unseen, "was not seen in training, so it counts as none of the categories"
    if cells.dtype.is_numeric():
        spelled = numbers_spelled(column)
        is_shared = np.array([len(spelled.get(key, ())) > 1 for key in keys], bool)[codes]
        if is_shared.any():
            names = listed(spelled[keys[codes[is_shared.argmax()]]])
            cure = f"read the file with maxmargin.read_table(path, categorical=[{column.name!r}])"
            yield "number", is_shared, f"could be any of the categories {names}; {cure}"


def _is_blank(cells: pl.Series) -> bool:
    if cells.dtype.is_float():
        return bool(np.isnan(cells.to_numpy()).all())
    if cells.dtype == pl.List:
        return not cells.list.len().sum()
    if cells.dtype == pl.String:
        return bool(cells.str.strip_chars().str.to_lowercase().is_in(list(MISSING_LABEL)).all())
    return cells.null_count() == len(cells)
