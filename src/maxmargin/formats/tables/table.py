"""A table with named columns, whose cells still know the line that they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Literal

import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.messages import Note
from maxmargin.model.preprocessing.cells import as_text
from maxmargin.model.preprocessing.column_stacks import STACK_CELLS, unstacked
from maxmargin.model.preprocessing.frames import find_columns

#: A table any wider is better kept as LIBSVM text. A cell takes 16 bytes, even a blank one.
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """The named columns of a file."""

    #: Text is left as text: only training, or a trained model, says which columns are numbers.
    frame: pl.DataFrame
    name: str
    #: The line, or the row of a sheet, on which each row starts.
    lines: Array
    line_word: str = "line"
    #: What the reader skipped or assumed, for the user to see.
    notes: tuple[Note, ...] = ()
    #: Set for delimited text, where numbers are written by the habits of a locale.
    delimiter: str | None = None
    #: What the file itself declares.
    categorical: frozenset[str] = frozenset()
    default_target: str | None = None
    #: The values that it lists for a column. Each is a value of its own, whatever it looks like.
    declared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The decimal mark of a model's training table, for numbers that show none.
    usual_mark: str | None = None

    @cached_property
    def columns(self) -> dict[str, pl.Series]:
        """Polars would search through the names each time."""
        return dict(zip(self.frame.columns, self.frame.get_columns(), strict=True))

    def written(self, name: str) -> pl.Series:
        """A column as text, as the file spells it between its quotes or spaces. A blank is null."""
        return as_text(self.columns[name])

    def find(self, wanted: Sequence[str]) -> list[str]:
        return find_columns(wanted, self.frame.columns, self.name)

    def where(self, row: int, column: str) -> str:
        return f"{self.name}, {self.line_word} {self.lines[row]}, column {column!r}"

    def keep(self, mask: Array) -> "Table":
        return replace(self, frame=self.frame.filter(pl.Series(mask)), lines=self.lines[mask])


def text_frame(rows: Iterable[Sequence[str]], name: str, width: int = 1) -> pl.DataFrame:
    """Rows of any lengths as columns "0", "1", … of stripped text, with null for a blank."""
    rows, batches, size = iter(rows), [], 64
    height = 0
    while batch := list(islice(rows, size)):
        height, width = height + len(batch), max(width, *map(len, batch))
        check_shape(height, width, name)
        cells: list[str | None] = list(chain.from_iterable(zip_longest(*batch)))
        cells += [None] * (len(batch) * width - len(cells))
        batches.append(unstacked(blanks_as_null(pl.Series("", cells, pl.String)), width))
        size = max(64, STACK_CELLS // width)
    if len(batches) <= 1:
        return batches[0] if batches else pl.DataFrame()
    how: Literal["vertical", "diagonal"] = "vertical" if batches[0].width == width else "diagonal"
    return pl.concat(batches, how=how, rechunk=True)


def check_shape(height: int, width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    if height * width > MAX_CELLS:
        raise ValueError(f"{name} is past the limit of {MAX_CELLS:,} cells")


def blanks_as_null(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)
