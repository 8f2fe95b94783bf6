"""LIBLINEAR with `-B 1` and its own default tolerance. Converting the data is not timed.

The multi-core edition has the same import name, so it is installed into a folder of its own:

    pip install --no-deps --target FOLDER liblinear-multicore
    export LIBLINEAR_MULTICORE=FOLDER
"""

import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import joblib
import numpy as np
import scipy.sparse

from benchmarks.peers.scikit_learn import linear_model

SOLVERS = {"hinge": 3, "squared_hinge": 1}


@cache
def multicore():
    """The multi-core edition's `liblinearutil`, or None if no folder is named."""
    if not (folder := os.environ.get("LIBLINEAR_MULTICORE")):
        return None
    package = sys.modules["liblinear_multicore"] = ModuleType("liblinear_multicore")
    package.__path__ = [str(Path(folder) / "liblinear")]
    return import_module("liblinear_multicore.liblinearutil")


def training(X, y, options, on_all_cores):
    """The call that trains LIBLINEAR's own model."""
    library = multicore() if on_all_cores else import_module("liblinear.liblinearutil")
    threads = f" -m {joblib.cpu_count()}" if on_all_cores else ""
    problem = library.problem(y, scipy.sparse.csr_matrix(X), bias=1)
    parameter = library.parameter(f"{options} -B 1 -q{threads}")
    return lambda: library.train(problem, parameter)


def prepare(estimator, parameters, X, y, on_all_cores=False):
    if on_all_cores and multicore() is None:
        return None
    classes, options = np.unique(y), f"-s {SOLVERS[parameters['loss']]} -c {parameters['C']}"
    train = training(X, 1.0 * (y == classes[1]), options, on_all_cores)

    def fit():
        model = train()
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * (2 * model.label[0] - 1)
        return linear_model(parameters, classes, weights[:-1], weights[-1])

    return fit
