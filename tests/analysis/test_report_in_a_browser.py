"""A report fits a telephone, a desk and paper, shows its pictures, and fetches nothing."""

import shutil

import numpy as np
import pandas as pd
import pytest

import maxmargin as mm

BROWSERS = "chromium", "chromium-browser", "google-chrome"
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
# The last is an A4 sheet within its margins.
VIEWS = (390, "screen"), (1280, "screen"), (673, "print")
# Whatever leaves the page, and any text that leaves its own cell.
OVERFLOWING = """() => [...document.querySelectorAll("html, body *")].filter(element =>
    element.getBoundingClientRect().right > innerWidth + 0.5
    || (element.clientWidth && element.scrollWidth > element.clientWidth + 1)
).map(element => element.tagName + ": " + element.textContent.slice(0, 60))"""
PICTURE_WIDTHS = "() => [...document.images].map(image => image.naturalWidth && image.width)"


@pytest.fixture(scope="module")
def tab():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"no browser on the PATH; install one of {', '.join(BROWSERS)}")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split()).new_page()


def long_names(noun, count):
    return [f"{noun.upper()}_{'W' * 200}_{k}" for k in range(count)]


def frame(n_rows, n_columns):
    cells = np.random.default_rng(n_rows).normal(size=(n_rows, n_columns))
    return pd.DataFrame(cells, long_names("row", n_rows), long_names("column", n_columns))


def many_classes():
    y = np.array(long_names("class", 100) * 2)
    model = mm.SVC(probability=True).fit(frame(200, 1000), y)
    return model, frame(199, 1000), y[1:], 5


def large_numbers():
    X = frame(100, 4)
    y = -3e6 * (X.iloc[:, 0] + X.iloc[:, 1] ** 2)
    return mm.SVR(kernel="linear", C=1e6, epsilon=1e4).fit(X, y), X, y, 3


def large_counts():
    y = np.arange(120_000) % 10
    X = (y + 0.5 * np.random.default_rng(0).normal(size=len(y)))[:, None]
    return mm.SVC(kernel="linear").fit(X[:100], y[:100]), X, y, 4


def anomalies():
    X = frame(100, 4)
    return mm.OneClassSVM().fit(X), X, np.repeat(long_names("label", 2), [90, 10]), 3


@pytest.mark.parametrize("case", [many_classes, large_numbers, large_counts, anomalies])
def test_nothing_overflows_or_is_missing_or_is_fetched(tab, case, tmp_path):
    *arguments, n_pictures = case()
    mm.report(*arguments, path := tmp_path / "page.html")
    asked, complaints = [], []
    tab.on("request", lambda request: asked.append(request.url))
    # The page's own policy blocks a request before it is made, and says so here.
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(path.as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width, medium in VIEWS:
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=medium)
        assert tab.evaluate(OVERFLOWING) == [], width
        widths = tab.evaluate(PICTURE_WIDTHS)
        assert len(widths) >= n_pictures
        assert min(widths) > 200
    assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
