"""Data for the tests: small made-up sets, and real ones where they are present."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("MAXMARGIN_DATA", ROOT.parent / "shared" / "data"))


def data_path(relative):
    """The path of a real data file. Skips the test where it is absent."""
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"{relative} is not in the data folder; set MAXMARGIN_DATA")
    return path


@cache
def real(name, part="train", n_features=None):
    from maxmargin import read_svmlight

    return read_svmlight(data_path(f"svm/{name}.{part}.svm.xz"), n_features=n_features)


def noisy(n, d, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, X[:, 0] + random.normal(size=n) > 0


def column(*values):
    return np.array(values, dtype=float)[:, None]


def table(n=600):
    """Sorted by class, with an identifier, a rare category and a column that varies once."""
    X, y = noisy(n, 2)
    frame = pl.DataFrame({"id": range(n), "a": X[:, 0], "b": 1e3 + 50 * X[:, 1]})
    frame = frame.with_columns(
        kind=pl.Series(np.where(np.arange(n) == 77, "rare", np.where(X[:, 1] > 0, "p", "q"))),
        once=pl.Series(np.arange(n) == 78).cast(float),
        y=pl.Series(np.where(y, "yes", "no")),
    )
    return frame.sort("y")


def named(value):
    """A test's id that is the same in every process."""
    return re.sub(r" at 0x\w+|\s", "", repr(value))
