"""Bytes to text, in the encodings that spreadsheets and shells write."""

import codecs

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def evident_encoding(data: bytes) -> str | None:
    """From a byte-order mark, or from the zero bytes that UTF-16 puts beside Latin letters."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:200:2], data[1:200:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if 2 * zeros.count(0) > len(zeros) and 0 not in letters:
            return encoding
    return None


def decode(data: bytes, name: str, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The text, and a note if its encoding was a guess."""
    encoding = encoding or evident_encoding(data)
    notes: tuple[str, ...] = ()
    try:
        try:
            text = data.decode(encoding or "utf-8")
        except UnicodeDecodeError:
            if encoding:
                raise
            text = data.decode("cp1252")
            notes = ("not UTF-8, so read as Windows-1252; --encoding names another",)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: not {encoding or 'UTF-8 or Windows-1252'} text; "
            "name its encoding with --encoding"
        ) from None
    except LookupError:
        raise ValueError(f"{encoding!r} is not a known encoding; try utf-8 or latin-1") from None
    text = text.replace("\ufeff", "").rstrip("\x1a")  # DOS ends a file with that mark
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(
            f"{name}, line {line}: a NUL character, so this is not text; nor is it a Parquet "
            "file or a workbook"
        )
    return text, notes
