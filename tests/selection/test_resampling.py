"""Our functions of cross-validation, against scikit-learn's own loops around the same models."""

import inspect
import tracemalloc
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm
from maxmargin.api.resampling import crossing, shared
from tests.data import named

TOL = 1e-9
RANDOM = np.random.default_rng(0)
# Rows of unequal length, so that a γ learned from the wrong rows shows.
X = RANDOM.normal(size=(60, 7)) * RANDOM.lognormal(sigma=0.5, size=(60, 1))
VALUES = X[:, 0] - X[:, 1] + RANDOM.normal(size=60)
BINARY = np.where(VALUES > 0.3, "yes", "no")
THREE = 10 * np.digitize(VALUES, np.quantile(VALUES, [0.25, 0.6]))
GROUPS = np.arange(60) % 6
SHARED = [
    mm.SVC(tol=TOL),
    mm.SVC(tol=TOL, kernel="linear", class_weight="balanced"),
    mm.SVC(tol=TOL, kernel="poly", gamma="auto", break_ties=True),
    mm.SVC(tol=TOL, kernel=rbf_kernel, decision_function_shape="ovr"),
    mm.SVC(tol=TOL, C=np.inf),
    mm.NuSVC(tol=TOL, nu=0.7),
    mm.MarginDistributionSVC(tol=TOL),
    mm.LinearSVC(tol=TOL),
    mm.LinearSVC("l1", tol=TOL),
    mm.LinearSVC(loss="logistic", tol=TOL),
    mm.SVR(tol=TOL),
    mm.NuSVR(tol=TOL, kernel="linear"),
    mm.LinearSVR(tol=TOL),
    make_pipeline(StandardScaler(), PCA(4), mm.SVC(tol=TOL)),
    make_pipeline(StandardScaler(), mm.SVR(tol=TOL)),
]
UNSHARED = [
    mm.SGDSVC(random_state=0, tol=0.5),
    mm.ApproximateSVC(n_landmarks=10),
    mm.SVC(kernel="sigmoid"),
    mm.LinearSVC(multi_class="crammer_singer"),
    mm.SVCCV(Cs=[1.0], gammas=[0.1], cv=2),
    mm.LinearSVCCV(Cs=[1.0], cv=2),
    mm.Perceptron(max_iter=20, random_state=0),
    mm.ApproximateSVR(n_landmarks=10),
    mm.SVRCV(Cs=[1.0], gammas=[0.1], cv=2),
    sklearn.svm.SVC(),
    make_pipeline(SelectKBest(k=2), mm.SVC()),
]


@pytest.fixture
def as_batches(monkeypatch):
    """A failure in the batches would be hidden by the loop that stands in for them."""
    monkeypatch.setattr(crossing, "_with_one_warning", lambda plain: pytest.fail("not shared"))


def agree(name, *arguments, **settings):
    expected = getattr(theirs, name)(*arguments, **deepcopy(settings))
    found = getattr(mm, name)(*arguments, **settings)
    if name == "permutation_test_score":
        expected, found = np.hstack(expected), np.hstack(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if found.dtype.kind == "f":
        assert_allclose(found, expected, atol=1e-4)
    else:
        assert_array_equal(found, expected)


def agree_everywhere(model, X, y):
    agree("cross_val_score", model, X, y)
    agree("cross_val_predict", model, X, y, cv=3)
    agree("permutation_test_score", model, X, y, cv=3, n_permutations=3)
    if is_classifier(model):
        agree("cross_val_predict", model, X, y, method="decision_function")


@pytest.mark.parametrize("name", ["cross_val_score", "cross_val_predict", "permutation_test_score"])
def test_the_signatures_are_scikit_learns(name):
    """Older releases still have `fit_params`, their deprecated name for `params`."""
    ours, expected = (inspect.signature(getattr(each, name)).parameters for each in (mm, theirs))
    assert [(p.name, p.kind, repr(p.default)) for p in ours.values()] == [
        (p.name, p.kind, repr(p.default)) for p in expected.values() if p.name != "fit_params"
    ]


@pytest.mark.parametrize("model", SHARED, ids=named)
def test_the_results_are_scikit_learns(model, as_batches):
    for y in (BINARY, THREE) if is_classifier(model) else (VALUES,):
        agree_everywhere(model, X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", UNSHARED, ids=named)
def test_what_cannot_be_shared_has_the_same_results(model):
    agree_everywhere(model, X, THREE if is_classifier(model) else VALUES)


def test_any_form_of_data(as_batches):
    agree_everywhere(mm.SVC(tol=TOL), scipy.sparse.coo_array(X * (X > 0)), list(THREE))
    agree_everywhere(mm.SVC(tol=TOL, kernel="precomputed"), rbf_kernel(X), THREE)
    agree("cross_val_predict", mm.OneClassSVM(tol=TOL), X, method="decision_function")
    frame, y = pd.DataFrame(X, index=np.arange(60)[::-1]).add_prefix("x"), pd.Series(BINARY)
    columns = make_column_transformer((StandardScaler(), ["x0", "x3"]))
    agree_everywhere(make_pipeline(columns, mm.SVC(tol=TOL)), frame, y)
    texts = [" ".join(f"w{j}{value > 0}" for j, value in enumerate(row)) for row in X]
    agree_everywhere(make_pipeline(TfidfVectorizer(), mm.LinearSVC(tol=TOL)), texts, BINARY)


def test_rows_too_many_for_one_matrix_and_small_batches(as_batches, monkeypatch):
    agree_everywhere(mm.SVC(tol=TOL, cache_size=0.01), X, THREE)
    monkeypatch.setattr(shared.SharedRows, "fits_at_once", 2)
    agree_everywhere(mm.SVC(tol=TOL), X, THREE)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("groups", [None, GROUPS], ids=["", "groups"])
@pytest.mark.parametrize(
    "model", [SHARED[0], make_pipeline(StandardScaler(), SHARED[0])], ids=named
)
@pytest.mark.parametrize(
    "cv",
    [
        4,
        theirs.StratifiedKFold(3, shuffle=True, random_state=1),
        theirs.StratifiedKFold(3, shuffle=True, random_state=np.random.RandomState(1)),
        theirs.KFold(3, shuffle=True, random_state=np.random.RandomState(1)),
        theirs.ShuffleSplit(2, random_state=0),
        theirs.StratifiedShuffleSplit(2, test_size=0.3, random_state=0),
        theirs.TimeSeriesSplit(2),
        [(np.arange(90) % 45, np.arange(40, 60))],
        [(GROUPS > 1, GROUPS <= 1)],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_the_folds_and_permutations_are_scikit_learns(cv, model, groups, as_batches):
    settings = {"cv": deepcopy(cv), "groups": groups, "n_permutations": 8, "random_state": 5}
    agree("permutation_test_score", model, X, THREE, **settings)


def test_groups_and_weights(as_batches):
    settings = {"cv": theirs.LeaveOneGroupOut(), "groups": GROUPS}
    weights = {"sample_weight": RANDOM.integers(0, 4, 60)}
    agree(
        "permutation_test_score", SHARED[1], X, THREE, n_permutations=3, params=weights, **settings
    )
    weights = {"svr__sample_weight": weights["sample_weight"]}
    agree("cross_val_predict", SHARED[-1], X, VALUES, params=weights, **settings)
    agree("cross_val_score", SHARED[0], X, BINARY, cv=theirs.LeaveOneOut())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cv", [4, theirs.KFold(25)], ids=["large folds", "tiny folds"])
@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        *[(BINARY, name) for name in ("accuracy", "balanced_accuracy", "roc_auc")],
        (BINARY, make_scorer(fbeta_score, beta=2, pos_label="no")),
        *[(THREE, name) for name in ("balanced_accuracy", "f1_macro")],
        *[(VALUES, f"neg_{name}_error") for name in ("mean_squared", "mean_absolute", "max")],
        *[(VALUES, name) for name in ("r2", "neg_root_mean_squared_error")],
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_the_scorers_are_scikit_learns(y, scoring, cv, as_batches):
    model = mm.SVR(tol=TOL) if y is VALUES else mm.SVC(tol=TOL)
    # Repeated rows make tied scores.
    rows = X[np.arange(60) // 2] if cv == 4 else X
    agree("cross_val_score", model, rows, y, scoring=scoring, cv=cv)


def test_scorers_and_methods_that_need_the_whole_model():
    model = mm.SVC(probability=True)
    agree("cross_val_score", model, X, BINARY, scoring=lambda fitted, X, y: len(fitted.support_))
    agree("cross_val_score", model, X, BINARY, scoring="neg_log_loss")
    agree("cross_val_predict", model, X, THREE, method="predict_proba")


class Recording(TransformerMixin, BaseEstimator):
    seen = None

    def __init__(self, reads_y=False):
        self.reads_y = reads_y

    def fit(self, X, y=None):
        Recording.seen.append(len(X))
        self.column_ = 0
        if self.reads_y and y is not None:
            with warnings.catch_warnings(action="ignore"):
                try:
                    self.column_ = np.abs((y == "yes") @ X).argmax()
                except Exception:
                    self.column_ = 1
        return self

    def transform(self, X):
        return X[:, [self.column_, 2]]


def test_steps_that_ignore_y_are_fitted_once_a_fold_and_others_every_time(monkeypatch):
    monkeypatch.setattr(Recording, "seen", [])
    settings = {"cv": theirs.KFold(3), "n_permutations": 6}
    mm.permutation_test_score(make_pipeline(Recording(), mm.SVC()), X, BINARY, **settings)
    assert Recording.seen == [40] * 3
    agree("permutation_test_score", make_pipeline(Recording(True), mm.SVC()), X, BINARY, **settings)


def table_of(X):
    return pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "round", "flat")})


@pytest.mark.parametrize("y", [BINARY, pd.Series(BINARY, name="answer")], ids=["array", "series"])
def test_a_pipeline_on_a_table_runs_as_a_batch(y, as_batches):
    agree_everywhere(make_pipeline(mm.TableEncoder(), mm.SVC(tol=TOL)), table_of(X), y)


@pytest.mark.filterwarnings("ignore::maxmargin.TableWarning")
def test_a_copy_of_y_in_the_table_is_still_left_out():
    table = table_of(X).assign(answer=BINARY)
    agree_everywhere(make_pipeline(mm.TableEncoder(), mm.SVC(tol=TOL)), table, table["answer"])


@pytest.mark.parametrize("scale", [30, 1e9])
@pytest.mark.parametrize("model", [*SHARED[:2], SHARED[-2], mm.SVC(kernel="sigmoid")], ids=named)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_nothing_of_a_test_fold_reaches_its_model(model, scale):
    settings = {"cv": theirs.KFold(3), "method": "decision_function"}
    other, labels = X.copy(), BINARY.copy()
    other[1:20], labels[:20] = scale * X[1:20] + 5, "yes"
    first = mm.cross_val_predict(model, X, BINARY, **settings)[0]
    assert mm.cross_val_predict(model, other, labels, **settings)[0] == pytest.approx(
        first, abs=1e-6
    )


def test_failures_are_scikit_learns():
    y = np.arange(60) < 10
    with pytest.warns(FitFailedWarning):
        scores = mm.cross_val_score(mm.SVC(), X, y, cv=theirs.KFold(3), error_score=-1)
    assert scores[0] == -1
    with pytest.raises(ValueError, match="only works for partitions"):
        mm.cross_val_predict(mm.SVC(), X, BINARY, cv=theirs.ShuffleSplit())
    with pytest.raises(ValueError, match="nu is infeasible"):
        mm.permutation_test_score(mm.NuSVC(nu=0.9), X, y)
    with pytest.raises(ValueError, match="n_permutations"):
        mm.permutation_test_score(mm.SVC(), X, y, n_permutations=0)
    # A fold that lacks one of three classes can still be fitted.
    agree("cross_val_score", mm.SVC(), X, np.where(np.arange(60) < 3, 5, THREE), cv=theirs.KFold(3))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mm.SVC(max_iter=2), "^45 of 45 problems stopped short"),
        (mm.SVC(max_time=0), "^45 of 45 problems stopped short"),
        (mm.SGDSVC(max_iter=1), "^15 of the fits stopped short"),
    ],
    ids=named,
)
def test_whatever_stops_short_is_counted_in_one_warning(model, message):
    with pytest.warns(ConvergenceWarning, match=message) as caught:
        mm.permutation_test_score(model, X, THREE, n_permutations=2)
    assert [each.filename for each in caught] == [__file__]


def test_memory_does_not_grow_with_the_permutations(as_batches):
    def peak(count):
        tracemalloc.start()
        mm.permutation_test_score(mm.SVC(), X, BINARY, n_permutations=count, n_jobs=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(2)
    assert peak(12_000) < peak(2000) + 10_000 * 5 * 8 * 3


def test_verbose_shows_a_bar(capsys, as_batches):
    mm.permutation_test_score(mm.SVC(), X, BINARY, n_permutations=9, verbose=1)
    assert "50/50" in capsys.readouterr().err


SUBSETS = [[0], [1, 0, 5], [2, 3], np.arange(7) > 2, [-1, 1], range(7)]


@pytest.mark.parametrize("model", [*SHARED[:4], *SHARED[5:-2], *SHARED[-1:]], ids=named)
def test_each_subset_has_its_own_cross_validated_score(model, as_batches):
    y = THREE if is_classifier(model) else VALUES
    expected = [theirs.cross_val_score(model, X[:, own], y, cv=3).mean() for own in SUBSETS]
    assert_allclose(mm.subset_scores(model, X, y, iter(SUBSETS), cv=3), expected, atol=1e-4)


@pytest.mark.parametrize("model", [make_pipeline(PCA(1), SHARED[0]), sklearn.svm.SVC()], ids=named)
@pytest.mark.parametrize("form", [pd.DataFrame, np.ndarray.tolist])
def test_subsets_take_any_model_and_data(model, form):
    settings = {"cv": theirs.GroupKFold(3), "groups": GROUPS, "scoring": "roc_auc"}
    expected = [
        theirs.cross_val_score(model, X[:, own], BINARY, **settings).mean() for own in SUBSETS
    ]
    assert_allclose(mm.subset_scores(model, form(X), BINARY, SUBSETS, **settings), expected)


def test_subsets_by_name_and_of_sparse_columns(as_batches):
    frame, model = pd.DataFrame(X, columns=list("abcdefg")), SHARED[0]
    expected = mm.subset_scores(model, X, BINARY, [[0, 2], [6]])
    assert_array_equal(mm.subset_scores(model, frame, BINARY, [["a", "c"], ["g"]]), expected)
    sparse = scipy.sparse.csr_array(X)
    assert_array_equal(mm.subset_scores(model, sparse, BINARY, [[0, 2], [6]]), expected)


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([[0], []], r"Subset 1 \(counted from 0\) has no columns"),
        ([[7]], "column 7, which X lacks"),
        ([["a"]], "column 'a', which X lacks"),
        ([[True, False]], "mask of 2 columns, but X has 7"),
        ([0, 1], "must be a list of columns"),
    ],
)
def test_a_bad_subset_is_named(subsets, message):
    with pytest.raises(ValueError, match=message):
        mm.subset_scores(mm.SVC(), X, BINARY, subsets)
