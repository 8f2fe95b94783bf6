"""Columns of a raw data frame: finding them by name, and reading cells as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.model.preprocessing.column_stacks import for_each_cell

#: Spellings of "missing", in lower case. The fewer a kind of column can mistake, the more it has:
#: "-" may be a class, and "none" a category, but neither is a number.
MISSING_LABEL = frozenset(
    ["", "?", "na", "n/a", "n.a", "nan", "null", "<na>", "\\n", "#n/a", "#na", "(blank)"]
)
MISSING_CATEGORY = MISSING_LABEL | {"-", "--", "–", "—", ".", "missing", "nil"}
MISSING_NUMBER = MISSING_CATEGORY | {"none", "#div/0!", "#value!", "#ref!", "#num!", "#null!"}

_HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_LISTED_NAMES = 12
# Python goes through this many cells in the time that Polars takes to start.
_SHORT_COLUMN = 1000


def tidy(text: str) -> str:
    """Without stray spaces, and with one encoding for each accented letter."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


@lru_cache(maxsize=256)  # the columns of a wide table share their categories
def category_key(text: str) -> str:
    """What is left of a cell without stray spaces, letter case, full-width forms, a closing full
    stop and an integer's ".0". Saved models hold these keys, so the rule must never change."""
    return without_ending(tidy(half_width(text)).lower())


def without_ending(text: str) -> str:
    """Less a full stop that closes a word, and an integer's ".0"."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", re.sub(r"(?<=\w)\.$", "", text))


def half_width(text: str) -> str:
    """East Asian keyboards type ASCII's characters in a full-width form."""
    return text if text.isascii() else text.translate(_HALF_WIDTH)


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


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - _LISTED_NAMES:,} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_LISTED_NAMES])) + more


def _name_key(name: str) -> str:
    return re.sub(r"[\s_]", "", tidy(half_width(name)).lower())


def select(raw: Any, wanted: Sequence[str]) -> list[pl.Series]:
    """The named columns of a Polars or pandas frame."""
    if not hasattr(raw, "columns"):
        raise ValueError(
            "this model was trained on a table, so it needs a Polars or pandas data frame with "
            f"the columns {listed(wanted)}, not {type(raw).__name__}"
        )
    labels = {str(label): label for label in raw.columns}
    found = find_columns(wanted, list(labels), "the data")
    if isinstance(raw, pl.DataFrame):
        columns = dict(zip(labels, raw.get_columns(), strict=True))
        return [columns[name] for name in found]
    return [_from_pandas(name, raw[labels[name]]) for name in found]


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and refuses columns of mixed types."""
    if column.ndim != 1:
        raise ValueError(f"the data has several columns named {name!r}")
    if column.dtype.kind in "iuf":
        return pl.Series(name, column.to_numpy(float, na_value=np.nan))
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series(name, [None if absent else str(cell) for cell, absent in cells], pl.String)


def as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String)


def distinct(column: pl.Series) -> tuple[list[str], Array]:
    """The different cells as text, with "" for null, and which of them each row holds."""
    text = as_text(column)
    if len(text) <= _SHORT_COLUMN:
        places: dict[str, int] = {}
        codes = [places.setdefault(cell or "", len(places)) for cell in text.to_list()]
        return list(places), np.array(codes, np.intp)
    text = text.fill_null("")
    cells = text.unique(maintain_order=True)
    return cells.to_list(), text.cast(pl.Enum(cells)).to_physical().to_numpy().astype(np.intp)


def categories(column: pl.Series, missing: Sequence[str] = ()) -> tuple[list[str], Array]:
    """As `distinct`, with each cell's key in its place, and "" for every missing one."""
    cells, codes = distinct(column)
    keys = map(category_key, cells)
    return ["" if key in MISSING_CATEGORY or key in missing else key for key in keys], codes


def numbers(column: pl.Series, missing: Sequence[str] = ()) -> Array:
    """Float64, with NaN where a cell is missing. Any other word is an error."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64).to_numpy()
    else:
        text = column.cast(pl.String).str.strip_chars()
        parsed = text.cast(pl.Float64, strict=False)
        cells, codes = distinct(text.zip_with(parsed.is_null(), pl.Series([""])))
        is_word = np.array([not means_no_number(cell, missing) for cell in cells], bool)
        _refuse_first(column, is_word[codes], "is not a number")
        values = parsed.to_numpy()
    _refuse_first(column, np.isinf(values), "is not finite")
    return np.where(np.isin(values, missing_codes(missing)), np.nan, values) if missing else values


def number_matrix(columns: Sequence[pl.Series], missing: Sequence[str] = ()) -> Array:
    """The `numbers` of each column, side by side."""
    try:
        return for_each_cell(columns, partial(numbers, missing=missing), float)
    except ValueError:  # alone, the column at fault gives its own name and row
        return np.column_stack([numbers(column, missing) for column in columns])


def means_no_number(cell: str, missing: Sequence[str]) -> bool:
    """A spreadsheet saves "####" in place of a number that it could not display."""
    key = category_key(cell)
    return key in MISSING_NUMBER or key in missing or not key.strip("#")


def missing_codes(missing: Sequence[str]) -> list[float]:
    """Those of the user's words for "missing" that are numbers, such as -999."""
    return [float(word) for word in missing if re.fullmatch(r"[+-]?\d+(\.\d*)?", word)]


def _refuse_first(column: pl.Series, faulty: Array, problem: str) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise ValueError(f"column {column.name!r}, row {row} (from 0): {column[row]!r} {problem}")
