"""`predict` reads its file a batch at a time.

No Dask client may live beside these tests: `tracemalloc` would count what its threads allocate.
"""

import tracemalloc
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import maxmargin as mm
from maxmargin.data import model_data
from tests.data import noisy, table


@pytest.mark.parametrize("suffix", ["csv", "parquet", "svm"])
def test_predict_in_batches_is_the_same_and_its_memory_constant(maxmargin, monkeypatch, suffix):
    def write(n):
        frame = table(n).with_columns(id=pl.format('row {},\n"quoted"', "id"))
        if suffix == "svm":
            mm.write_svmlight(*noisy(n, 3), "data.svm")
        elif suffix == "csv":
            Path("data.csv").write_text("A title\n" + frame.write_csv() + "Total,1,2,,,\n")
        else:
            frame.write_parquet("data.parquet")

    def peak():
        tracemalloc.start()
        maxmargin("predict", "model", f"data.{suffix}", "--scores", "-o", "out.csv")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    rows = {"csv": 3000, "parquet": 4000, "svm": 20_000}[suffix]  # several batches each
    write(rows)
    target = () if suffix == "svm" else ("--target", "y")
    maxmargin("train", f"data.{suffix}", *target, "--kernel", "linear", "-o", "model")
    whole = pl.read_csv(maxmargin("predict", "model", f"data.{suffix}", "--scores").out.encode())
    monkeypatch.setattr(model_data, "BATCH_BYTES", 50_000)
    small = peak()
    assert len(whole) == rows
    assert_allclose(pl.read_csv("out.csv")["score"], whole["score"], atol=1e-12)
    write(3 * rows)
    assert peak() < 1.3 * small


@pytest.mark.parametrize("row", ["1,oops,2,p,0,no", "1,2,3,4,5,6,7,8"])
def test_a_late_mistake_names_its_line_and_writes_nothing(maxmargin, monkeypatch, row):
    monkeypatch.setattr(model_data, "BATCH_BYTES", 20_000)
    lines = table(3000).write_csv().splitlines()
    Path("data.csv").write_text("\n".join(lines))
    maxmargin("train", "data.csv", "--target", "y", "--kernel", "linear", "-o", "model")
    lines[2500] = row
    Path("data.csv").write_text("\r\n".join(lines))
    assert "data.csv, line 2501" in maxmargin.error("predict", "model", "data.csv", "-o", "out")
    assert not Path("out").exists()
