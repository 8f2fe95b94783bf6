"""A report as its reader meets it: the text of each part, its tables and its pictures."""

import base64
import csv
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import maxmargin as mm

UNCLOSED = {"meta", "img", "br"}
INLINE = {"b", "i", "bdi", "code"}


class Page(HTMLParser):
    """`page[id]` is the text of an element, and `page.tables[id]` a table's rows of cells."""

    def __init__(self, path="page.html"):
        super().__init__()
        self.tags, self.addresses, self.sections, self._open = [], [], [], []
        self._pieces, self.tables = defaultdict(list), defaultdict(list)
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = self["body"]
        drawn = (base64.b64decode(a.split(",")[1]) for a in self.addresses if a[0] != "#")
        self.pictures = ["".join(ElementTree.fromstring(svg).itertext()) for svg in drawn]

    def __getitem__(self, key):
        return " ".join("".join(self._pieces[key]).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.append(tag)
        self.addresses += [given[name] for name in ("src", "href") if name in given]
        self.sections += [given["id"]] if tag == "section" else []
        if tag not in INLINE:
            self.handle_data(" ")
        if tag not in UNCLOSED:
            self._open.append((tag, given.get("id", tag)))
        if tag == "tr":
            self._table().append([])
        elif tag in ("td", "th"):
            self._table()[-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag
        if tag not in INLINE:
            self.handle_data(" ")

    def handle_data(self, data):
        for _, key in self._open:
            self._pieces[key].append(data)
        if any(tag in ("td", "th") for tag, _ in self._open):
            row = self._table()[-1]
            row[-1] = (row[-1] + data).strip()

    def _table(self):
        return self.tables[next(key for tag, key in self._open[::-1] if tag == "table")]


def page_of(model, X, y, **options):
    mm.report(model, X, y, "page.html", **options)
    return Page()


def value(cell):
    """The number that a cell shows."""
    text = cell.replace(",", "").replace("−", "-")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def write_table(rows, name="data.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return name
