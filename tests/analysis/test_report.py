import base64
import csv
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import maxmargin as mm
from benchmarks.guarantees import signal
from tests.data import ROOT, noisy

PENGUINS = ROOT / "examples" / "penguins.csv"


class Page(HTMLParser):
    def __init__(self, path="page.html"):
        super().__init__()
        self.tags, self.addresses, self.headings, self.pieces = [], [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())
        pictures = (base64.b64decode(address.split(",")[1]) for address in self.addresses)
        self.pictures = ["".join(ElementTree.fromstring(svg).itertext()) for svg in pictures]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)
        if self.tags[-1:] == ["h2"] and data.strip():
            self.headings.append(data)


def report(maxmargin, data, *flags, test=None):
    maxmargin("train", data, "-o", "model", *flags)
    maxmargin("report", "model", test or data, "-o", "page.html")
    return Page()


def write_table(rows, name="data.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return name


def test_the_verdict_comes_first_and_the_page_stands_alone(maxmargin):
    page = report(maxmargin, PENGUINS, "--target", "species", "--kernel", "linear")
    correct = maxmargin.json("evaluate", "model", PENGUINS)["correct"]
    assert f"{correct} of 344 rows correctly" in page.headings[0]
    assert page.headings[1:6] == [
        "Scores",
        "Margins",
        "Bounds",
        "Suspicious rows",
        "Largest weights",
    ]
    assert "These are the training rows" in page.text
    assert "Chinstrap; negative, Adelie bill_length_mm" in page.text
    assert len(page.pictures) >= 2
    assert all(address.startswith("data:image/svg+xml") for address in page.addresses)


def test_held_out_rows_get_the_binomial_bound(maxmargin):
    for name, seed in (("train.svm", 0), ("test.svm", 1)):
        mm.write_svmlight(*noisy(200, 3, seed), name)
    page = report(maxmargin, "train.svm", test="test.svm")
    analysis = mm.analyze(mm.load("model"), *mm.read_svmlight("test.svm"))
    assert f"at most {np.ceil(1000 * analysis.bounds['held_out'].value) / 10}%" in page.text
    assert f"Functional margin {analysis.suspects[0] + 1} " in page.text
    assert "Largest weights" not in page.headings


def test_a_tables_headline_bound_shares_delta_and_pays_for_the_preprocessing(maxmargin):
    X, y = signal(np.random.default_rng(0), 2500, 2)
    rows = ([*x, "pq"[at % 2], "ab"[k]] for at, (x, k) in enumerate(zip(X, y, strict=True)))
    page = report(maxmargin, write_table([["u", "v", "kind", "y"], *rows]), "--target", "y")
    table = pd.read_csv("data.csv")
    found = mm.analyze(mm.load("model"), table, table["y"], delta=0.05 / 2).bounds
    least = min(found["rademacher"].value, found["pac_bayes"].value)
    assert f"new rows is at most {np.ceil(1000 * least) / 10}%, with 95% confidence" in page.text
    assert "the kernel, the encoding and the scaling" in page.text
    assert "leaving out a row does not change the encoding, the scaling and gamma" in page.text


def test_a_model_with_class_weights_is_judged_by_balanced_accuracy(maxmargin):
    y = np.arange(400) % 40 == 0
    X = np.random.default_rng(0).normal(size=(400, 1)) + 2.5 * y[:, None]
    mm.write_svmlight(X, y, "data.svm")
    page = report(maxmargin, "data.svm", "--class-weight", "balanced")
    scores = maxmargin.json("evaluate", "model", "data.svm")
    assert scores["accuracy"] < 39 / 40
    assert f"balanced accuracy: {scores['balanced_accuracy']:.2%}, where" in page.text
    assert "no better" not in page.text
    assert "commonest" not in page.text
    assert "no better on these rows than chance" in str(mm.analyze(mm.load("model"), -X, y))


def test_labels_and_names_stay_text(maxmargin):
    labels, name = ["<script>alert(1)</script>", r"{{ 7*7 }} $\x$ 猫"], '<img src="x">&amp;'
    X, y = noisy(40, 2)
    data = write_table(
        [[name, "b", "y"], *([*x, labels[k]] for x, k in zip(X, 1 * y, strict=True))], "a&b.csv"
    )
    page = report(maxmargin, data, "--target", "y", "--kernel", "linear")
    assert "script" not in page.tags
    assert page.tags.count("img") == len(page.pictures)
    assert all(text in page.text for text in [*labels, name, "a&b.csv"])
    assert labels[1] in page.pictures[0]
    assert name in page.pictures[0]


def test_a_suspect_is_named_by_its_line_despite_rows_left_out(maxmargin):
    rows = [["x", "y"], *([x, "ab"[x > 20]] for x in range(40))]
    data = write_table(rows, "clean.csv")
    rows[3][1], rows[5][1], rows[38][1] = "", "stranger", "a"
    page = report(maxmargin, data, "--target", "y", test=write_table(rows))
    assert "Functional margin 39 a b" in page.text
    assert "no class for the label of 1 of the rows" in page.text


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--target", "body_mass_g", "--kernel", "linear"], "root-mean-square error is"),
        (["--task", "one-class"], "of 344 rows outliers"),
        (["--target", "sex", "--kernel", "sigmoid"], "no feature space"),
    ],
)
def test_models_without_margins(maxmargin, flags, expected):
    page = report(maxmargin, PENGUINS, *flags)
    assert expected in page.text
    assert "Margins" not in page.headings


def test_many_classes_list_their_largest_confusions(maxmargin):
    mm.write_svmlight(np.arange(90.0)[:, None], np.arange(90) // 3, "data.svm")
    page = report(maxmargin, "data.svm")
    assert "too many classes to show it whole" in page.text
    assert "435 such boundaries" in page.text


@pytest.mark.filterwarnings("ignore:.*cannot hold")
def test_an_imported_model(maxmargin):
    X, y = noisy(60, 3)
    mm.write_svmlight(X, y, "data.svm")
    mm.save(mm.SVC().fit(X, 1 * y), "model", format="libsvm")
    maxmargin("report", "model", "data.svm", "-o", "page.html")
    assert "If the model was trained on these rows" in Page().text
    assert "Uncertified" in Page().text


def test_refitting_adds_the_curves(maxmargin):
    maxmargin("train", PENGUINS, "--target", "sex", "-o", "model")
    maxmargin("report", "model", PENGUINS, "-o", "page.html", "--refit")
    pictures = " ".join(Page().pictures)
    assert "Error against C" in pictures
    assert "What more data would buy" in pictures


def test_a_mistake_is_one_line_and_loses_nothing(maxmargin, monkeypatch):
    mm.write_svmlight(*noisy(30, 2), "data.svm")
    mm.write_svmlight(noisy(30, 2)[0], np.full(30, 7), "other.svm")
    maxmargin("train", "data.svm", "-o", "model")
    Path("page.html").write_text("earlier")
    command = "report", "model", "data.svm", "-o"
    assert "also an input" in maxmargin.error(*command, "data.svm")
    assert "--delta" in maxmargin.error(*command, "page.html", "--delta", "95")
    assert "not the model's classes" in maxmargin.error(
        "report", "model", "other.svm", "-o", "page.html"
    )
    for name in [name for name in sys.modules if name.startswith("maxmargin.reporting")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install ".[plot]"' in maxmargin.error(*command, "page.html")
    assert Path("page.html").read_text() == "earlier"
