"""Folds by group and by time, the best cut, and conformal limits."""

import numpy as np
import pytest
from sklearn import metrics

from maxmargin.selection.folds import forward_splits, grouped_splits
from maxmargin.selection.interval import conformal_interval, fewest_errors
from maxmargin.selection.threshold import best_cut


@pytest.mark.parametrize("seed", range(5))
def test_each_group_is_held_out_once_and_a_rare_label_is_spread(seed):
    random = np.random.default_rng(seed)
    groups = 7 * random.permutation(np.repeat(np.arange(40), random.integers(1, 9, 40)))
    labels = np.where(groups < 7 * 5, "rare", "usual")
    splits = list(grouped_splits(groups, 5, seed, labels))
    assert sorted(np.concatenate([rows for _, rows in splits])) == list(range(len(groups)))
    for trained, held_out in splits:
        assert len(trained) + len(held_out) == len(groups)
        assert not set(groups[trained]) & set(groups[held_out])
        assert "rare" in labels[held_out]
        assert abs(len(held_out) - len(groups) / 5) <= 8


def test_no_fold_is_empty_beside_a_huge_group():
    groups = np.r_[np.zeros(100), 1, 2]
    assert sorted(len(rows) for _, rows in grouped_splits(groups, 3, 0, groups)) == [1, 1, 100]


def test_time_is_validated_forwards_and_a_moment_is_never_cut():
    times = np.random.default_rng(0).integers(0, 12, 200)
    splits = list(forward_splits(times, 3))
    assert [set(times[rows]) for _, rows in splits] == [{3, 4, 5}, {6, 7, 8}, {9, 10, 11}]
    for trained, held_out in splits:
        assert trained.tolist() == np.flatnonzero(times < times[held_out].min()).tolist()


def test_a_held_out_groups_past_is_not_trained_on():
    ((trained, held_out),) = forward_splits(np.arange(6), 1, np.array([*"abcade"]))
    assert (trained.tolist(), held_out.tolist()) == ([1, 2], [3, 4, 5])


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("seed", range(3))
def test_no_cut_is_better_than_the_best(metric, seed):
    random = np.random.default_rng(seed)
    y, weights = random.random(60) < 0.3, random.integers(0, 4, 60).astype(float)
    scores = (seed * y + random.normal(size=60)).round(1)  # with ties; at seed 0, noise

    def merit(cut):
        return getattr(metrics, f"{metric}_score")(y, scores > cut, sample_weight=weights)

    best = max(map(merit, [-np.inf, *np.unique(scores)]))
    assert merit(best_cut(scores, y, weights, metric)) == pytest.approx(best)


def test_a_boundary_that_cannot_be_bettered_stays():
    assert best_cut(np.array([-3.0, 1.0]), np.array([False, True]), np.ones(2), "f1") == 0


@pytest.mark.parametrize(("count", "percent"), [(9, 90), (99, 55), (19, 95), (30, 80)])
def test_limits_are_the_narrowest_that_hold_an_exchangeable_error(count, percent):
    errors = np.random.default_rng(0).normal(size=count + 1)
    held = sum(
        abs(new) <= conformal_interval(np.delete(errors, at), percent / 100).half_width
        for at, new in enumerate(errors)
    )
    assert 100 * (held - 1) < percent * len(errors) <= 100 * held


def test_the_fewest_errors_for_a_level():
    assert [fewest_errors(level) for level in (0.5, 0.9, 0.95, 0.99)] == [1, 9, 19, 99]
