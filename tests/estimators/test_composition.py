"""Our estimators inside other people's code: subclasses, ensembles and selectors."""

import joblib
import numpy as np
import pytest
import sklearn.svm
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import roc_auc_score
from sklearn.semi_supervised import SelfTrainingClassifier

import maxmargin as mm
from tests.estimators.cases import data_for, may_stop_short

KINDS = [getattr(mm, name) for name in mm.__all__ if hasattr(getattr(mm, name), "predict")]


@may_stop_short
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_subclass_with_a_parameter_of_its_own(kind, tmp_path):
    class Noted(kind):
        def __init__(self, note="", max_iter=20):
            super().__init__(max_iter=max_iter)
            self.note = note

    X, y = data_for(kind(), n=30, classes=2)
    model = clone(Noted(note="mine"))
    plain = kind(max_iter=20)
    for estimator in (model, plain):
        np.random.seed(0)  # noqa: NPY002
        estimator.fit(X, y)
    mm.save(model, tmp_path / "model")
    assert model.predict(X).tolist() == plain.predict(X).tolist()
    assert mm.load(tmp_path / "model").predict(X).tolist() == plain.predict(X).tolist()


@pytest.mark.parametrize("sizes", [[30, 30, 3], [60, 3]])
def test_a_bag_that_misses_a_class_does_not_spoil_the_average(sizes):
    X, y = make_blobs(sizes, centers=20 * np.eye(3)[: len(sizes)], random_state=0)
    bags = BaggingClassifier(mm.LinearSVC(), 50, random_state=0).fit(X, y)
    assert any(len(set(y[rows])) < len(sizes) for rows in bags.estimators_samples_)
    scores = bags.decision_function(X).reshape(len(y), -1)[:, -1]
    assert roc_auc_score(y == y.max(), scores) == 1
    assert bags.score(X, y) == 1


def test_only_a_kernel_function_knows_what_a_row_is():
    def shared_tokens(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)

    model = mm.SVC(kernel=shared_tokens).fit(
        [[1, 2, 3], [1, 2, 4], [7, 8, 9], [6, 8, 9]], [*"aabb"]
    )
    assert model.predict([[1, 2]]).tolist() == ["a"]
    assert model.predict([[8], [1, 2, 3, 4, 5]]).tolist() == ["b", "a"]


def test_self_training_from_two_labels_a_class():
    for seed in range(10):
        X, y = make_blobs(200, centers=2.5 * np.eye(2), random_state=seed)
        known = np.concatenate([np.flatnonzero(y == c)[:2] for c in (0, 1)])
        labels = np.where(np.isin(np.arange(len(y)), known), y, -1)
        base = mm.SVC(probability=True, random_state=seed)
        assert SelfTrainingClassifier(base).fit(X, labels).score(X, y) > 0.7


@pytest.mark.parametrize("selector", [RFE, SelectFromModel])
@pytest.mark.parametrize(
    "search", [mm.SVCCV(Cs=2, kernel="linear"), mm.LinearSVCCV(Cs=[0.1, 1])], ids=str
)
def test_a_linear_search_selects_columns(search, selector):
    X = np.random.default_rng(0).normal(size=(80, 4))
    chosen = selector(search).fit(X, X[:, 1] + X[:, 3] > 0).get_support()
    assert chosen.tolist() == [False, True, False, True]


def test_a_stream_goes_on_from_a_memory_map(tmp_path):
    X, y = data_for(mm.SGDSVC())
    model = mm.SGDSVC(random_state=0, n_samples=90).partial_fit(X, y, classes=[0, 1, 2])
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert mapped.partial_fit(X, y).coef_.tolist() == model.partial_fit(X, y).coef_.tolist()


def test_a_failed_fit_leaves_the_stream():
    X, y = data_for(mm.SGDSVC())
    hurt, whole = (
        mm.SGDSVC(random_state=0, n_samples=90).partial_fit(X, y, classes=[0, 1, 2]) for _ in "ab"
    )
    with pytest.raises(ValueError, match="NaN"):
        hurt.fit(X * np.nan, y)
    assert hurt.partial_fit(X, y).coef_.tolist() == whole.partial_fit(X, y).coef_.tolist()


def test_an_intercept_may_be_set_in_any_shape_that_holds_it():
    model = mm.LinearSVC().fit([[0], [1]], [0, 1])
    model.intercept_ = np.array([[5.0]])
    assert model.decision_function([[0]]).tolist() == [5]


def test_an_approximate_regressor_converts_to_a_regressor():
    X, y = data_for(mm.SVR())
    model = mm.ApproximateSVR(n_landmarks=20, random_state=0).fit(X, y)
    theirs = mm.to_sklearn(model)
    assert type(theirs) is sklearn.svm.SVR
    assert theirs.predict(X) == pytest.approx(model.predict(X))
