"""What a release promises: its public surface, and a model file of each kind.

    python -m tests.release.record

records both under `released/VERSION`. Run it once for each release, and never change the result.
"""

import inspect
import json
import math
import tomllib
from pathlib import Path

import numpy as np
import scipy.sparse
import typer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import maxmargin as mm
from maxmargin import plot
from maxmargin.cli.main import app, main
from tests.data import ROOT

RELEASED = Path(__file__).parent / "released"
PENGUINS = ROOT / "examples" / "penguins.csv"


def parameters_of(function):
    """Each parameter's name and default, with its position if it can be given by position."""
    entries = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = position if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        entries.append(f"({place}: {parameter.name}{default})")
    return entries


def surface():
    """One line for each thing that a program may rely on."""
    public = {name: getattr(mm, name) for name in mm.__all__}
    public |= {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
    lines = set(public)
    for name, value in public.items():
        if inspect.isfunction(value) or hasattr(value, "get_params"):
            lines |= {name + entry for entry in parameters_of(value)}
        if inspect.isclass(value):
            # What scikit-learn's base classes and Python's add is theirs to promise.
            ours = [base for base in value.__mro__ if base.__module__.startswith("maxmargin")]
            members = {m for base in ours for m in (*vars(base), *inspect.get_annotations(base))}
            lines |= {f"{name}.{member}" for member in members if not member.startswith("_")}
    for name, command in typer.main.get_command(app).commands.items():
        lines |= {f"maxmargin {name} {flag}" for each in command.params for flag in each.opts}
    lines |= set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])
    return sorted(lines)


def rows():
    """Made without a random generator, whose stream could change."""
    X = np.sin(np.arange(90.0) ** 2).reshape(30, 3).round(2)
    return X, np.digitize(X[:, 0], [-0.4, 0.4])


#: What some models take in place of those rows.
ROWS_FOR = {
    "precomputed": lambda X: X @ rows()[0].T,
    "chi2": np.abs,
    "tanimoto": lambda X: X > 0,
    "pipeline-adjustments": lambda X: np.where(X > 0.9, np.nan, 2 * X),
}


def outputs(model, name):
    import pandas

    X = pandas.read_csv(PENGUINS)[::40] if name.startswith("table") else rows()[0][:6]
    X = ROWS_FOR[name](X) if name in ROWS_FOR else X
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(model, m)]
    return {method: getattr(model, method)(X).tolist() for method in methods}


def fitted_models():
    X, y = rows()
    penguins = mm.read_table(PENGUINS)
    adjustments = SimpleImputer(), MinMaxScaler(clip=True), Normalizer(), StandardScaler()
    return {
        "svc": mm.SVC(probability=True, random_state=0).fit(X, np.array(["a", "b", "c"])[y]),
        "sparse": mm.SVC(kernel="poly", coef0=1).fit(scipy.sparse.csr_array(X), y),
        "precomputed": mm.SVC(kernel="precomputed").fit(X @ X.T, y),
        "hard-margin": mm.SVC(kernel="linear", C=math.inf).fit(X, y > 0),
        "nu-svc": mm.NuSVC(nu=0.2).fit(X, y),
        "margin-distribution": mm.MarginDistributionSVC().fit(X, y),
        "svr": mm.SVR().fit(X, y),
        "nu-svr": mm.NuSVR(kernel="sigmoid").fit(X, y),
        "one-class": mm.OneClassSVM().fit(X),
        "logistic-l1": mm.LinearSVC("l1", "logistic").fit(X, y),
        "crammer-singer": mm.LinearSVC(multi_class="crammer_singer").fit(X, y),
        "linear-svr": mm.LinearSVR().fit(X, y),
        "sgd": mm.SGDSVC(random_state=0).fit(X, y > 0),
        "perceptron": mm.Perceptron(kernel="rbf").fit(X, y),
        "search": mm.SVCCV(Cs=[0.01, 10, 1000], gammas=[0.5], cv=3).fit(X, y),
        "grid-search": GridSearchCV(mm.LinearSVC(), {"C": [0.1, 10]}, cv=3).fit(X, y),
        "approximate": mm.ApproximateSVC(n_landmarks=8, random_state=0).fit(X, y),
        "approximate-svr": mm.ApproximateSVR(n_landmarks=8, random_state=0).fit(X, y),
        "laplacian": mm.SVC(kernel="laplacian").fit(X, y),
        "chi2": mm.SVC(kernel="chi2").fit(np.abs(X), y),
        "tanimoto": mm.SVC(kernel="tanimoto").fit(X > 0, y),
        "quantile": mm.QuantileSVR(quantile=0.9).fit(X, y),
        "several-labels": mm.SVC(probability=True).fit(X, X > 0),
        "several-linear-labels": mm.LinearSVC().fit(X, X > 0),
        "several-targets": mm.SVR().fit(X, X[:, :2] ** 2),
        "pipeline-scaler": make_pipeline(StandardScaler(), mm.SVC()).fit(X, y),
        "pipeline-adjustments": make_pipeline(*adjustments, mm.SVC()).fit(X, y),
        "table-pipeline": make_pipeline(mm.TableEncoder(), MinMaxScaler(), mm.LinearSVC()).fit(
            penguins.drop("species"), penguins["species"]
        ),
    }


def record():
    folder = RELEASED / mm.__version__
    folder.mkdir(parents=True)
    (folder / "surface.txt").write_text("\n".join(surface()) + "\n")
    for name, model in fitted_models().items():
        mm.save(model, folder / f"{name}.model")
    main(["train", str(PENGUINS), "--target", "species", "-o", str(folder / "table.model")])
    expected = {path.stem: outputs(mm.load(path), path.stem) for path in folder.glob("*.model")}
    (folder / "outputs.json").write_text(json.dumps(expected, sort_keys=True) + "\n")


if __name__ == "__main__":
    record()
