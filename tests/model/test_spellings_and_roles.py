"""What becomes of a table's spellings, labels and identifiers, and what a model remembers."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import maxmargin as mm
from maxmargin.data.files import read_data
from maxmargin.data.training_data import TrainingOptions
from maxmargin.data.training_source import training_data
from maxmargin.messages import Notes


def write(name="a.csv", **columns):
    pl.DataFrame(columns).write_csv(name)
    return name


def read(path, **choices):
    options = TrainingOptions(**choices)
    return training_data(read_data(path, options.reading, True, Notes()), options, Notes())


def test_common_spellings_are_classes_and_a_rare_one_is_a_slip(maxmargin):
    letters = ["A", "a", "Bb"] * 6 + ["BB"]
    write(x=[0.5, 5, 10] * 6 + [10], y=letters)
    train = "train", "a.csv", "--target", "y"
    notes = maxmargin(*train, "-o", "model").err
    assert "'A', 'a' are different values, since each is common; --fold-case" in notes
    assert "read 'BB' as 'Bb'; --keep-case" in notes
    assert maxmargin("predict", "model", "a.csv").out.split() == [*letters[:-1], "Bb"]
    assert maxmargin.json(*train, "--keep-case")["classes"] == ["A", "BB", "Bb", "a"]
    assert len(maxmargin.json(*train, "--fold-case")["classes"]) == 2
    # The model's classes decide, however rare one is in a later file.
    write(x=[0.5] * 9 + [5, 10], y=["A"] * 9 + ["a", "bb"])
    assert maxmargin.json("evaluate", "model", "a.csv")["accuracy"] == 1


def test_common_spellings_are_categories(maxmargin):
    write(allele=["Aa", "aa", "AA"] * 5, y=["p", "q", "r"] * 5)
    maxmargin("train", "a.csv", "--target", "y", "-o", "model")
    new = write("new.csv", allele=["aa", "AA.", "Ａａ"])
    assert maxmargin("predict", "model", new).out.split() == ["q", "r", "p"]
    assert mm.load("model").predict(pd.read_csv(new)).tolist() == ["q", "r", "p"]


def test_a_model_that_merged_cases_goes_on_merging_them():
    model = mm.load(Path(__file__).parents[1] / "release/released/0.1.0/table.model")
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/penguins.csv")
    shouted = frame.assign(
        island=frame.island.where(frame.index % 2 == 0, frame.island.str.upper())
    )
    assert np.array_equal(model.decision_function(shouted), model.decision_function(frame))


def test_declared_values_are_neither_merged_nor_missing(maxmargin):
    header = "@relation r\n@attribute a {x,X,NA}\n@attribute y {NA,eu,EU}\n@data\n"
    Path("a.arff").write_text(header + "x,eu\nNA,NA\n" * 2 + "X,EU\nx,?\n")
    result = maxmargin.json("train", "a.arff", "--fold-case", "-C", 100, "-o", "model")
    assert (result["rows"], result["features"], result["classes"]) == (5, 3, ["EU", "NA", "eu"])
    assert maxmargin.json("evaluate", "model", "a.arff")["correct"] == 5


@pytest.mark.parametrize("index", [np.arange(40)[::-1] * 3, np.arange(40) % 10])
def test_an_unnamed_index_is_no_feature(maxmargin, index):
    pd.DataFrame({"x": np.sin(np.arange(40)), "y": ["a", "b"] * 20}, index).to_csv("a.csv")
    data = read("a.csv", target="y")
    assert (data.raw.columns, data.repeated_ids) == (["x"], ())


def test_a_model_remembers_its_decimal_mark(maxmargin):
    Path("a.tsv").write_text("pay\ty\n850\tlow\n920,5\tlow\n2.400\thigh\n2.900\thigh\n")
    maxmargin("train", "a.tsv", "--target", "y", "--decimal", "comma", "-o", "model")
    Path("new.tsv").write_text("pay\ty\n2.400\thigh\n2.950\thigh\n")
    _, predictions, notices = maxmargin("predict", "model", "new.tsv")
    assert predictions == "high\nhigh\n"
    assert "with the comma as the decimal mark, as in training; --decimal" in notices
    assert maxmargin.json("evaluate", "model", "new.tsv")["accuracy"] == 1
    assert maxmargin("predict", "model", "new.tsv", "--decimal", "point").out == "low\nlow\n"
    assert mm.load("model").predict(pl.DataFrame({"pay": ["2.400"]})).tolist() == ["high"]


def test_a_model_remembers_that_its_table_had_no_header(maxmargin):
    Path("a.csv").write_text("1.5,a\n2,a\n8,b\n9,b\n")
    maxmargin("train", "a.csv", "--header-line", 0, "--target", 2, "-o", "model")
    assert maxmargin("predict", "model", "a.csv").out == "a\na\nb\nb\n"


@pytest.mark.filterwarnings("error")
def test_codes_that_pandas_made_numbers_of_are_found_again(maxmargin):
    labels = ["p", "q", "r"] * 3
    write(zip=["01101", "02139", "1.50"] * 3, y=labels)
    maxmargin("train", "a.csv", "--target", "y", "--categorical", "zip", "-o", "model")
    assert mm.load("model").predict(pd.read_csv("a.csv")).tolist() == labels
    assert mm.load("model").predict(pd.DataFrame({"zip": [2139]})).tolist() == ["q"]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["None", "NA", "Brick"], "row 0 .*pandas reads the category 'none' as a gap"),
        (["7", "01", "001"], "row 1 .*1 could be any of the categories '001', '01'"),
    ],
)
def test_python_warns_where_pandas_has_lost_a_value(maxmargin, cells, warning):
    write(a=cells * 3, y=["p", "q", "r"] * 3)
    maxmargin("train", "a.csv", "--target", "y", "--categorical", "a", "-o", "model")
    with pytest.warns(UserWarning, match=warning):
        mm.load("model").predict(pd.read_csv("a.csv"))
    assert mm.load("model").predict(mm.read_table("a.csv")).tolist() == ["p", "q", "r"] * 3


def test_unseen_categories_and_blank_columns_are_announced(maxmargin):
    write(x=[1.5, 2, 8, 9], colour=["red", "red", "blue", "blue"], y=["a", "a", "b", "b"])
    maxmargin("train", "a.csv", "--target", "y", "-o", "model")
    new = write("new.csv", x=[None, None], colour=["red", "green"])
    assert "column 'x': wholly blank" in maxmargin("predict", "model", new).err
    with pytest.warns(UserWarning, match="column '") as caught:
        mm.load("model").predict(pd.read_csv(new))
    blank, unseen = (str(each.message) for each in caught)
    assert "'x', row 0 (from 0): wholly blank" in blank
    assert "'colour', row 1 (from 0): 'green' was not seen" in unseen
    assert {each.filename for each in caught} == {__file__}


def test_constant_to_within_rounding_is_constant(maxmargin):
    write(x=[1.5, 2, 8, 9], flat=[0.3, 0.1 + 0.2] * 2, y=["a", "a", "b", "b"])
    new = write("new.csv", x=[1.5, 9], flat=[0.300001] * 2)
    for flags in ([], ["--numeric", "flat"], ["--numeric", "flat", "--scale", "minmax"]):
        maxmargin("train", "a.csv", "--target", "y", *flags, "-o", "model")
        assert maxmargin("predict", "model", new).out == "a\nb\n"
    stamps = pl.DataFrame({"at": [1.7e15, 1.7e15 + 100]})
    assert mm.TableEncoder().fit_transform(stamps).tolist() == [[-1], [1]]


def test_groups_and_times_follow_the_rows_and_are_no_features(maxmargin):
    write(
        patient_id=["p1", "P1 ", "p2", "p2", "p3", "p3", "p4", "p4"],
        seen=[f"{day}/01/2024" for day in (20, 3, 11, 4, 5, 6, 7, 8)],
        x=np.sin(np.arange(8)),
        y=[None, *"abababa"],
    )
    assert read("a.csv", target="y").repeated_ids == ("patient_id",)
    with pytest.raises(ValueError, match=r"line 3, column 'seen'.*`time` 'seen:dmy'"):
        read("a.csv", target="y", time="seen")
    data = read("a.csv", target="y", group="patient_id", time="seen:dmy").rows(np.array([1, 2, 0]))
    assert (data.raw.columns, data.groups.tolist()) == (["x"], [1, 1, 0])
    assert data.times.argsort().tolist() == [2, 1, 0]
    both = read("a.csv", target="y", time="seen:dmy", date=("seen",))
    assert "seen" in both.raw.columns
    with pytest.raises(ValueError, match="line 2, column 'y': `group` needs a value"):
        read("a.csv", target="x", group="y")


def test_one_class_leaves_out_the_anomalies(maxmargin):
    write(x=[0.1, 0.2, 9, 0.3], y=["ok", "ok", "Fraud", "ok"])
    data = read("a.csv", target="y", task="one_class", positive="fraud")
    assert data.raw["x"].to_list() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize("format", ["%m.%Y", "%m%Y", "%d%m%Y", "%Y.{month}", "%Y%m%d", "%Y%m"])
def test_times_that_look_like_numbers_stay_in_order(maxmargin, format):
    days = pd.date_range("2015-01-31", periods=30, freq="ME")
    cells = [day.strftime(format).format(month=day.month) for day in days]
    data = read(write(t=cells, x=np.sin(range(30)), y=["a", "b"] * 15), target="y", time="t")
    assert (np.diff(data.times) > 0).all()
    assert data.decisions[0].detail.startswith("read as ")


def test_truth_values_are_one_in_any_case(maxmargin):
    write(x=np.sin(range(16)), y=["True", "TRUE", "no", "No"] * 4)
    assert len(read("a.csv", target="y").classes) == 2
    assert len(read("a.csv", target="y", case="keep").classes) == 4


@pytest.mark.parametrize("name", ["pid", "USUBJID", "MRN", "subject", "Patient", "hospital_no"])
def test_an_identifier_that_repeats_is_found_and_r_s_index_is_left_out(maxmargin, name):
    write(X=np.arange(20) * 7 % 23, **{name: np.arange(20) // 4}, y=["a", "b"] * 10)
    data = read("a.csv", target="y")
    assert (data.raw.columns, data.repeated_ids) == ([name], (name,))
