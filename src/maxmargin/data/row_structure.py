"""What ties a table's rows together, which a validation must respect: groups, and time."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.data.numbers import NumberReader
from maxmargin.model.preprocessing.cells import as_text, categories


def groups_of(reader: NumberReader, name: str) -> Array:
    """A code for each row, from 0."""
    keys, codes = categories(reader.table.columns[name], reader.missing)
    _require_all(reader, name, np.array([bool(key) for key in keys])[codes], "group")
    return np.asarray(np.unique(keys, return_inverse=True)[1][codes])


def times_of(reader: NumberReader, name: str) -> Array:
    """A number for each row, which is larger for a later one."""
    reading = reader.read(name)
    if reading.n_numbers > reading.n_words:
        times = reader.numbers(name)
    else:
        dates = as_text(reader.table.columns[name]).str.to_datetime(strict=False)
        times = dates.dt.epoch("s").cast(float).to_numpy()
    _require_all(reader, name, ~np.isnan(times), "time")
    return times


def _require_all(reader: NumberReader, name: str, is_given: Array, option: str) -> None:
    if not is_given.all():
        raise ValueError(
            f"{reader.table.where(int(is_given.argmin()), name)}: `{option}` needs a value in "
            "every row; fill it in, or remove the row"
        )
