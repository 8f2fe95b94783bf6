"""The held-out bound is withheld on rows that the model has seen, and only on those."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin as mm


def held_out(model, X, y):
    return mm.analyze(model, X, y).bounds.get("held_out")


CHANGES = {
    "shuffled": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "8 decimals": lambda X: X.round(8),
    "1 decimal": lambda X: X.round(1),
    "sparse": scipy.sparse.csr_array,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("seen", "new"), [(100, 0), (100, 101), (5, 300)])
def test_training_rows_are_found_among_others(change, seen, new):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 200)), random.integers(0, 2, 400)
    model = mm.SVC(C=100).fit(X[:100], y[:100])
    rows = random.permutation(np.arange(100 - seen, 100 + new))
    analysis = mm.analyze(model, CHANGES[change](X[rows]), y[rows])
    assert "held_out" not in analysis.bounds
    assert rows[int(analysis.notes[0].split("; row ")[1].split()[0])] < 100
    assert held_out(model, CHANGES[change](X[100:]), y[100:])


@pytest.mark.parametrize(
    "model", [make_pipeline(StandardScaler(), mm.SVC()), mm.ApproximateSVC(n_landmarks=30)], ids=str
)
def test_whatever_the_columns_scales(model):
    random = np.random.default_rng(1)
    X, y = 1e6 + random.normal(size=(900, 4)) * [1, 10, 1e2, 1e3], random.integers(0, 2, 900)
    model.fit(X[:300], y[:300])
    assert not held_out(model, X[150:].round(3), y[150:])
    assert held_out(model, X[300:].round(3), y[300:])


def test_a_model_that_keeps_no_rows_prints_the_condition():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(201, 200)), random.integers(0, 2, 201)
    model = mm.LinearSVC().fit(X[:100], y[:100])
    assert not held_out(model, X, y)
    line = str(held_out(model, X[::-1], y[::-1]))
    assert "guarantee" not in line
    assert "assumes independent rows that played no part in making" in line


@pytest.mark.parametrize("bits", [3, 8, 12])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_discrete_source_repeats_itself(bits, spread):
    random = np.random.default_rng(bits)
    X = random.integers(0, 2, (1400, bits)).astype(float)
    y = X[:, 0] + spread * random.normal(size=1400) > 0.5
    model = mm.SVC().fit(X[:400], y[:400])
    assert held_out(model, X[400:], y[400:])
    assert not held_out(model, X[399::-1], y[399::-1])
    assert not held_out(model, X[:550], y[:550])


def test_two_equal_irises_are_no_overlap():
    X, y = load_iris(return_X_y=True)
    assert (X[101] == X[142]).all()
    model = mm.SVC().fit(X[::2], y[::2])
    assert 142 // 2 in model.support_
    assert held_out(model, X[1:-2:2], y[1:-2:2])
    assert not held_out(model, X[40:], y[40:])


def test_oversampling_does_not_pass_for_a_discrete_source():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 20)), random.integers(0, 2, 100)
    assert not held_out(mm.SVC().fit(np.tile(X, (3, 1)), np.tile(y, 3)), X, y)


def test_the_first_training_rows_of_a_discrete_source_are_told_by_their_places():
    random = np.random.default_rng(0)
    X, y = 1.0 * (random.random((1300, 12)) < 0.2), random.integers(0, 2, 1300)
    model = mm.SVC().fit(X[:1000], y[:1000])
    assert not held_out(model, X[:100], y[:100])
    assert held_out(model, X[1000:], y[1000:])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_copied_rows_make_no_guarantee(form):
    """The labels are random, so the true error is a half; the copies pass for evidence of less."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 5)), random.integers(0, 2, 100)
    model, copies = mm.SVC(C=100, gamma=3).fit(X, y), (form(np.tile(X, (40, 1))), np.tile(y, 40))
    assert mm.analyze(model, form(X), y).bounds["best"].kind == "guarantee"
    path = mm.regularization_path(model, *copies, Cs=[100], cv=None)
    for bound in (mm.analyze(model, *copies).bounds["best"], path.least_bound):
        assert bound.kind == "conditional"
        assert "3,900 rows" in bound.assumes
