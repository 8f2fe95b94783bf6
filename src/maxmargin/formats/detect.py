"""Which format a data file is in, judged by its content."""

import re
from typing import Literal

from maxmargin.formats.text import as_utf8

Format = Literal["libsvm", "delimited", "arff", "parquet", "zip", "xls"]

#: Enough of a file's start to get past its comments.
HEAD_BYTES = 1 << 16

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
}
_SUFFIXES: dict[str, Format] = {".csv": "delimited", ".tsv": "delimited", ".arff": "arff"}
_SUFFIXES |= dict.fromkeys((".svm", ".libsvm", ".svmlight"), "libsvm")
_LIBSVM_ROW = re.compile(
    r"([-+.\d][^\s:;]*\s+|(?i:nan)\s+)?(qid:\S+\s+)?\d+:[^\s,;:]*(\s+\d+:|\s*$|\s*#)"
)
_CELLS = re.compile(r".*[,;|\t]|[^\s#]+ +[^\s#]")


def detect_format(head: bytes, suffix: str) -> Format:
    """The suffix only decides between kinds of text that have no mark of their own."""
    if format := _SIGNATURES.get(head[:4]):
        return format
    text = as_utf8(head).decode(errors="replace").lstrip("\ufeff")
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] not in "#%"]
    if lines and lines[0].lower().startswith(("@relation", "@attribute")):
        return "arff"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    # A row to predict may be a bare NaN label.
    lines = [line for line in lines if line.lower() != "nan"]
    if lines and ":" not in lines[0] and re.search(r"(?<![\d.])[^\W\d]", lines[0].split("#")[0]):
        return "delimited"  # names, or a title
    # A row of LIBSVM text may be a bare label, or malformed, so a few rows have a say.
    if any(map(_LIBSVM_ROW.match, lines[:3])):
        return "libsvm"
    has_cells = any(_CELLS.match(line) and ":" not in line for line in lines[:20])
    return "delimited" if has_cells else "libsvm"
