"""A pandas or Polars frame as a `Table`, so that it is understood as a file would be."""

from typing import Any

import numpy as np
import polars as pl

from maxmargin.formats.tables.table import Table
from maxmargin.messages import Notes
from maxmargin.model.preprocessing.cells import as_text, categories
from maxmargin.model.preprocessing.frames import is_pandas, select


def frame_table(frame: Any, notes: Notes) -> Table:
    """Its rows are counted from 0."""
    if not (is_pandas(frame) or isinstance(frame, pl.DataFrame)):
        raise ValueError(f"X must be a pandas or Polars data frame, not {type(frame).__name__}")
    if not all(frame.shape):
        raise ValueError(f"X has no cells: its shape is {frame.shape}")
    names = list(map(str, frame.columns))
    types = dict(zip(names, frame.dtypes, strict=True))
    columns = []
    for cells in select(frame, names):
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            notes.add(f"{cells.name!r} counts as empty, since its type is {cells.dtype}")
            cells = pl.Series(cells.name, [None] * len(cells), pl.String)
        columns.append(cells if cells.dtype.is_numeric() else as_text(cells))
    declared = {n: tuple(kind.categories) for n, kind in types.items() if isinstance(kind, pl.Enum)}
    categorical = (n for n, kind in types.items() if str(kind).lower().startswith("categor"))
    return Table(
        pl.DataFrame({cells.name: cells for cells in columns}),
        "X",
        np.arange(len(frame)),
        "row",
        categorical=frozenset([*categorical, *declared]),
        declared=declared,
    )


def holds_target(table: Table, name: str, y: Any) -> bool:
    """Whether the column of this name holds the values of the series y."""
    if name not in table.columns:
        return False
    both = table.columns[name], select(y.to_frame(), [name])[0]
    own, given = (np.array(keys)[codes] for keys, codes in map(categories, both))
    return np.array_equal(own, given)
