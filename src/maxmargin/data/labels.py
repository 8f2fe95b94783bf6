"""A table's target column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.data.numbers import NumberReader
from maxmargin.data.roles import FEW_VALUES, STRAY_SHARE
from maxmargin.model.preprocessing.cells import MISSING_LABEL, distinct, keys_of, tidy


def holds_numbers(reader: NumberReader, name: str) -> bool:
    """Whether the targets are meant as numbers, even if a few fail to be."""
    values, is_word, *_ = reader.read(name)
    numbers = values[~np.isnan(values)]
    if name in reader.table.categorical or not len(numbers):
        return False
    if not is_word.any():  # but codes such as 007 would lose their zeros
        return not reader.table.frame[name].cast(str).str.contains(r"^0\d+$").any()
    return bool(is_word.mean() <= STRAY_SHARE or len(np.unique(numbers)) > FEW_VALUES)


def read_targets(
    reader: NumberReader, name: str, as_numbers: bool, kept: Sequence[str] = ()
) -> tuple[Array, Array]:
    """Float64 or text, and which rows have one. Each `kept` spelling is a class of its own."""
    if as_numbers:
        values = reader.numbers(name, "; to train on it as classes, use `categorical`")
        return values, ~np.isnan(values)
    labels = _text_labels(reader, name, kept)
    return labels, labels != ""


def _text_labels(reader: NumberReader, name: str, kept: Sequence[str]) -> Array:
    """Each class in its commonest spelling, and "" where the label is missing."""
    cells, codes = distinct(reader.table.frame[name])
    spellings: Counter[str] = Counter()
    for cell, count in zip(cells, np.bincount(codes), strict=True):
        spellings[tidy(cell)] += count
    rising = [spelling for spelling, _ in spellings.most_common()[::-1]]
    keys = dict(zip(rising, keys_of(rising, reader.missing, kept, MISSING_LABEL), strict=True))
    names = {key: spelling for spelling, key in keys.items()} | {k: k for k in ("", *kept)}
    return np.asarray(np.array([names[keys[tidy(cell)]] for cell in cells])[codes])
