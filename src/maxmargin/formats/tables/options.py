"""What the user says about a table, and what a model knows of it, where it leaves a doubt."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Expected:
    """What a model knows of the table that it will score. It settles what the file leaves open,
    and gives way to what the file shows or the user says."""

    #: The names of the columns that it needs; or only their number, if it has no names.
    columns: tuple[str, ...] = ()
    n_columns: int = 0
    #: The categories of each column that has them, and the target's classes.
    categories: Mapping[str, Collection[str]] = field(default_factory=dict)
    #: How its training table was read, as in `TableOptions`.
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class TableOptions:
    """None means "find it out"."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: Counted from 1. With 0 there is no header, and the columns are named "1", "2", ….
    header_line: int | None = None
    sheet: str | None = None
    #: More words that mean "missing".
    missing: tuple[str, ...] = ()
    #: Not the user's word, so options that differ only in it are equal.
    expected: Expected = field(default=Expected(), compare=False)
