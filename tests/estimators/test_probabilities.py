import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_validate

import maxmargin as mm
from maxmargin.compute.threads import Workers
from maxmargin.selection.sigmoid import fit_sigmoids
from tests.data import column, noisy, real
from tests.estimators.cases import CLASSIFIERS, data_for, each, may_stop_short, scores


def with_probabilities(estimator, probability=True):
    return clone(estimator).set_params(probability=probability)


def test_the_sigmoid_minimises_platts_loss():
    X, y = noisy(200, 1)
    values, weights = 1e3 + 5 * X[:, 0], np.random.default_rng(1).uniform(0, 3, 200)
    targets = np.where(y, (weights @ y + 1) / (weights @ y + 2), 1 / (weights @ ~y + 2))

    def loss(point):
        logits = point[0] * (values - 1e3) + point[1]
        return -weights @ (targets * log_expit(logits) + (1 - targets) * log_expit(-logits))

    # Beside it: the same scores reversed, and a single value.
    three = np.r_[values, -values, np.ones(200)], np.tile(2.0 * y - 1, 3), np.tile(weights, 3)
    slopes, offsets = fit_sigmoids(200 * np.arange(4), *three, Workers())
    assert_allclose([slopes[0], offsets[0] + 1e3 * slopes[0]], minimize(loss, [0, 0]).x, atol=1e-4)
    assert (slopes > 0).all()
    rates = expit(slopes[1:] * [-1e3, 1] + offsets[1:])
    assert_allclose(rates, np.average(targets, weights=weights), atol=1e-3)


@may_stop_short
@pytest.mark.parametrize("classes", [2, 4])
@each(CLASSIFIERS)
def test_every_classifier_has_probabilities_that_mean_something(estimator, classes):
    X, y = data_for(estimator, n=160, classes=classes)
    X_new, y_new = data_for(estimator, n=600, classes=classes, seed=1)
    model = with_probabilities(estimator).fit(X, y)
    probabilities = model.predict_proba(X_new)
    assert_allclose(probabilities.sum(axis=1), 1)
    wrapper = CalibratedClassifierCV(estimator, ensemble=False).fit(X, y)
    ratio = log_loss(y_new, probabilities) / log_loss(y_new, wrapper.predict_proba(X_new))
    # A perceptron's scores have no fixed scale, so any calibration of one is a matter of luck.
    assert ratio < (2 if isinstance(estimator, mm.Perceptron) else 1.15)
    assert_allclose(np.exp(model.predict_log_proba(X_new)), probabilities)
    assert_array_equal(scores(model, X_new), scores(estimator.fit(X, y), X_new))


@pytest.mark.parametrize(
    ("name", "estimator"),
    [("splice", mm.SVC(C=10)), ("svmguide1", mm.SVC(C=10)), ("ijcnn1", mm.LinearSVC())],
)
def test_log_loss_on_real_data_matches_the_wrapper(name, estimator):
    train, (X, y) = real(name), real(name, "test")
    wrapper = CalibratedClassifierCV(estimator, ensemble=False)
    ours, theirs = (
        m.fit(*train).predict_proba(X) for m in (with_probabilities(estimator), wrapper)
    )
    assert log_loss(y, ours) < 1.03 * log_loss(y, theirs)


@may_stop_short
@each(
    [mm.SVC(C=100, gamma=0.02), mm.NuSVC(), mm.LinearSVC(C=100), mm.SGDSVC(C=100), mm.Perceptron()]
)
def test_a_model_that_memorises_noise_is_not_confident(estimator):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 200)), np.arange(100) % 2
    model = with_probabilities(estimator).fit(X, y)
    assert model.score(X, y) > 0.95
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.35


@each([mm.SVC(), mm.NuSVC(), mm.LinearSVC(), mm.LinearSVC(loss="logistic")])
def test_class_weights_move_predict_but_not_the_frequencies(estimator):
    X = noisy(400, 2)[0]
    risk = X[:, 0] + np.random.default_rng(1).normal(size=400)
    y = risk >= np.sort(risk)[-29]
    model = with_probabilities(estimator).set_params(class_weight="balanced").fit(X, y)
    probabilities, found = model.predict_proba(X)[:, 1], model.predict(X)
    assert found.sum() > 2 * 29
    assert probabilities.sum() == pytest.approx(29, rel=0.2)
    assert_array_equal(probabilities > model.probability_threshold_, found)
    assert (np.diff(probabilities[np.argsort(model.decision_function(X))]) > 0).all()


@pytest.mark.parametrize("seed", range(6))
def test_scores_that_predict_nothing_keep_their_order(seed):
    X, y = noisy(30, 2, seed)[0], np.arange(30) % 2
    model = mm.SVC(probability=True).fit(X, y)
    new = noisy(50, 2, seed=9)[0]
    order = model.decision_function(new).argsort()
    assert (np.diff(model.predict_proba(new[order])[:, 1]) > 0).all()


@may_stop_short
@pytest.mark.parametrize(
    ("values", "y"),
    [((0, 1, 5, 6), [0, 0, 1, 1]), ((0, 6), [0, 1]), ((0, 0.5, 1, 6), [0, 0, 0, 1])],
    ids=str,
)
@each(CLASSIFIERS)
def test_tiny_classes_favour_the_right_side(estimator, values, y):
    X = column(*values)
    model = with_probabilities(estimator).set_params(max_iter=1000).fit(X, y)
    # A perceptron's boundary grazes the rows, so its held-out scores may well be wrong.
    if model.score(X, y) == 1 and not isinstance(model, mm.Perceptron):
        assert_array_equal(model.predict_proba(X).argmax(axis=1), y)
    assert model.predict_proba(X)[-1, 1] > model.predict_proba(X)[0, 1]


def test_sample_weights_are_frequencies():
    X, y = noisy(300, 2)
    weights = np.where(y, 1, 9)
    for scale in (1, 1e-4):
        model = mm.SVC(C=1 / scale, probability=True).fit(X, y, scale * weights)
        rate = np.average(model.predict_proba(X)[:, 1], weights=weights)
        assert rate == pytest.approx(np.average(y, weights=weights), rel=0.15)


def test_rows_without_weight_play_no_part():
    X, y = noisy(120, 2)
    kept = np.arange(120) % 3 > 0
    masked = mm.SVC(probability=True).fit(X, np.where(kept, y, ~y), kept)
    expected = mm.SVC(probability=True).fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(masked.predict_proba(X), expected, atol=0.01)


def subjects():
    """Labels that belong to the subject, not to the features; ten near copies of each subject."""
    random, groups = np.random.default_rng(0), np.arange(400) // 10
    X = random.normal(size=(40, 10))[groups] + 0.01 * random.normal(size=(400, 10))
    return X, groups % 2, groups


@pytest.mark.parametrize("probability", [True, GroupKFold(4), "a list"], ids=str)
def test_groups_are_held_out_together(probability):
    X, y, groups = subjects()
    if probability == "a list":
        probability = list(GroupKFold(4).split(X, y, groups))
    assert mm.SVC(probability=True).fit(X, y).predict_proba(X).max(axis=1).mean() > 0.95
    model = mm.SVC(probability=probability).fit(X, y, groups=[f"subject {g}" for g in groups])
    assert model.predict_proba(X).max(axis=1).mean() < 0.8


def test_groups_are_routed():
    X, y, groups = subjects()
    with sklearn.config_context(enable_metadata_routing=True):
        model = mm.SVC(probability=GroupKFold(3)).set_fit_request(groups=True)
        results = cross_validate(
            model, X, y, cv=GroupKFold(3), params={"groups": groups}, scoring="neg_log_loss"
        )
    assert (-results["test_score"] < 1).all()


def test_a_splitter_need_not_hold_out_every_row():
    X, y = noisy(300, 2)
    model = mm.LinearSVC(probability=TimeSeriesSplit(3)).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.6


@pytest.mark.parametrize(
    ("probability", "groups", "message"),
    [
        (GroupKFold(2), None, "groups"),
        (True, [1, 2], "groups has shape"),
        (True, [7] * 8, "none to train on"),
        (KFold(2), None, "none to train on"),
        ([([0, 7], [99])], None, "do not fit X"),
        ([1, 2], None, "do not fit X"),
        (5, None, "splitter"),
    ],
    ids=str,
)
def test_folds_that_cannot_work(probability, groups, message):
    with pytest.raises(ValueError, match=message):
        mm.SVC(probability=probability).fit(column(*range(8)), [0] * 4 + [1] * 4, groups=groups)


def test_random_state_seeds_the_folds():
    X, y = noisy(100, 2)
    seeds = None, None, 1, np.random.RandomState(1)
    slopes = [mm.SVC(probability=True, random_state=s).fit(X, y).probA_[0] for s in seeds]
    assert slopes[0] == slopes[1] != slopes[2] == slopes[3]


def test_libsvms_sigmoid_parameters():
    X, y = noisy(100, 2)
    model = mm.SVC(probability=True).fit(X, y)
    first = expit(-(model.probA_ * -model.decision_function(X) + model.probB_))
    assert_allclose(model.predict_proba(X)[:, 0], first)


def test_the_logistic_loss_needs_no_folds():
    X, y = noisy(100, 2)
    for probability in (False, True):
        model = mm.LinearSVC(loss="logistic", probability=probability).fit(X, y)
        assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


@pytest.mark.parametrize("off", [False, "deprecated"])
def test_off_means_off(off):
    X, y = noisy(40, 2)
    model = mm.SVC(probability=off).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "probability_threshold_")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
