"""One entry for every kind of table."""

import io
import lzma
import zipfile
import zlib
from typing import Any, BinaryIO

from maxmargin.formats.detect import HEAD_BYTES, Format, detect_format
from maxmargin.formats.streams import SEGMENT_BYTES, format_suffix, read_up_to
from maxmargin.formats.tables.arff import parse_arff
from maxmargin.formats.tables.delimited import delimited_tables
from maxmargin.formats.tables.joined import whole
from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.parquet import parse_parquet
from maxmargin.formats.tables.table import Table
from maxmargin.formats.tables.workbook import parse_workbook

#: After decompression.
MAX_TABLE_BYTES = 2 << 30
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError


def parse_table(stream: BinaryIO, format: Format, name: str, options: TableOptions) -> Table:
    stream = io.BufferedReader(_Limited(stream, name))
    if format == "arff":
        return parse_arff(stream, name, options, SEGMENT_BYTES)
    if format in ("delimited", "libsvm"):
        return whole(delimited_tables(stream, name, options, SEGMENT_BYTES))
    data = read_up_to(stream, MAX_TABLE_BYTES + 1)
    if format == "zip":
        data, format = _unzipped(data, name)
    if format == "parquet":
        return parse_parquet(data, name)
    if format in ("zip", "xls"):
        return parse_workbook(data, name, options)
    return parse_table(io.BytesIO(data), format, name, options)


class _Limited(io.RawIOBase):
    """Refuses to go past the limit for a table."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name, self._size = stream, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = int(self._stream.readinto(buffer))
        self._size += count
        _check_size(self._size, self._name)
        return count


def _unzipped(data: bytes, name: str) -> tuple[bytes, Format]:
    """The one table in an archive, or the archive itself if it is a workbook."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(sum(entry.file_size for entry in archive.infolist()), name)
            files = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX" in n)]
            if {"[Content_Types].xml", "mimetype"} & set(files):
                return data, "zip"
            inner = archive.read(files[0]) if len(files) == 1 else None
    except _DAMAGE as e:
        raise ValueError(f"{name} cannot be unpacked ({e})") from None
    if inner is None:
        raise ValueError(f"{name} is an archive of {len(files)} files; unpack the one to read")
    format = detect_format(inner[:HEAD_BYTES], format_suffix(files[0]))
    if format == "libsvm":
        raise ValueError(f"{name} is a zip archive of LIBSVM text; unpack it first")
    return inner, format


def _check_size(size: int, name: str) -> None:
    if size > MAX_TABLE_BYTES:
        raise ValueError(f"{name} is past the limit of {MAX_TABLE_BYTES >> 30} GB for a table")
