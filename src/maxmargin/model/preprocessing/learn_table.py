"""A table's part in `learn`: the values that fill its gaps, and the survey of its columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.model.preprocessing.cells import categories
from maxmargin.model.preprocessing.column_stacks import stack_spans
from maxmargin.model.preprocessing.learn import Survey
from maxmargin.model.preprocessing.numbers import number_matrix
from maxmargin.model.preprocessing.spread import ColumnSpread, Scale
from maxmargin.model.preprocessing.steps import CategoryColumn, NumberColumn, Preprocessing


def learn_columns(
    frame: pl.DataFrame, scale: Scale, target: str | None = None, missing: Sequence[str] = ()
) -> Preprocessing:
    """Numeric columns are filled with their median and scaled; the others become categories."""
    outline = outline_of(frame, target, missing)
    return survey_of(frame, outline).finished(scale, outline)


def outline_of(frame: pl.DataFrame, target: str | None, missing: Sequence[str]) -> Preprocessing:
    """Each column's kind and median. Medians do not merge, so many partitions share a sample's."""
    fills: dict[str, float] = {}
    for names, values in _numbers(frame, missing):
        is_missing = np.isnan(values)
        halves = np.where(is_missing.all(axis=0), 0, values / 2)  # against overflow
        medians = 2 * (np.nanmedian if is_missing.any() else np.median)(halves, axis=0)
        fills |= zip(names, medians.tolist(), strict=True)
    columns = (
        NumberColumn(name, fills[name]) if name in fills else CategoryColumn(name, ())
        for name in frame.columns
    )
    return Preprocessing(tuple(columns), None, target, tuple(missing))


def survey_of(frame: pl.DataFrame, outline: Preprocessing) -> Survey:
    fills = {each.name: each.fill for each in outline.columns if isinstance(each, NumberColumn)}
    spread = [
        ColumnSpread.of(np.where(np.isnan(values), [fills[name] for name in names], values))
        for names, values in _numbers(frame, outline.missing)
    ]
    texts = (cells for cells in frame.get_columns() if not cells.dtype.is_numeric())
    keys = (frozenset(categories(cells, outline.missing)[0]) for cells in texts)
    return Survey(ColumnSpread.side_by_side(spread, len(frame)), categories=tuple(keys))


def _numbers(frame: pl.DataFrame, missing: Sequence[str]) -> Iterator[tuple[list[str], Array]]:
    """The names and the values of the numeric columns, a few at a time."""
    numeric = [cells for cells in frame.get_columns() if cells.dtype.is_numeric()]
    for span in stack_spans(len(numeric), len(frame)):
        yield [cells.name for cells in numeric[span]], number_matrix(numeric[span], missing)
