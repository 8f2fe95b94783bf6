"""How a model's training table was read. It loads no numerical library, since `--help` needs it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TableHabits:
    """For a later file that leaves them open. These fields are part of the model file's format."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    unnamed: Literal["first", "last"] | None = None
