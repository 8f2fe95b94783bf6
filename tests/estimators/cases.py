"""The estimators and the data that the tests in this folder share."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor

import maxmargin as mm

KERNEL_MACHINES = [
    mm.SVC(),
    mm.NuSVC(nu=0.4),
    mm.MarginDistributionSVC(),
    mm.SVR(),
    mm.NuSVR(),
    mm.QuantileSVR(quantile=0.8),
    mm.OneClassSVM(),
]
LINEAR_MACHINES = [
    *(clone(machine).set_params(kernel="linear") for machine in KERNEL_MACHINES),
    mm.LinearSVC(),
    mm.LinearSVC(loss="hinge"),
    mm.LinearSVC(loss="logistic"),
    mm.LinearSVC(penalty="l1"),
    mm.LinearSVC(multi_class="crammer_singer"),
    mm.LinearSVR(),
    mm.LinearSVR(loss="squared_epsilon_insensitive"),
]
EXACT = KERNEL_MACHINES + LINEAR_MACHINES
INEXACT = [
    mm.SGDSVC(random_state=0),
    mm.Perceptron(max_iter=20),
    mm.Perceptron(kernel="rbf", max_iter=20),
]
EVERY = EXACT + INEXACT
CLASSIFIERS = [estimator for estimator in EVERY if is_classifier(estimator)]

#: A perceptron cannot end on classes that overlap, and stochastic descent may not.
may_stop_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def name_of(estimator):
    return "".join(repr(estimator).split())


def each(estimators):
    """Run the test on a fresh clone of each; conftest.py makes the clones."""
    return pytest.mark.parametrize("estimator", estimators, ids=name_of, indirect=True)


def tight(estimator, **parameters):
    return clone(estimator).set_params(tol=1e-9, **parameters)


def data_for(estimator, n=90, classes=3, seed=0):
    """Overlapping classes, or noisy targets, away from the origin and with some zero entries."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % classes
    X = 1 + random.normal(size=(n, 5)) + 2.5 * np.eye(5)[y]
    X[np.abs(X) < 0.3] = 0
    return X, X[:, 0] - X[:, 1] + random.normal(size=n) if is_regressor(estimator) else y


def scores(estimator, X):
    """The model's own scores: for several classes, not those that are mixed with votes."""
    if is_regressor(estimator):
        return estimator.predict(X)
    if hasattr(estimator, "decision_function_shape"):
        estimator.decision_function_shape = "ovo"
    return estimator.decision_function(X)
