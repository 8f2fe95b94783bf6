"""Models with random coefficients, of every shape that a file must hold."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.model.calibration import Calibration
from maxmargin.model.model import Model
from maxmargin.model.support import Support
from maxmargin.solvers.certificate import Certificate, combine

N_FEATURES = 4
CERTIFICATE = Certificate("optimal", 2.5, 2.499, 4e-4, 1e-4, 1e-3, 17, history=((0.1, np.inf),))


def pairwise(kernel="rbf", classes=(1, 2, 3), sparse=False):
    random = np.random.default_rng(0)
    k = len(classes)
    counts, n_pairs = np.arange(k) + 2, k * (k - 1) // 2
    vectors = random.normal(size=(counts.sum(), N_FEATURES)).round(3).clip(-0.5) + 0.5
    support = Support(
        indices=np.arange(len(vectors)) % N_FEATURES,
        vectors=None if kernel == "precomputed" else csr_matrix(vectors) if sparse else vectors,
        coefficients=random.normal(size=(k - 1, len(vectors))),
        counts=counts,
    )
    weights = np.array([c @ vectors[at] for at, c in support.by_problem()])
    return Model(
        task="classification",
        kernel=Kernel(kernel, gamma=0.3, degree=2, coef0=0.1),
        n_features=N_FEATURES,
        intercepts=0.1 * random.normal(size=n_pairs),
        certificate=combine([CERTIFICATE] * n_pairs),
        weights=weights if kernel == "linear" else None,
        support=support,
        classes=np.array(classes),
        scheme="one_vs_one",
        calibration=Calibration(1 + random.random(n_pairs), random.normal(size=n_pairs)),
        estimator="SVC",
        parameters={"kernel": kernel, "probability": True},
        n_rows=50,
    )


def one_vs_rest(classes=(1, 2, 3)):
    random, n_problems = np.random.default_rng(0), len(classes) if len(classes) > 2 else 1
    return Model(
        task="classification",
        kernel=Kernel("linear"),
        n_features=N_FEATURES,
        intercepts=random.normal(size=n_problems),
        certificate=CERTIFICATE,
        weights=random.normal(size=(n_problems, N_FEATURES)),
        classes=np.array(classes),
        calibration=Calibration(np.ones(n_problems), np.zeros(n_problems)),
        estimator="LinearSVC",
        parameters={"loss": "logistic"},
    )


def single(task, kernel="rbf"):
    model = pairwise(kernel, classes=(0, 1))
    return replace(
        model,
        task=task,
        support=replace(model.support, counts=None),
        classes=None,
        scheme="one_vs_rest",
        calibration=None,
        estimator="SVR" if task == "regression" else "OneClassSVM",
        parameters={"kernel": kernel},
    )


def rows(n=200):
    return np.random.default_rng(7).normal(size=(n, N_FEATURES)).round(4)


def predict(model, X):
    return model.decide(model.scores(X))
