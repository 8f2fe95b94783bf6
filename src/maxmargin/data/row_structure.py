"""What ties a table's rows together, which a validation must respect: groups, and time."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.data.numbers import NumberReader
from maxmargin.model.preprocessing.cells import categories
from maxmargin.model.preprocessing.dates import Dates
from maxmargin.model.preprocessing.spellings import Case, spellings_in


def groups_of(reader: NumberReader, name: str, case: Case | None) -> Array:
    """A code for each row, from 0."""
    cells, declared = reader.table.columns[name], reader.table.declared.get(name, ())
    kept = spellings_in(cells, reader.missing, declared, case).kept
    keys, codes = categories(cells, reader.missing, kept)
    _require_all(reader, name, np.array([bool(key) for key in keys])[codes], "group")
    return np.asarray(np.unique(keys, return_inverse=True)[1][codes])


def times_of(reader: NumberReader, name: str, dates: Dates | None) -> Array:
    """A number for each row, which is larger for a later one: the column's own, or its `dates`."""
    times = reader.numbers(name) if dates is None else dates.clock - dates.offset
    _require_all(reader, name, ~np.isnan(times), "time")
    return times


def _require_all(reader: NumberReader, name: str, is_given: Array, option: str) -> None:
    if not is_given.all():
        raise ValueError(
            f"{reader.table.where(int(is_given.argmin()), name)}: `{option}` needs a value in "
            "every row; fill it in, or remove the row"
        )
