"""A model file for each thing that version 2 of the format added.

    python -m tests.release.format_2

recorded them under `formats/2`, with their outputs. Never change the result.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas

import maxmargin as mm
from maxmargin.cli.main import main

FOLDER = Path(__file__).parent / "formats" / "2"
FLAGS = {
    "text": "--target side --text remark --fold-case",
    "date": "--target size --date day --fold-case",
    "kept-case": "--target side --keep-case",
    "threshold": "--target side --positive high --threshold 0.3 --fold-case",
    "chosen-threshold": "--target side --threshold auto --metric f1 --loss squared-hinge -C 0.02",
    "interval": "--target size --interval 0.8 --fold-case",
    "anomalies": "--target side --task one-class --positive high --nu 0.2 --fold-case",
}


def table():
    """Made without a random generator, whose stream could change."""
    at = np.arange(30)
    a, b = np.sin(np.arange(60.0) ** 2).reshape(2, 30).round(2)
    words = np.where(a > 0, "good", "dull")
    columns = {
        "a": a,
        "grade": np.array([*"AaB"])[at % 3],
        "day": pandas.date_range("2022-01-01", periods=30, freq="31D").astype(str),
        "remark": [f"a {word} thing, the one called n{n}" for n, word in enumerate(words)],
        "size": (a + b / 2 + at / 30).round(2),
        "side": np.where(a + b > 0.5, "high", "low"),
    }
    return pandas.DataFrame(columns)


def outputs(model):
    methods = "predict", "decision_function", "predict_proba", "predict_interval"
    return {m: getattr(model, m)(table()[::3]).tolist() for m in methods if hasattr(model, m)}


def record():
    FOLDER.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.csv")
        table().to_csv(path, index=False, sep=";", decimal=",")
        for name, flags in FLAGS.items():
            output = str(FOLDER / f"{name}.model")
            assert main(["train", str(path), *flags.split(), "-o", output]) == 0
    expected = {name: outputs(mm.load(FOLDER / f"{name}.model")) for name in FLAGS}
    (FOLDER / "outputs.json").write_text(json.dumps(expected, sort_keys=True) + "\n")


if __name__ == "__main__":
    record()
