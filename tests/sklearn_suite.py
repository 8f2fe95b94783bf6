"""Runs scikit-learn's own tests of `sklearn.svm`, as installed, with our classes in their place.

    python tests/sklearn_suite.py [PYTEST_OPTIONS]

It fails if a test fails that is not listed below, if a listed one fails in another way than its
entry says, or if a listed one passes.
"""

import os
import re
import sys

import pytest
from sklearn import svm
from sklearn.svm import _bounds

import maxmargin

#: For each reason, its tests and what their errors must say. "Differs" names a row of
#: docs/scikit-learn.md. Tests are regular expressions for the start of file::name[parameters].
EXPECTED_FAILURES = {
    "A private name": {
        "test_svm::test_svc_raises_error_internal_representation": "_n_support",
        "test_svm::test_tweak_params": "Arrays are not equal",
    },
    "A message's wording": {
        "test_svm::test_negative_weights_svc_leave_just_one_label": "at most one class",
        "test_svm::test_svc_nonfinite_params": "a scale too large",
        "test_sparse::test_timeout": "Stopped short at max_iter",
    },
    "Differs: the linear offset": {
        r"test_bounds::test_l1_min_c\[fit-intercept": "AssertionError",
        "test_.*_liblinear_intercept_handling": "not almost equal to 5",
    },
    "Differs: `max_iter`": {
        "test_svm::test_(libsvm|linear_svm)_convergence_warnings": "DID NOT WARN"
    },
    "Differs: `probability`": {
        "test_svm::test_probability_raises_futurewarning": "DID NOT WARN",
        "test_svm::test_svc_nusvc_probA_probB_deprecated": "DID NOT WARN",
    },
    "Differs: inputs that scikit-learn refuses": {
        "test_svm::test_(bad_input|sparse_precomputed)": "DID NOT RAISE",
        r"test_svm::test_linearsvc_parameters\[.*(l1-h|True-l1|False-l2-h)": "DID NOT RAISE",
    },
    "Differs: a kernel function": {
        "test_svm::test_svr_errors": "one value for each pair",
        r"test_svm::test_custom_kernel_not_array_input\[SVC": "AssertionError",
    },
    "Differs: `NuSVC` without a margin": {
        r"test_svm::test_n_iter_libsvm\[\d+-4-NuSVC": "overlap too much",
    },
    "Differs: a pair's score of exactly 0": {"test_svm::test_svc_ovr_tie_breaking": "assert not"},
    "Differs: the last digits": {
        "test_svm::test_libsvm_parameters": "difference.*e-1[5-7]",
        r"test_svm::test_custom_kernel_not_array_input\[SVR": r"0\.729\d* == 0\.729",
        "test_svm::test_(precomputed|svc_clone_with_callable_kernel)": "not almost equal to 6",
        r"test_svm::test_svm_regressor_sided_sample_weight\[estimator1": r"1\.500",
        r"test_sparse::test_(svc|svc_iris|sparse_oneclasssvm)\[.*(rbf|linear)": "rtol=1e-07",
    },
}
ENTRIES = [
    (reason, *entry) for reason, tests in EXPECTED_FAILURES.items() for entry in tests.items()
]
# Whether these pass depends on the processor's rounding.
MAY_PASS = "Differs: the last digits"


class InPlaceOfTheirs:
    def pytest_sessionstart(self):
        for name in svm.__all__:
            setattr(svm, name, getattr(maxmargin, name))
        _bounds.l1_min_c = maxmargin.l1_min_c

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        name = f"{item.path.stem}::{item.name}"
        for reason, tests, error in ENTRIES:
            if report.when != "call" or not re.match(tests, name):
                continue
            if report.failed and re.search(error, call.excinfo.exconly(), re.DOTALL):
                report.outcome, report.wasxfail = "skipped", reason
            elif report.passed and reason != MAY_PASS:
                report.outcome, report.longrepr = "failed", f"{name} passes; take it off the list."
        return report


if __name__ == "__main__":
    options = ["--pyargs", "sklearn.svm.tests", "-c", os.devnull, "-p", "no:cacheprovider", "-q"]
    sys.exit(pytest.main([*options, "--disable-warnings", *sys.argv[1:]], [InPlaceOfTheirs()]))
