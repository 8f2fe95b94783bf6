"""Tables with the same columns, one above another."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.formats.tables.table import Table, check_shape
from maxmargin.messages import listed


@dataclass(frozen=True, eq=False)
class _JoinedTable(Table):
    files: tuple[str, ...] = ()
    #: Each row's position in `files`.
    origins: Array = field(default_factory=lambda: np.zeros(0, np.intp))

    def where(self, row: int, column: str) -> str:
        return Table.where(replace(self, name=self.files[self.origins[row]]), row, column)

    def keep(self, mask: Array) -> Table:
        return Table.keep(replace(self, origins=self.origins[mask]), mask)


def joined(tables: Sequence[Table], name: str) -> Table:
    """Columns are matched by name. A message about a cell names the file that it came from."""
    first, heights = tables[0], [len(table.frame) for table in tables]
    for table in tables:
        if odd := sorted(set(table.frame.columns) ^ set(first.frame.columns)):
            raise ValueError(
                f"the columns of {table.name} and {first.name} disagree: only one has {listed(odd)}"
            )
    check_shape(sum(heights), first.frame.width, name)
    frames = [table.frame.select(first.frame.columns) for table in tables]
    return _JoinedTable(
        frame=pl.concat(frames, how="vertical_relaxed", rechunk=True),
        name=name,
        lines=np.concatenate([table.lines for table in tables]),
        line_word=first.line_word,
        delimiter=first.delimiter,
        categorical=frozenset().union(*(table.categorical for table in tables)),
        default_target=first.default_target,
        declared={name: values for table in tables for name, values in table.declared.items()},
        usual_mark=first.usual_mark,
        files=tuple(table.name for table in tables),
        origins=np.repeat(np.arange(len(tables)), heights),
    )
