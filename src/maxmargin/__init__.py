"""Fast, exact support vector machines, with a certificate of optimality on every fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxmargin import plot as plot
    from maxmargin.analysis.bound import Bound as Bound
    from maxmargin.analysis.result import Analysis as Analysis
    from maxmargin.analysis.result import MultiClassAnalysis as MultiClassAnalysis
    from maxmargin.api.analyze import analyze as analyze
    from maxmargin.api.certify import certify as certify
    from maxmargin.api.l1_min_c import l1_min_c as l1_min_c
    from maxmargin.api.path import regularization_path as regularization_path
    from maxmargin.api.scikit_learn import from_sklearn as from_sklearn
    from maxmargin.api.scikit_learn import to_sklearn as to_sklearn
    from maxmargin.api.storage import load as load
    from maxmargin.api.storage import save as save
    from maxmargin.estimators.approximate import ApproximateSVC as ApproximateSVC
    from maxmargin.estimators.approximate import ApproximateSVR as ApproximateSVR
    from maxmargin.estimators.kernel_classifiers import SVC as SVC
    from maxmargin.estimators.kernel_classifiers import (
        MarginDistributionSVC as MarginDistributionSVC,
    )
    from maxmargin.estimators.kernel_classifiers import NuSVC as NuSVC
    from maxmargin.estimators.kernel_regressors import SVR as SVR
    from maxmargin.estimators.kernel_regressors import NuSVR as NuSVR
    from maxmargin.estimators.linear import LinearSVC as LinearSVC
    from maxmargin.estimators.linear import LinearSVR as LinearSVR
    from maxmargin.estimators.one_class import OneClassSVM as OneClassSVM
    from maxmargin.estimators.perceptron import Perceptron as Perceptron
    from maxmargin.estimators.search.classes import SVCCV as SVCCV
    from maxmargin.estimators.search.classes import SVRCV as SVRCV
    from maxmargin.estimators.search.classes import LinearSVCCV as LinearSVCCV
    from maxmargin.estimators.stochastic import SGDSVC as SGDSVC
    from maxmargin.formats.svmlight.read import read_svmlight as read_svmlight
    from maxmargin.formats.svmlight.write import write_svmlight as write_svmlight
    from maxmargin.selection.path import RegularizationPath as RegularizationPath
    from maxmargin.solvers.certificate import Certificate as Certificate
    from maxmargin.solvers.separability import NotSeparableError as NotSeparableError

__version__ = "0.1.0"

# Names load on first use, so that the command line does not wait for scikit-learn or Numba.
_HOMES = {
    "SVCCV": "estimators.search.classes",
    "SVRCV": "estimators.search.classes",
    "LinearSVCCV": "estimators.search.classes",
    "regularization_path": "api.path",
    "RegularizationPath": "selection.path",
    "analyze": "api.analyze",
    "Analysis": "analysis.result",
    "MultiClassAnalysis": "analysis.result",
    "Bound": "analysis.bound",
    "l1_min_c": "api.l1_min_c",
    "certify": "api.certify",
    "Perceptron": "estimators.perceptron",
    "SGDSVC": "estimators.stochastic",
    "NotSeparableError": "solvers.separability",
    "LinearSVR": "estimators.linear",
    "LinearSVC": "estimators.linear",
    "OneClassSVM": "estimators.one_class",
    "NuSVR": "estimators.kernel_regressors",
    "SVR": "estimators.kernel_regressors",
    "MarginDistributionSVC": "estimators.kernel_classifiers",
    "NuSVC": "estimators.kernel_classifiers",
    "ApproximateSVC": "estimators.approximate",
    "ApproximateSVR": "estimators.approximate",
    "SVC": "estimators.kernel_classifiers",
    "Certificate": "solvers.certificate",
    "from_sklearn": "api.scikit_learn",
    "to_sklearn": "api.scikit_learn",
    "load": "api.storage",
    "save": "api.storage",
    "read_svmlight": "formats.svmlight.read",
    "write_svmlight": "formats.svmlight.write",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # It needs an extra, so it stays out of __all__, where `import *` would ask for it.
    if name == "plot":
        return import_module("maxmargin.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'maxmargin' has no attribute {name!r}")
    value = getattr(import_module(f"maxmargin.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
