"""Excel and OpenDocument workbooks."""

import fastexcel
import numpy as np
import polars as pl

from maxmargin.formats.tables.blocks import blanks_as_null
from maxmargin.formats.tables.body import tables_in
from maxmargin.formats.tables.grid import Grid
from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.table import Table
from maxmargin.messages import Note, listed
from maxmargin.model.preprocessing.column_stacks import stacked, unstacked
from maxmargin.model.preprocessing.frames import find_column


def parse_workbook(data: bytes, name: str, options: TableOptions) -> Table:
    try:
        book = fastexcel.read_excel(data)
        sheet, notes = _choose_sheet(book, name, options.sheet, options.expected.sheet)
        cells = _cells(book, sheet)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged, or not a workbook ({cause})") from None
    grid = Grid(cells, name, np.arange(1, len(cells) + 1), "row", notes=notes)
    [table] = tables_in([grid], options)
    return table


def _choose_sheet(
    book: fastexcel.ExcelReader, name: str, wanted: str | None, usual: str | None
) -> tuple[str, tuple[Note, ...]]:
    names = book.sheet_names
    if wanted is not None:
        if (found := find_column(wanted, names)) is None:
            raise ValueError(f"{name} has no sheet {wanted!r}; its sheets are {listed(names)}")
        return found, ()
    if len(names) == 1:
        return names[0], ()
    if found := find_column(usual or "", names):
        note = f"read the sheet {found!r}, as in training; `sheet` names another"
        return found, (Note(note, "sheet"),)
    sheets = [book.load_sheet(sheet, header_row=None, dtypes="string") for sheet in names]
    used = [sheet for sheet in sheets if sheet.height and sheet.visible == "visible"]
    if not used:
        raise ValueError(f"{name} holds no rows")
    largest = max(used, key=lambda sheet: sheet.height * sheet.width).name
    among = listed([sheet.name for sheet in used])
    note = f"read the sheet {largest!r}, the largest of {among}; `sheet` names another"
    return largest, (Note(note, "sheet"),) if len(used) > 1 else ()


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """As text. fastexcel's own text rounds to nine decimals, so fractions come from a second
    reading as numbers."""
    text = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string"))
    exact = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float"))
    if not text.width:
        return text
    words, numbers = stacked(text.get_columns()), stacked(exact.get_columns())
    was_rounded = (words.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    cells = numbers.cast(pl.String).zip_with(was_rounded, words)
    return unstacked(blanks_as_null(cells), text.width)
