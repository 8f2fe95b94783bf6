"""What the user says about a table, where its content leaves a doubt."""

from dataclasses import dataclass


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
