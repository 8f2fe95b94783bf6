import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.svm
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm
from maxmargin.estimators.approximate import ApproximateSVC
from maxmargin.model import batches
from tests.data import column, noisy, real

IRIS, SPECIES = load_iris(return_X_y=True)


def hard(X, y, **settings):
    return mm.SVC(kernel="linear", C=math.inf, tol=1e-8, **settings).fit(X, y)


def test_reference_values_on_iris():
    X, y = IRIS[:100], SPECIES[:100]
    analysis = mm.analyze(hard(X, y), X, y)
    assert analysis.margin == pytest.approx(0.817556, abs=1e-6)
    assert analysis.width == pytest.approx(2 * 0.817556, abs=2e-6)
    assert analysis.radius == pytest.approx(2.42539, abs=1e-5)
    assert analysis.vc_bound == 5
    assert list(analysis.role_counts.values()) == [97, 3, 0, 0]
    assert analysis.bounds["leave_one_out"].value == 0.03
    assert len(analysis.suspects) == 0


def test_reference_margin_on_sparse_mushrooms():
    X, y = real("mushrooms")
    assert mm.analyze(hard(X, y), X, y).margin == pytest.approx(0.256958, abs=1e-6)


def test_a_hyperplane_by_hand():
    X, y = column(-3, -0.5, 0.25, 0.5, 0.25, 0), list("aabbab")
    analysis = mm.analyze(([2.0], 0), X, y)
    assert analysis.distances.tolist() == [3, 0.5, 0.25, 0.5, -0.25, 0]
    assert analysis.slack.tolist() == [0, 0, 0.5, 0, 1.5, 1]
    assert analysis.roles.tolist() == [
        *("outside", "on_margin", "inside_margin", "on_margin"),
        *["misclassified"] * 2,
    ]
    assert (analysis.margin, analysis.width, analysis.title) == (-0.25, 1, "b against a")
    assert analysis.distribution["50%"] == 0.375
    assert analysis.suspects.tolist() == [4, 5]
    assert (analysis.vc_bound, analysis.mistake_bound) == (2, math.inf)


def test_no_separator_beats_the_hard_margin_and_its_scale_does_not_matter():
    X, y = IRIS[:100], SPECIES[:100]
    best = mm.analyze(hard(X, y), X, y)
    for rival in (mm.Perceptron(), LogisticRegression(), sklearn.svm.LinearSVC()):
        analysis = mm.analyze(rival.fit(X, y), X, y)
        scaled = mm.analyze((1e200 * rival.coef_[0], 1e200 * rival.intercept_[0]), X, y)
        assert 0 < analysis.margin < best.margin
        assert scaled.distances == pytest.approx(analysis.distances)


def test_the_vc_dimension_keeps_its_ceiling():
    """A triangle is shattered with R²/γ² = 16/9, and two points with exactly 1."""
    triangle, y = np.eye(3, 10), [0, 0, 1]
    assert mm.analyze(hard(triangle, y), triangle, y).vc_bound == 3
    assert mm.analyze(hard(triangle[1:], y[1:]), triangle[1:], y[1:]).vc_bound == 2


@pytest.mark.parametrize("on_training_rows", [True, False])
def test_kernel_distances_match_the_gram_matrix(on_training_rows):
    X, y = noisy(120, 3)
    model = mm.SVC(gamma=0.4, C=3).fit(X, y)
    beta = model.dual_coef_[0]
    norm = math.sqrt(beta @ rbf_kernel(model.support_vectors_, gamma=0.4) @ beta)
    X, y = (X, y) if on_training_rows else noisy(120, 3, seed=1)
    analysis = mm.analyze(model, X, y)
    assert analysis.distances == pytest.approx((2 * y - 1) * model.decision_function(X) / norm)
    assert ("held_out" in analysis.bounds) != on_training_rows
    assert ("leave_one_out" in analysis.bounds) == on_training_rows
    assert "vc" not in analysis.bounds


def test_every_way_to_give_the_same_model_gives_the_same_analysis(tmp_path):
    X, y = noisy(90, 3)
    X = StandardScaler().fit_transform(X)
    settings = {"gamma": 0.4, "tol": 1e-8}
    model, gram = mm.SVC(**settings).fit(X, y), rbf_kernel(X, gamma=0.4)
    mm.save(model, tmp_path / "model")
    frame = pd.DataFrame(X, columns=list("abc"))
    expected = mm.analyze(model, X, y)
    for other, rows in [
        (mm.load(tmp_path / "model"), scipy.sparse.csr_array(X)),
        (model, X.astype(np.float32)),
        (clone(model).fit(frame, y), frame),
        (mm.SVC(kernel="precomputed", tol=1e-8).fit(gram, y), gram),
        (mm.SVC(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.4), tol=1e-8).fit(X, y), X),
        (sklearn.svm.SVC(**settings).fit(X, y), X),
        (make_pipeline(StandardScaler(), clone(model)).fit(5 * X + 3, y), 5 * X + 3),
        (GridSearchCV(model, {"C": [1]}, cv=2).fit(X, y), X),
    ]:
        analysis = mm.analyze(other, rows, y)
        assert analysis.distances == pytest.approx(expected.distances, abs=1e-5)
        assert analysis.radius == pytest.approx(expected.radius)
        assert analysis.alphas == pytest.approx(expected.alphas, abs=1e-4)


@pytest.mark.parametrize(
    "model",
    [mm.SVC(), mm.SVC(C=30, kernel="poly"), mm.NuSVC(nu=0.7), mm.LinearSVC(loss="hinge")],
    ids=repr,
)
def test_support_vectors_are_never_outside_and_other_rows_never_inside(model):
    X, y = noisy(400, 4)
    roles = mm.analyze(model.fit(X, y), X, y).roles
    assert "outside" not in roles[model.support_]
    assert set(np.delete(roles, model.support_)) <= {"outside", "on_margin"}


@pytest.mark.parametrize(
    "model",
    [mm.SVC(gamma=0.5), mm.SVC(kernel="linear", class_weight={True: 3}), mm.LinearSVC()],
    ids=repr,
)
def test_the_support_vectors_alone_give_the_same_classifier(model):
    X, y = noisy(300, 3)
    kept = mm.analyze(model.set_params(tol=1e-9).fit(X, y), X, y).roles != "outside"
    assert kept.mean() < 0.95
    again = clone(model).fit(X[kept], y[kept])
    assert again.decision_function(X) == pytest.approx(model.decision_function(X), abs=1e-4)


def test_each_pair_is_analysed_as_if_trained_alone(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SCORES", 100)
    X, codes = make_blobs(160, centers=4, cluster_std=2.5, random_state=0)
    y = np.array(list("dacb"))[codes]
    model = mm.SVC(gamma=0.2, tol=1e-8).fit(X, y)
    analysis = mm.analyze(model, X, y)
    assert len(analysis) == 6
    assert analysis.error == pytest.approx(1 - model.score(X, y))
    assert analysis.bounds["leave_one_out"].value == len(model.support_) / len(y)
    for problem in analysis:
        rows = np.flatnonzero((y == problem.positive) | (y == problem.negative))
        alone = mm.analyze(clone(model).fit(X[rows], y[rows]), X[rows], y[rows])
        assert analysis[problem.negative, problem.positive] is problem
        assert problem.rows.tolist() == rows.tolist()
        assert problem.distances == pytest.approx(alone.distances, abs=1e-5)
        assert problem.radius == pytest.approx(alone.radius)
    with pytest.raises(AttributeError, match=r"analysis\['a', 'b'\]"):
        _ = analysis.margin
    assert str(pickle.loads(pickle.dumps(analysis))) == str(analysis)


@pytest.mark.parametrize(
    "model",
    [mm.LinearSVC(), mm.LinearSVC(multi_class="crammer_singer"), LogisticRegression(max_iter=999)],
    ids=repr,
)
def test_one_against_the_rest(model):
    analysis = mm.analyze(model.fit(IRIS, SPECIES), IRIS, SPECIES)
    for label, scores in enumerate(model.decision_function(IRIS).T):
        expected = np.where(label == SPECIES, 1, -1) * scores / np.linalg.norm(model.coef_[label])
        assert analysis[label].distances == pytest.approx(expected)


def test_held_out_rows_may_lack_classes():
    model = mm.SVC().fit(IRIS[::2], SPECIES[::2])
    analysis = mm.analyze(model, IRIS[1:50:2], SPECIES[1:50:2])
    assert [problem.title for problem in analysis] == ["1 against 0", "2 against 0"]
    assert analysis.bounds["held_out"].value == pytest.approx(1 - 0.05 ** (1 / 25))


def flipped_moons(seed):
    X, y = make_moons(400, noise=0.1, random_state=seed)
    flipped = [7, 150, 333]
    y[flipped] = 1 - y[flipped]
    return X, y, flipped


@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 5}])
def test_flipped_labels_lead_the_suspects(class_weight):
    X, y, flipped = flipped_moons(0)
    analysis = mm.analyze(mm.SVC(gamma=2, class_weight=class_weight).fit(X, y), X, y)
    assert sorted(analysis.suspects[:3]) == flipped
    assert "inside_margin" not in analysis.roles[analysis.suspects]


def test_most_flipped_labels_are_found_even_where_the_model_fits_them():
    """Not all: at a moon's edge, a flipped row costs no more than its neighbours."""
    found = []
    for X, y, flipped in map(flipped_moons, range(10)):
        analysis = mm.analyze(mm.SVC(C=math.inf, gamma=20).fit(X, y), X, y)
        assert analysis.error == 0
        found += np.isin(flipped, analysis.suspects[:10]).tolist()
    assert np.mean(found) >= 0.8


def test_suspects_of_several_classes_are_rows_of_x():
    X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    y[[20, 140]] = (y[[20, 140]] + 1) % 3
    assert sorted(mm.analyze(mm.SVC().fit(X, y), X, y).suspects) == [20, 140]


def test_no_boundary():
    analysis = mm.analyze(([0.0], 1), column(0, 1), [0, 1])
    assert math.isnan(analysis.margin)
    assert "no boundary" in str(analysis)


def test_a_model_and_data_that_do_not_belong_together():
    X, y = noisy(60, 3)
    model = mm.SVC().fit(X, y)
    gram = X @ X.T
    for message, arguments in {
        "2 features": (model, X[:, :2], y),
        "3 features, but w has 2": (([1, 2], 0), X, y),
        "60 rows, but y has 59": (model, X, y[1:]),
        r"not trained on \('no', 'yes'\)": (model, X, np.where(y, "yes", "no")),
        "another label than in training": (model, X, y[::-1]),
        "NaN at row 0": (model, X * np.nan, y),
        "y has 3": (([1, 2, 3], 0), X, np.arange(60) % 3),
        "must be finite": (([1, 2, math.nan], 0), X, y),
        r"pair \(w, b\)": ([1, 2], X, y),
        "not fitted": (mm.SVC(), X, y),
        "a regression model": (mm.SVR().fit(X, X[:, 0]), X, X[:, 0]),
        "no feature space": (mm.SVC(kernel="sigmoid").fit(X, y), X, y),
        "only the training rows": (mm.SVC(kernel="precomputed").fit(gram, y), gram[:9], y[:9]),
    }.items():
        with pytest.raises(ValueError, match=message):
            mm.analyze(*arguments)
    with pytest.raises(ValueError, match="delta"):
        mm.analyze(model, X, y, delta=5)
    assert "no better" in str(mm.analyze(model, 100 * X + 500, y))


@pytest.mark.parametrize("model", [mm.SVC(), mm.LinearSVC(), mm.LinearSVC(penalty="l1")], ids=repr)
def test_reordered_or_relabelled_training_rows_get_neither_special_bound(model):
    X, y = noisy(200, 3)
    model.fit(X, y)
    corrected = y.copy()
    corrected[mm.analyze(model, X, y).suspects[0]] ^= True
    for rows, labels in ((X[::-1], y[::-1]), (X, corrected)):
        assert not {"held_out", "leave_one_out"} & mm.analyze(model, rows, labels).bounds.keys()


def test_landmarks_are_not_taken_for_support_vectors():
    X, y = noisy(80, 3)
    exact = mm.analyze(mm.SVC(gamma=1, tol=1e-8).fit(X, y), X, y)
    analysis = mm.analyze(ApproximateSVC(n_landmarks=80, gamma=1, tol=1e-8).fit(X, y), X, y)
    assert analysis.distances == pytest.approx(exact.distances, abs=1e-4)
    assert analysis.bounds.keys() == {"rademacher", "pac_bayes", "best", "vc_margin"}


def test_part_of_the_training_rows_is_not_held_out():
    X, y = noisy(200, 3)
    analysis = mm.analyze(mm.SVC().fit(X, y), X[:50], y[:50])
    assert "held_out" not in analysis.bounds
    assert "used in training" in analysis.notes[0]


def test_memory_is_far_below_a_matrix_of_the_rows():
    X, y = noisy(20_000, 5)
    model = mm.SVC().fit(X[:500], y[:500])
    mm.analyze(model, X[:500], y[:500])
    tracemalloc.start()
    mm.analyze(model, X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 4
