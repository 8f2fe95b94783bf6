"""Many short columns as one long one.

A call into Polars or NumPy costs as much as hundreds of cells, so a wide table is worked on a
stack of columns at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array, spans

# Enough that the cost of a call does not show, and few enough to stay in the processor's cache.
STACK_CELLS = 1 << 16


def stack_spans(n_columns: int, height: int) -> list[slice]:
    """A long column is a stack of its own."""
    return spans(n_columns, max(1, STACK_CELLS // max(height, 1)))


def stacks(columns: Sequence[pl.Series]) -> list[list[int]]:
    """The positions of columns of one length, in stacks of one type."""
    by_type = defaultdict(list)
    for position, column in enumerate(columns):
        by_type[column.dtype].append(position)
    height = len(columns[0]) if columns else 0
    return [alike[span] for alike in by_type.values() for span in stack_spans(len(alike), height)]


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns of one type, end to end."""
    return pl.concat(columns, rechunk=len(columns) > 1)


def unstacked(cells: pl.Series, width: int) -> pl.DataFrame:
    """The inverse of `stacked`, with the names "0", "1", …."""
    return pl.DataFrame(_slices(cells, list(map(str, range(width)))))


def frame_of(columns: Mapping[str, Array | pl.Series]) -> pl.DataFrame:
    """From arrays of floats, and from series that already bear their names."""
    made = {name: cells for name, cells in columns.items() if isinstance(cells, pl.Series)}
    names = [name for name in columns if name not in made]
    for span in stack_spans(len(names), len(columns[names[0]]) if names else 0):
        arrays = [np.asarray(columns[name]) for name in names[span]]
        cells = pl.Series(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
        made.update(zip(names[span], _slices(cells, names[span]), strict=True))
    return pl.DataFrame([made[name] for name in columns])


def _slices(cells: pl.Series, names: list[str]) -> list[pl.Series]:
    height = len(cells) // len(names)
    return [cells.slice(j * height, height).alias(name) for j, name in enumerate(names)]


def for_each_cell(
    columns: Sequence[pl.Series], function: Callable[[pl.Series], Any], dtype: type
) -> Array:
    """What `function` makes of each cell, as a matrix with the columns' shape."""
    result: Array = np.empty((len(columns), len(columns[0]) if columns else 0), dtype)
    for stack in stacks(columns):
        values = np.asarray(function(stacked([columns[j] for j in stack])))
        result[stack] = values.reshape(len(stack), result.shape[1])
    return result.T
