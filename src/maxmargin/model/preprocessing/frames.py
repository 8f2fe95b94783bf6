"""Columns of a raw data frame: finding them by name, in Polars or pandas."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from maxmargin.messages import listed
from maxmargin.model.preprocessing.cells import half_width, tidy


def find_column(name: str, names: Sequence[str]) -> str | None:
    """`name` itself, or else the one name that differs only in case, spaces and underscores."""
    return name if name in names else _by_key(names).get(_name_key(name))


def _by_key(names: Sequence[str]) -> dict[str, str]:
    """Without the keys that several names share."""
    alike = defaultdict(list)
    for name in names:
        alike[_name_key(name)].append(name)
    return {key: found[0] for key, found in alike.items() if len(found) == 1}


def find_columns(wanted: Sequence[str], names: Sequence[str], where: str) -> list[str]:
    """As `find_column` for each, with an error that says what `where` has instead."""
    exact = set(wanted) & set(names)
    others = [name for name in names if name not in exact]
    by_key = {} if exact.issuperset(wanted) else _by_key(others)
    found = [name if name in exact else by_key.get(_name_key(name)) for name in wanted]
    absent = [name for name, match in zip(wanted, found, strict=True) if match is None]
    if absent:
        close = get_close_matches(absent[0], others, n=1, cutoff=0.8)
        hint = f"did you mean {close[0]!r}?" if close else f"its columns are {listed(names)}"
        raise ValueError(f"{where} has no column {listed(absent)}; {hint}")
    return [name for name in found if name is not None]


def _name_key(name: str) -> str:
    return re.sub(r"[\s_]", "", tidy(half_width(name)).lower())


def is_pandas(raw: Any) -> bool:
    return hasattr(raw, "iloc") and hasattr(raw, "columns")


def select(raw: Any, wanted: Sequence[str]) -> list[pl.Series]:
    """The named columns of a Polars or pandas frame."""
    return list(each_selected(raw, wanted))


def each_selected(raw: Any, wanted: Sequence[str]) -> Iterator[pl.Series]:
    """As `select`, one at a time, since those of pandas are copies."""
    if not (is_pandas(raw) or isinstance(raw, pl.DataFrame)):
        raise ValueError(
            "this model was trained on a table, so it needs a Polars or pandas data frame with "
            f"the columns {listed(wanted)}, not {type(raw).__name__}"
        )
    labels = {str(label): label for label in raw.columns}
    found = find_columns(wanted, list(labels), "the data")
    if isinstance(raw, pl.DataFrame):
        columns = dict(zip(labels, raw.get_columns(), strict=True))
        return (_as_seconds(columns[name]) for name in found)
    return (_from_pandas(name, raw[labels[name]]) for name in found)


def _as_seconds(column: pl.Series) -> pl.Series:
    return column.dt.total_microseconds() / 1e6 if column.dtype == pl.Duration else column


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and refuses columns of mixed types."""
    if column.ndim != 1:
        raise ValueError(f"the data has several columns named {name!r}")
    column = column.dt.total_seconds() if column.dtype.kind == "m" else column
    if column.dtype.kind in "iu" and not column.hasnans:  # a float would round a long code
        return pl.Series(name, column.to_numpy(f"{column.dtype.kind}8"))
    if column.dtype.kind in "iuf":
        return pl.Series(name, column.to_numpy(float, na_value=np.nan))
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series(name, [None if absent else str(cell) for cell, absent in cells], pl.String)
