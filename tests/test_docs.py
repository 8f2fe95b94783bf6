"""The manual is true: its examples run, its links lead somewhere, and it names what is public."""

import re
import shutil

import pytest

import maxmargin
from maxmargin.cli.main import main
from tests.data import ROOT
from tests.forking import forked_workers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


# These have tests of their own, which also check the results.
CHECKED_APART = ("tutorial", "extending")


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if examples(p) and p.stem not in CHECKED_APART],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    # A page's Python may use the model that its own command trained.
    for command in re.findall(r"^maxmargin (train examples/.*)", page.read_text(), re.MULTILINE):
        assert main(command.split()) == 0
    with forked_workers():
        exec(compile("\n".join(examples(page)), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_reference_names_every_export():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in maxmargin.__all__ if f"`{name}" not in reference] == []
