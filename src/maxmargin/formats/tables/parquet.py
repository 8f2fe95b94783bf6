"""Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin.compute.arrays import spans
from maxmargin.formats.tables.table import Table, check_shape
from maxmargin.messages import Note
from maxmargin.model.preprocessing.cells import as_text


def parse_parquet(data: bytes, name: str) -> Table:
    with _blaming(name):
        scan = pl.scan_parquet(io.BytesIO(data))
        check_shape(*_shape(scan), name)
        frame = scan.collect()
    if frame.is_empty():
        raise ValueError(f"{name} holds no rows")
    return _table(frame, name, 0)


def parquet_shape(path: str) -> tuple[int, int]:
    with _blaming(path):
        return _shape(_scan(path))


def parquet_spans(path: str, cells: float) -> list[slice]:
    """The rows of a file, cut into spans of at most about this many cells."""
    height, width = parquet_shape(path)
    size = int(max(1, min(cells / max(width, 1), height)))
    check_shape(size, width, path)
    return spans(height, size)


def read_parquet_rows(path: str, rows: slice) -> Table:
    with _blaming(path):
        frame = _scan(path).slice(rows.start, rows.stop - rows.start).collect()
    return _table(frame, path, rows.start)


def _scan(path: str) -> pl.LazyFrame:
    # Absolute, so that no name is taken for a URL.
    return pl.scan_parquet(Path(path).absolute(), glob=False, hive_partitioning=False)


def _shape(scan: pl.LazyFrame) -> tuple[int, int]:
    return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is not a whole Parquet file ({cause})") from None


def _table(frame: pl.DataFrame, name: str, rows_before: int) -> Table:
    columns, notes, categorical = [], [], set()
    for column in frame.get_columns():
        dtype = column.dtype
        if dtype.is_numeric():
            columns.append(column.cast(pl.Float64) if dtype.is_decimal() else column)
        elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            notes.append(Note(f"left out {column.name!r}, whose type is {dtype}"))
        elif dtype == pl.Duration:
            columns.append(column.dt.total_microseconds() / 1e6)
        else:
            columns.append(as_text(column))
            if dtype in (pl.Categorical, pl.Enum):
                categorical.add(column.name)
    rows = rows_before + np.arange(1, len(frame) + 1)
    frame, declared = pl.DataFrame(columns), frozenset(categorical)
    return Table(frame, name, rows, "row", tuple(notes), categorical=declared)
