"""Where the table is in a file, as other programs lay it out, and as a model expects it."""

import csv
import io
import pickle
import random
import re
import tempfile

import polars as pl
import pytest

from maxmargin.formats.detect import detect_format
from maxmargin.formats.tables import joined, read
from maxmargin.formats.tables.blocks import regular_frame
from maxmargin.formats.tables.options import Expected, TableOptions
from maxmargin.formats.tables.spilled import SpilledFrame


def table(content, **options):
    data = content.encode() if isinstance(content, str) else content
    format = detect_format(data, "")
    assert format != "libsvm"
    return read.parse_table(io.BytesIO(data), format, "t", TableOptions(**options))


def cells(parsed):
    return {name: parsed.written(name).to_list() for name in parsed.columns}


def said(parsed):
    return " ".join(note.text for note in parsed.notes)


COLUMNS = {"x": ["0.5", "-2", "3"], "y": ["7", "1.25", "4"], "kind": ["ash", "elm", "ash"]}
NUMBERED = dict(zip("123", COLUMNS.values(), strict=True))
BODY = "0.5,7,ash\n-2,1.25,elm\n3,4,ash\n"
HEAD = "@relation r\n@attribute x real\n@attribute y real\n@attribute kind {ash,elm}\n@data\n"


def named_rows(names, delimiter):
    rows = zip(names, BODY.splitlines(), strict=True)
    return "".join(f"{name},{row}\n" for name, row in rows).replace(",", delimiter)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",x,y,kind\n" + named_rows("502", ","), "502"),
        ('"","x","y","kind"\n' + named_rows("123", ","), "123"),
        ('"x"\t"y"\t"kind"\n' + named_rows("123", "\t"), "123"),
        ('"x" "y" "kind"\n' + named_rows(['"p"', '"q"', '"r"'], " "), "pqr"),
        ("# by R\nx;y;kind\n" + named_rows("pqr", ";"), "pqr"),
    ],
)
def test_an_index_gets_the_name_that_pandas_gives_it(text, names):
    parsed = table(text)
    assert cells(parsed) == {"Unnamed: 0": list(names), **COLUMNS}
    assert parsed.find(["1", "x"]) == ["Unnamed: 0", "x"]


def test_an_index_beside_one_column():
    assert cells(table(",x\n0,1.5\n1,2.5\n")) == {"Unnamed: 0": ["0", "1"], "x": ["1.5", "2.5"]}


def test_a_short_header_that_shows_no_row_names_is_asked_about():
    for options in ({}, {"header_line": 1}):
        with pytest.raises(ValueError, match="`unnamed=first` or `unnamed=last`"):
            table("x,y\n" + BODY, **options)
    assert list(cells(table("x,y\n" + BODY, unnamed="last"))) == ["x", "y", "3"]
    assert cells(table("y,kind\n" + BODY, unnamed="first"))["kind"] == COLUMNS["kind"]


@pytest.mark.parametrize(
    "text",
    [
        "|held-out part\n" + BODY.replace(",", ", "),
        "# trees\n% made in May, 2020\n" + BODY,
        "Trees\n\n" + BODY,
        BODY.replace(",", "\t").replace("-2\t", "-2\t\t").replace("4\t", "4\t\t\t"),
        "  0.5     7  ash\n   -2  1.25  elm\n    3     4\tash \n",
        '0.5  7\t"ash"\n-2   1.25\t"elm"\n3    4\t"ash"\n',
    ],
)
def test_without_a_header_the_advice_works(text):
    with pytest.raises(ValueError, match="`header_line=0` if there is none"):
        table(text)
    parsed = table(text, header_line=0)
    assert cells(parsed) == NUMBERED
    assert re.search("`all_rows`|`delimiter`", said(parsed))


@pytest.mark.parametrize("text", ["p,x,s\ne,x,y\np,b,s\ne,b,y\n", "?,1,a\n2,3,b\n4,5,a\n"])
def test_a_first_row_of_categories_or_with_a_gap_is_no_header(text):
    with pytest.raises(ValueError, match="looks like data"):
        table(text)


def test_blanks_are_not_taken_for_runs_where_they_are_cells():
    assert cells(table("a\tb\tc\n1\t\t3\n4\t5\n")) == {
        "a": ["1", "4"],
        "b": [None, "5"],
        "c": ["3", None],
    }
    assert cells(table("home town\nNew York\nLos Angeles\n")) == {
        "home town": ["New York", "Los Angeles"]
    }
    assert cells(table("\tb\tc\n1\t\tx y\n2\t3\n"))["c"] == ["x y", None]
    lined_up = "town\t\tsize\nNew York\t8\nRome\t\t3\n"
    assert cells(table(lined_up)) == {"town": ["New York", "Rome"], "size": ["8", "3"]}


def test_a_late_run_of_tabs_gets_advice_that_works():
    text = "a\tb\n" + "1\t2\n" * 300 + "3\t\t4\n"
    with pytest.raises(ValueError, match=r"line 302.*`delimiter=tabs`"):
        table(text)
    assert cells(table(text, delimiter="tabs"))["b"][-1] == "4"


@pytest.mark.parametrize(
    ("types", "roles", "target", "unused"),
    [
        ("continuous,continuous,discrete", ",,class", "kind", {"kind"}),
        ("c,c,d", "m,,c", "kind", {"x", "kind"}),
        ("c,c,ash elm", ",,", None, set()),
        ("c,c,d", "class,ignore,class", None, {"x", "y", "kind"}),
    ],
)
def test_orange_s_three_header_rows(types, roles, target, unused):
    text = f"x,y,kind\n{types}\n{roles}\n{BODY}".replace(",", "\t")
    parsed = table(text)
    assert cells(parsed) == COLUMNS
    assert (parsed.default_target, parsed.unused, parsed.categorical) == (target, unused, {"kind"})
    assert table(text, all_rows=True).written("x")[0] == types.split(",")[0]


def test_categories_that_are_single_letters_are_not_orange_s():
    assert len(table("cap,gill\nc,d\nc,m\nd,w\n").frame) == 3


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BODY.replace("\n", ",\n"),
        HEAD.replace(",", " ") + BODY.replace(",", " "),
        HEAD + "0.5 , 7\t'ash'\n-2, 1.25 \"elm\" % 'tis odd\n3 4,ash,\n",
        HEAD + "{0 0.5,1 7} % none\n{0 -2 1 1.25 2 elm}%{\n{0 3, 1 4, 2 'ash',}\n",
        HEAD.replace("{ash,elm}", "{ ash ,elm, } % {a,b}") + BODY,
        HEAD.replace(" real", " real[-2.0, 7.0]").replace("@d", "@inputs x, y\n@output kind\n@d")
        + BODY,
    ],
)
def test_arff_as_weka_and_keel_read_it(text):
    parsed = table(text)
    assert cells(parsed) == COLUMNS
    assert (parsed.declared, parsed.default_target) == ({"kind": ("ash", "elm")}, "kind")


def arff(attributes, rows, more=""):
    lines = "".join(f"@attribute {each}\n" for each in attributes.split(";"))
    return table(f"@relation r\n{lines}{more}@data\n{rows}\n")


def test_arff_values():
    assert arff("a {NA,'5%',a,A,'?'}", "NA\n'5%'").declared == {"a": ("NA", "5%", "a", "A")}
    assert arff("a {so so, bad}", "so so\nbad").declared == {"a": ("so so", "bad")}
    assert arff("a {p q, r}", "p\nr").declared == {"a": ("p", "q", "r")}
    assert cells(arff("a real;b {it's,x}", "<null>, it's % so")) == {"a": [None], "b": ["it's"]}
    keel = arff("a real;b real;c real;d real", "1,2,3,4", "@inputs b, d\n@outputs a\n")
    assert (keel.default_target, keel.unused) == ("a", {"a", "c"})


@pytest.mark.parametrize(
    ("attributes", "rows", "target"),
    [
        ("class {p,q};a real;b real", "p,1.5,2.5", None),
        ("Label {p,q};cap {x,y}", "p,x", None),
        ("kind {p,q};a real;b real", "{1 1.5}", None),
        ("kind {p,q};x1 real;x2 real", "p,1.5,2.5", None),
        ("kind {p,q};prize real;today real", "p,0,2\nq,1,0", None),
        ("outcome {p,q};age real;mass real", "p,30,2.5", None),
        ("a real;day date", "1,2020-01-01", None),
        ("sex {m,f};length real;rings real", "m,0.4,15", "rings"),
        ("class {1st,2nd};survived {y,n}", "1st,y", "survived"),
        ("x1 real;x2 real", "{0 1}", "x2"),
    ],
)
def test_the_last_attribute_is_the_target_unless_that_is_unlikely(attributes, rows, target):
    assert arff(attributes, rows).default_target == target


def test_a_closing_total_stays_if_the_model_knows_it_or_the_user_says_so():
    text = "Op,x\nmean,1\nmax,2\nSum,3\n"
    known = Expected(("op", "x"), categories={"op": ("max", "mean", "sum")})
    assert len(table(text, expected=known).frame) == len(table(text, all_rows=True).frame) == 3
    unknown = table(text, expected=Expected(("op", "x"), categories={"x": ("sum",)}))
    assert len(unknown.frame) == 2
    assert "`all_rows` keeps it" in said(unknown)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("5,4\n0,1\n5,5\n", 3),
        ("0.5 0.25\n", 1),
        ("0,1\n0.5,1.5\n", 1),
        ("a,b\n4,5\n", 1),
        ("4,5\n0,1\n5,5\n1,1\n", None),
        ("0,1\n4.0,5.0\n", 1),
        ("0,1\n4,5\n", None),
        ("1,2\n4,5\n", None),
        ("1,2,4,8,16,32\n2,3,5,9,17,33\n", None),
    ],
)
def test_a_model_without_names_loses_no_row_to_a_header(text, rows):
    expected = Expected(n_columns=2)
    if rows is None:
        with pytest.raises(ValueError, match="`header_line=0` or `header_line=1`"):
            table(text, expected=expected)
    else:
        assert len(table(text, expected=expected).frame) == rows


def test_a_lone_cell_of_text_is_no_footnote():
    short = "review,stars\nfine,1\nnot my thing,\nTotal,\n"
    assert len(table(short).frame) == 1
    assert len(table(short, expected=Expected(("review",), texts=("review",))).frame) == 3
    assert len(table(short.replace("fine", "the best film of the year")).frame) == 3


def test_a_quote_that_takes_in_whole_rows_is_a_warning():
    [note] = table('a\tb\n1\t"so\n2\tfine\n3\tsix feet 2"\n4\tx\n').notes
    assert note.is_warning
    assert "a quote in line 2 makes one row of 3 lines" in note.text
    assert not table('a\tb\n1\t"so\nfine"\n4\tx\n').notes


def test_what_a_model_remembers_gives_way_to_the_file():
    names = tuple(COLUMNS)
    assert cells(table(BODY, expected=Expected(tuple("12"), header_line=0))) == NUMBERED
    for title in ("", "mm,mm,name\n"):
        expected = Expected(names, header_line=2, delimiter="^")
        assert cells(table(f"{title}x,y,kind\n{BODY}", expected=expected)) == COLUMNS
    assert cells(table(f"x,y,kind\n{BODY}".replace(",", "^"), expected=expected)) == COLUMNS
    for encoding in ("shift-jis", "utf-8", "utf-16"):
        parsed = table("a,b\n東京,1\n".encode(encoding), expected=Expected(encoding="shift-jis"))
        assert parsed.written("a")[0] == "東京"
    assert cells(table("x\n1,5\n2,5\n", expected=Expected(("x",)))) == {"x": ["1,5", "2,5"]}
    with pytest.raises(ValueError, match="looks like data"):  # and not as the names "2" and "1"
        table("2,1\n0,5\n", expected=Expected(tuple("12")))
    assert list(cells(table("9,4\n0,5\n", expected=Expected(tuple("49"), header_line=1)))) == [
        *"94"
    ]
    with pytest.raises(ValueError, match="add a header with 'x', 'y', 'kind'"):
        table(BODY, expected=Expected(names))


@pytest.mark.parametrize("delimiter", ",;|\t ")
def test_polars_takes_only_text_that_python_s_reader_reads_alike(delimiter):
    draw, taken = random.Random(0), 0
    tame = ["1", "é", "", '""', '"a,;| b"', '"5"""', "#", "NA", "\\"]
    wild = [" x", "x ", ' "q"', '"q" ', '5"', '"a\nb"', "\r", "\n", delimiter, "\xa0", "\x1c"]
    for _ in range(60):
        rows = [draw.choices(tame[: draw.randint(1, 9)], k=3) for _ in range(60)]
        rows = [[cell or "0" for cell in row] for row in rows] if delimiter == " " else rows
        draw.choice(rows)[draw.randrange(3)] = draw.choice(wild + tame)
        text = draw.choice(["\n", "\r\n"]).join(map(delimiter.join, rows))
        if (frame := regular_frame(text, delimiter)) is not None:
            lines = io.StringIO(text, newline="")
            oracle = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            assert frame.rows() == [tuple(c.strip(" \xa0") or None for c in row) for row in oracle]
            taken += 1
    assert 10 < taken < 60


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(read, "SEGMENT_BYTES", 1000)
    monkeypatch.setattr(joined, "SPILLED_CELLS", 300)
    monkeypatch.setattr(joined, "SPILLED_ROWS", 1)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_long_table_in_a_temporary_file_keeps_every_cell(small_segments, ending, encoding):
    """Some segments are regular, some end within a cell, and one column starts late."""
    rows = [[f"{k:05}", f"é{k}" if k % 7 else None, None] for k in range(900)]
    for row in rows[300:400]:
        row[1] = f"two{ending}lines"
    rows[800][2] = "late"
    file = io.StringIO()
    csv.writer(file, lineterminator=ending).writerows([["id", "word", ""], *rows, ["Total"]])
    parsed = table(file.getvalue().encode(encoding))
    assert isinstance(parsed.frame, SpilledFrame)
    assert list(map(list, zip(*cells(parsed).values(), strict=True))) == rows
    assert parsed.where(899, "id") == "t, line 1001, column 'id'"
    assert len(parsed.notes) == 1 + (encoding == "cp1252")
    twice = joined.joined([parsed, parsed], "both").keep(pl.Series([True, False] * 900).to_numpy())
    assert pickle.loads(pickle.dumps(twice.frame)).rows() == list(map(tuple, rows[::2])) * 2


def test_a_long_arff_file(small_segments):
    text = HEAD + BODY * 200 + "% a remark\n" + BODY * 200
    assert cells(table(text)) == {name: column * 400 for name, column in COLUMNS.items()}
    with pytest.raises(ValueError, match="line 1207: 2 values"):
        table(text + "1,2\n")


def test_a_full_temporary_folder_is_named(small_segments, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(OSError, match="No space left on device; set TMPDIR"):
        table("x,y,kind\n" + BODY * 400)
