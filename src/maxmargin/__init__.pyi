# The public names. `lazy_loader` reads them from here, as type checkers and editors do.
from . import plot as plot
from .analysis.bound import Bound as Bound
from .analysis.result import Analysis as Analysis
from .analysis.result import MultiClassAnalysis as MultiClassAnalysis
from .api.analyze import analyze as analyze
from .api.certify import certify as certify
from .api.l1_min_c import l1_min_c as l1_min_c
from .api.path import regularization_path as regularization_path
from .api.scikit_learn import from_sklearn as from_sklearn
from .api.scikit_learn import to_sklearn as to_sklearn
from .api.storage import load as load
from .api.storage import save as save
from .estimators.approximate import ApproximateSVC as ApproximateSVC
from .estimators.approximate import ApproximateSVR as ApproximateSVR
from .estimators.kernel_classifiers import SVC as SVC
from .estimators.kernel_classifiers import MarginDistributionSVC as MarginDistributionSVC
from .estimators.kernel_classifiers import NuSVC as NuSVC
from .estimators.kernel_regressors import SVR as SVR
from .estimators.kernel_regressors import NuSVR as NuSVR
from .estimators.linear import LinearSVC as LinearSVC
from .estimators.linear import LinearSVR as LinearSVR
from .estimators.one_class import OneClassSVM as OneClassSVM
from .estimators.perceptron import Perceptron as Perceptron
from .estimators.search.classes import SVCCV as SVCCV
from .estimators.search.classes import SVRCV as SVRCV
from .estimators.search.classes import LinearSVCCV as LinearSVCCV
from .estimators.stochastic import SGDSVC as SGDSVC
from .formats.svmlight.read import read_svmlight as read_svmlight
from .formats.svmlight.write import write_svmlight as write_svmlight
from .selection.path import RegularizationPath as RegularizationPath
from .solvers.certificate import Certificate as Certificate
from .solvers.separability import NotSeparableError as NotSeparableError

__version__: str
