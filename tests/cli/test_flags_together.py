"""Every pair of `train`'s flags works, or is refused before anything is solved.

MAXMARGIN_ALL_FLAGS=1 tries every value of every flag for each task, and real clusters of local
workers. That takes many minutes.
"""

import json
import os
from itertools import product
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pytest
import typer
from distributed import Client, LocalCluster

from maxmargin.cli.commands.train import train
from maxmargin.cli.main import app
from maxmargin.formats.models.files import read_model
from maxmargin.selection import grids
from maxmargin.solvers.control import Monitor
from maxmargin.training.batch.engine import Engine
from maxmargin.workflow.partitioned import memory_estimate

EVERYTHING = bool(os.environ.get("MAXMARGIN_ALL_FLAGS"))
COMMAND = typer.main.get_command(app)
FLAGS = {p.opts[-1]: p for p in COMMAND.commands["train"].params if p.param_type_name == "option"}

# Each flag's values, the quick run's first. Words after a value are what the flag needs in order
# to apply at all; the other flag of a pair overrules them. A switch has the value "on".
SAMPLES = {
    "--output": ["other.gz"],
    "--cv": ["2"],
    "--tune": ["on --cv 2", "on"],
    "--test": ["{data}"],
    "--json": ["on"],
    "--jobs": ["2"],
    "--seed": ["99999999999"],
    "--target": ["size", "kind"],
    "--task": ["one-class", "regression --target size", "classification"],
    "--scale": ["none", "minmax", "maxabs", "standard", "auto"],
    "--weight": ["weight"],
    "--drop": ["b"],
    "--numeric": ["grade"],
    "--categorical": ["grade"],
    "--text": ["remark"],
    "--date": ["day"],
    "--keep-case": ["on"],
    "--fold-case": ["on"],
    "--group": ["site"],
    "--time": ["day"],
    "--metric": [
        *("average-precision", "accuracy", "balanced-accuracy", "f1", "auc", "log-loss"),
        *("rmse --target size", "mae --target size", "r2 --target size"),
    ],
    "--positive": ["p"],
    "--threshold": ["auto --target side --cv 2", "0.3 --target side"],
    "--interval": ["0.8 --target size --cv 2"],
    "--zero-based": ["on {data} a.svm --target off"],
    "--kernel": ["linear", "poly", "sigmoid", "rbf", "laplacian", "chi2", "tanimoto"],
    "-C": ["2", "inf"],
    "--gamma": ["0.5", "auto"],
    "--degree": ["2 --kernel poly"],
    "--coef0": ["1 --kernel poly", "-1 --kernel poly"],
    "--nu": ["0.5"],
    "--epsilon": ["0.2 --target size"],
    "--quantile": ["0.8 --target size"],
    "--loss": [
        *("logistic", "squared-hinge", "hinge"),
        *("epsilon --target size", "squared-epsilon --target size"),
    ],
    "--offset": ["none", "penalized", "free"],
    "--probability": ["on"],
    "--class-weight": ["p=3", "balanced", "p=0"],
    "--penalty": ["l1", "l2", "elasticnet"],
    "--l1-ratio": ["0.3 --penalty elasticnet"],
    "--one-vs-rest": ["on"],
    "--tol": ["0.01"],
    "--max-time": ["1e-9", "60"],
    "--cache-size": ["1"],
    "--memory-limit": ["700MB"],
    "--scheduler": ["{scheduler}"],
    "--checkpoint": ["progress"],
    "--landmarks": ["5"],
    "--delimiter": [","],
    "--decimal": ["point", "comma"],
    "--encoding": ["latin-1"],
    "--header-line": ["1", "0"],
    "--sheet": ["Sheet1 {data} a.xlsx"],
    "--missing": ["2"],
    "--all-rows": ["on"],
    "--unnamed": ["first", "last"],
}
USUAL = {"{data}": "a.csv", "--target": "kind", "--output": "model"}
NO_SOLUTION = "no such function was found"
NOT_ON_LOCAL_WORKERS = {"--cv", "--tune", "--threshold", "--interval", "--scheduler"}
TASKS = [{}, {"--target": "size"}, {"--task": "one-class"}] if EVERYTHING else [{}]


def samples(flag):
    """For each value, the setting itself and those that it needs."""
    for sample in SAMPLES[flag][: None if EVERYTHING else 1]:
        value, *needs = sample.split()
        yield {flag: value}, dict(zip(needs[::2], needs[1::2], strict=True))


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A cluster within this process, so that its solvers are watched too."""
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("workers")),
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client.scheduler.address


@pytest.fixture
def works(maxmargin, monkeypatch, scheduler):
    """Runs `train` with some settings, checks how it ends, and says whether it made a model."""
    random, places = np.random.default_rng(0), np.arange(18) % 3
    a, b = np.array([[0, 0], [6, 0], [0, 6]])[places].T + random.normal(size=(2, 18)).round(2)
    table = pd.DataFrame({"a": a, "b": b, "grade": random.integers(1, 4, 18)})
    table = table.assign(weight=1 + np.arange(18) % 2, size=a / 2, kind=np.array([*"pqr"])[places])
    table = table.assign(side=np.where(places, "q", "p"), site=np.arange(18) // 3)
    table = table.assign(day=pd.date_range("2024-01-01", periods=18).astype(str))
    table = table.assign(remark=[f"it is a {kind}{kind} of some sort" for kind in table.kind])
    table.to_csv("a.csv", index=False)
    Path("parts").mkdir()
    for part in range(3):
        table[6 * part : 6 * part + 6].to_csv(f"parts/{part}.csv", index=False)
    table.to_excel("a.xlsx", index=False)
    Path("a.svm").write_text("".join(map("{} 0:{} 1:{}\n".format, places, a, b)))

    solves, start, solve = [], Monitor.__init__, Engine.solve
    monkeypatch.setattr(Monitor, "__init__", lambda *given: solves.append(1) or start(*given))
    monkeypatch.setattr(Engine, "solve", lambda *given: solves.append(1) or solve(*given))
    if not EVERYTHING:
        monkeypatch.setattr(grids, "STEP", 6)  # a ninth of the points to tune on
    # Building the command takes as long as a small fit.
    monkeypatch.setattr(typer.main, "get_command", lambda _: COMMAND)

    def run(settings):
        settings = USUAL | settings
        data = settings.pop("{data}")
        words = ["train", data]
        for flag, value in settings.items():
            words += {"on": [flag], "off": []}.get(value, [flag, value])
        words = [word.format(data=data, scheduler=scheduler) for word in words]
        solves.clear()
        for name in (settings["--output"], "progress"):
            Path(name).unlink(missing_ok=True)
        try:
            status, out, err = maxmargin.run(*words)
        except Exception as error:
            raise AssertionError(" ".join(words)) from error
        command = f"{' '.join(words)}\n{err}"
        assert all(line.startswith(("note: ", "warning: ", "error: ")) for line in err.splitlines())
        if status:
            assert (out, err.count("error: ")) == ("", 1), command
            # Whether hard constraints can be met depends on the rows, so only a fit can tell.
            assert not solves or (settings.get("-C") == "inf" and NO_SOLUTION in err), command
            assert not Path(settings["--output"]).exists(), command
            return False
        assert solves, command
        verdict = json.loads(out)["certificate"]["verdict"] if "--json" in words else out
        assert str(read_model(settings["--output"]).certificate) in verdict, command
        return True

    return run


def test_every_flag_and_every_choice_has_a_sample():
    assert SAMPLES.keys() == FLAGS.keys()
    hints = get_type_hints(train)
    for flag, parameter in FLAGS.items():
        kinds = hints[parameter.name], *get_args(hints[parameter.name])
        choices = {word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)}
        assert choices <= {sample.split()[0] for sample in SAMPLES[flag]}, flag


def test_each_flag_works_alone(works):
    for flag in FLAGS:
        own, needs = next(samples(flag))
        assert works(needs | own), flag


@pytest.mark.exhaustive
@pytest.mark.parametrize("flag", list(FLAGS)[:-1])
def test_a_pair_works_or_is_refused_before_fitting(works, flag):
    for other in list(FLAGS)[list(FLAGS).index(flag) + 1 :]:
        for task, (one, needs), (two, more_needs) in product(TASKS, samples(flag), samples(other)):
            works(task | needs | more_needs | one | two)


@pytest.mark.skipif(not EVERYTHING, reason="each pair starts workers; set MAXMARGIN_ALL_FLAGS=1")
@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_works_on_local_workers_or_is_refused_before_fitting(works, monkeypatch, flag):
    size = sum(path.stat().st_size for path in Path("parts").iterdir())
    monkeypatch.setattr(memory_estimate, "BYTES_PER_CHARACTER", 710_000_000 // size)
    own, needs = next(samples(flag))
    is_trained = works({"{data}": "parts", "--memory-limit": "700MB"} | needs | own)
    assert is_trained != (flag in NOT_ON_LOCAL_WORKERS)
