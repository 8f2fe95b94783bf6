"""`read_table`: the command line's reading, as a Polars frame."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import maxmargin as mm


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a").write_text(text)
        return mm.read_table(tmp_path / "a", **options)

    return read


def test_each_column_gets_the_type_that_loses_nothing(read):
    frame = read(
        "zip;card;count;price;grade;town\n"
        "00017;12345678901234567890;1.200;1.234,5;-;NA\n"
        "NA;12345678901234567891;-999;-;none;Bern\n"
        "10115;1;3;12%;A;lost\n",
        missing=[-999, "Lost"],
    )
    expected = {
        "zip": ["00017", None, "10115"],
        "card": ["12345678901234567890", "12345678901234567891", "1"],
        "count": [1200, None, 3],
        "price": [1234.5, None, 0.12],
        "grade": ["-", "none", "A"],
        "town": [None, "Bern", None],
    }
    assert_frame_equal(frame, pl.DataFrame(expected))


def test_declared_values_and_named_categories_stay_as_written(read):
    head = "@relation r\n@attribute size real\n@attribute region {NA,EU,na}\n@data\n"
    frame = read(head + "1.50,NA\n1.5,?\n2,na\n", categorical="Size")
    assert frame.dtypes == [pl.Categorical, pl.Enum(["NA", "EU", "na"])]
    assert frame.rows() == [("1.50", "NA"), ("1.5", None), ("2", "na")]


def test_a_wide_table(read):
    frame = pl.DataFrame({f"x{j}": [j + 0.5, -1.25] for j in range(1100)})
    assert read(frame.write_csv()).equals(frame)


def test_parquet_keeps_its_numbers(tmp_path):
    frame = pl.DataFrame({"id": [2**60 + 1, None], "x": [1.0, 2.0], "word": ["p", None]})
    frame.write_parquet(tmp_path / "a.parquet")
    assert_frame_equal(mm.read_table(tmp_path / "a.parquet"), frame)


@pytest.mark.parametrize(
    ("text", "warning", "rows"),
    [
        ("a,b\np,1\nq,2\nTotal,3\n", "skipped line 4.*`all_rows`", [("p", 1), ("q", 2)]),
        ("a\n1\n2\nten\n", "line 4, column 'a': 'ten'.*`missing`", [("1",), ("2",), ("ten",)]),
    ],
)
def test_what_was_assumed_is_a_warning_at_the_caller_s_line(read, text, warning, rows):
    with pytest.warns(UserWarning, match=warning) as caught:
        assert read(text).rows() == rows
    assert [Path(each.filename).name for each in caught] == ["test_read_table.py"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a;b\n1.234;1\n", {}, "`decimal=point` or `decimal=comma`"),
        ("a,b\n1,2\n", {"decimal": "dot"}, "must be 'point' or 'comma'"),
        ("a,b\n1,2\n", {"unnamed": True}, "must be 'first' or 'last'"),
        ("a,b\n1,2\n", {"categorical": ["c"]}, "has no column 'c'"),
        ("1 1:0.5\n", {}, "read it with read_svmlight"),
    ],
)
def test_a_doubt_is_an_error(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
