"""From a table to rows, once its columns' roles are known: the same in training and after it."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.data.labels import read_targets
from maxmargin.data.numbers import NumberReader
from maxmargin.data.roles import Decision
from maxmargin.messages import Notes, counted, label_text
from maxmargin.model.preprocessing.cells import as_text, category_key
from maxmargin.model.preprocessing.column_stacks import frame_of


def with_targets(
    reader: NumberReader, target: str, as_numbers: bool
) -> tuple[NumberReader, Array, Array]:
    """A reader of the rows that have a target, those targets, and which rows they were."""
    y, is_known = read_targets(reader, target, as_numbers)
    if not is_known.all():
        reader = NumberReader(reader.table.keep(is_known), reader.decimal, reader.missing)
    return reader, y[is_known], is_known


def labelled_rows(
    reader: NumberReader, target: str, as_numbers: bool, notes: Notes
) -> tuple[NumberReader, Array]:
    """As `with_targets`, for a whole file: some row must have one, and the others are noted."""
    labelled, y, is_known = with_targets(reader, target, as_numbers)
    if not is_known.any():
        raise ValueError(f"{reader.table.name}: the target {target!r} is missing in every row")
    if not is_known.all():
        first = reader.table.where(int(is_known.argmin()), target)
        notes.add(f"{first}: no target, so left out ({counted((~is_known).sum(), 'such row')})")
    return labelled, y


def respelled(y: Array, classes: Array) -> Array:
    """Each label as text, in the spelling of the class that it stands for, if there is one."""
    names = list(map(label_text, classes.tolist()))
    exact, by_key = set(names), {category_key(name): name for name in names}
    labels, codes = np.unique(y, return_inverse=True)
    texts = map(label_text, labels.tolist())
    spelled = [text if text in exact else by_key.get(category_key(text), text) for text in texts]
    return np.array(spelled, str)[codes]


def typed_frame(reader: NumberReader, are_numbers: Mapping[str, bool]) -> pl.DataFrame:
    """These columns, each as Float64 or as text, which is how preprocessing takes them."""
    columns = reader.table.columns
    typed = {
        n: reader.numbers(n) if is_number else as_text(columns[n])
        for n, is_number in are_numbers.items()
    }
    return frame_of(typed)


def kept_columns(decisions: Iterable[Decision]) -> dict[str, bool]:
    """The features among them, and whether each is a number."""
    return {d.column: d.role == "number" for d in decisions if d.role in ("number", "category")}


def sample_weights_of(reader: NumberReader, name: str) -> Array:
    sample_weights = reader.numbers(name)
    if not (sample_weights >= 0).all():
        where = reader.table.where(int((sample_weights >= 0).argmin()), name)
        raise ValueError(f"{where}: a weight must be given, and be 0 or more")
    return sample_weights
