"""Tables of numbers and symbols, which look little like prose, in each documented encoding."""

import random

import pytest

from maxmargin.formats.text import as_utf8, decode

CELLS = ["1.", "-.2", "3", "€5", "±3", "°C", "µg/m³", "½", "ÄÖÜ", "–", "Zürich", "$5", "?"]
WIDE = ["utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be"]


def tables(count):
    draw = random.Random(0)
    for _ in range(count):
        cells, width = draw.sample(CELLS, 2), draw.randint(1, 4)
        rows = (",".join(draw.choices(cells, k=width)) for _ in range(draw.choice([1, 5, 200])))
        yield "name\n" + "\n".join(rows) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", *WIDE])
def test_a_table_decodes_to_what_was_written(encoding):
    for text in tables(100):
        found, notes = decode(text.encode(encoding), "t", None)
        assert found == text
        assert bool(notes) == (encoding == "cp1252" and not text.isascii())


@pytest.mark.parametrize("encoding", WIDE)
def test_ascii_formats_become_utf8(encoding):
    text = "+1 1:0.5 # é\n" * 50
    assert as_utf8(text.encode(encoding)) == text.encode()
