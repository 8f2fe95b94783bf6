"""What a worker does with one piece of the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from maxmargin.compute.arrays import Array
from maxmargin.data.files import LibsvmData, Source
from maxmargin.data.labels import read_targets
from maxmargin.data.numbers import NumberReader
from maxmargin.data.training_table import checked_weights
from maxmargin.formats.tables.options import TableOptions
from maxmargin.model.labels import label_text
from maxmargin.model.preprocessing.frames import category_key, distinct, find_column
from maxmargin.workflow.parts.partitions import Piece

# A column with more values than this is not classes, and so its values need not all be sampled.
MOST_LABELS = 1000


def sample_of(
    piece: Piece, options: TableOptions, share: float, varied: Sequence[str]
) -> tuple[Source, int] | None:
    """Evenly spaced rows, and the number of rows in all. The sample misses no label, nor any value
    of the `varied` columns, nor the first and the last index of LIBSVM text."""
    source = piece.read(options)
    if source is None:
        return None
    if isinstance(source, LibsvmData):
        _, X, y = source
        chosen = _spaced(len(y), share) | _telling(y)
        if X.nnz:
            ends = [X.indices.argmin(), X.indices.argmax()]
            chosen[X.indptr.searchsorted(ends, "right") - 1] = True
        return LibsvmData(source.name, X[chosen], y[chosen]), len(y)
    chosen = _spaced(len(source.frame), share)
    for wanted in (*varied, source.default_target):
        if name := wanted and find_column(wanted, source.frame.columns):
            chosen |= _telling(distinct(source.frame[name])[1])
    return source.keep(chosen), len(chosen)


def _spaced(count: int, share: float) -> Array:
    chosen = np.zeros(count, bool)
    chosen[:: max(1, int(1 / share))] = True
    return chosen


def _telling(labels: Array) -> Array:
    """The first and the last row of each label, or of two if they are too many to be classes."""
    chosen = np.zeros(len(labels), bool)
    for order in (slice(None), slice(None, None, -1)):
        firsts = np.unique(labels[order], return_index=True)[1]
        chosen[order][firsts if len(firsts) <= MOST_LABELS else firsts[:2]] = True
    return chosen


@dataclass(frozen=True)
class PartReader:
    """Reads a file as the sample was read. Each call gives raw rows, targets and weights."""

    options: TableOptions
    #: The classes, as the sample spells them; None for regression and for one class.
    classes: Array | None
    #: For LIBSVM text: the first index, and the number of columns.
    first: int = 0
    width: int = 0
    #: For tables: whether each feature is a number, and the target's and the weights' columns.
    features: tuple[tuple[str, bool], ...] = ()
    target: str | None = None
    target_is_number: bool = True
    weight: str | None = None

    def __call__(self, piece: Piece) -> tuple[Any, Array, Array]:
        import polars as pl

        source = piece.read(self.options)
        assert source is not None
        if isinstance(source, LibsvmData):
            _, X, y = source
            rows = X.data, X.indices - self.first, X.indptr
            return csr_matrix(rows, shape=(len(y), self.width)), self._labels(y), np.ones(len(y))
        reader = NumberReader(source, self.options.decimal, self.options.missing)
        y = np.ones(len(source.frame))
        known = y > 0
        if self.target is not None:
            y, known = read_targets(reader, self.target, self.target_is_number)
        if not known.all():
            reader = NumberReader(source.keep(known), reader.decimal, reader.missing)
        frame = reader.table.frame
        columns = [
            pl.Series(name, reader.numbers(name)) if is_number else frame[name].cast(pl.String)
            for name, is_number in self.features
        ]
        weights = checked_weights(reader, self.weight) if self.weight else np.ones(len(frame))
        return pl.DataFrame(columns), self._labels(y[known]), weights

    def _labels(self, y: Array) -> Array:
        if self.classes is None:
            return y
        spellings = {category_key(label_text(label)): label for label in self.classes.tolist()}
        values, codes = np.unique(y, return_inverse=True)
        try:
            labels = [spellings[category_key(label_text(value))] for value in values.tolist()]
        except KeyError:
            raise ValueError(f"the target has over {MOST_LABELS:,} different labels") from None
        return np.asarray(np.array(labels, self.classes.dtype)[codes])
