"""A long table's text, which waits in a temporary file until a column of it is asked for.

As text a cell takes two to five times the memory of the number that it stands for.
"""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True, eq=False)
class SpilledFrame:
    """The little of a Polars frame that a table's users need. No column is kept once fetched."""

    columns: list[str]
    height: int
    fetch: Callable[[str], pl.Series]

    @property
    def width(self) -> int:
        return len(self.columns)

    def __len__(self) -> int:
        return self.height

    def __getitem__(self, name: str) -> pl.Series:
        return self.fetch(name)

    def iter_columns(self) -> Iterator[pl.Series]:
        return map(self.fetch, self.columns)

    def filter(self, mask: pl.Series) -> "SpilledFrame":
        return SpilledFrame(self.columns, int(mask.sum()), lambda name: self[name].filter(mask))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot open the file, so it gets an ordinary frame."""
        return pl.DataFrame, ([cells.rechunk() for cells in self.iter_columns()],)


class FetchedColumns(Mapping[str, pl.Series]):
    """A spilled frame's columns by name."""

    def __init__(self, frame: SpilledFrame) -> None:
        self._frame, self._names = frame, dict.fromkeys(frame.columns)

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self:
            raise KeyError(name)
        return self._frame[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Spill:
    """Frames of text, one above another. The file has no name, so nothing can leave it behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (lives as long as its frames do)
        weakref.finalize(self, self._file.close)
        #: For each column, where each of its pieces starts in the file, and its size.
        self._pieces: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._height = 0

    def add(self, frame: pl.DataFrame) -> None:
        """A column may start late, but once started is in every frame."""
        try:
            for cells in frame.iter_columns():
                # Arrow's older layout of text is the smaller.
                piece = cells.to_frame().write_ipc(None, compat_level=pl.CompatLevel.oldest())
                start = self._file.tell()
                self._pieces[cells.name].append((start, self._file.write(piece.getbuffer())))
            self._file.flush()
        except OSError as error:
            cause = (
                f"cannot hold a long table's text: {error.strerror}; set TMPDIR to another folder"
            )
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        self._height += len(frame)

    def frame(self, names: list[str]) -> SpilledFrame:
        return SpilledFrame(names, self._height, self._column)

    def _column(self, name: str) -> pl.Series:
        pieces = []
        for start, size in self._pieces[name]:
            self._file.seek(start)
            pieces.append(pl.read_ipc(self._file.read(size)))
        cells = pl.concat(pieces, rechunk=True).to_series()
        if len(cells) == self._height:
            return cells
        return cells.clear(self._height - len(cells)).append(cells)
