"""Chooses C and γ by cross-validation, preprocessing each fold afresh."""

import time
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from maxmargin.compute.arrays import Array
from maxmargin.data.training_data import TrainingData
from maxmargin.estimators.core.access import Posed, pose, recipe_of
from maxmargin.estimators.search.plan import Grid, folds_of, run_search
from maxmargin.estimators.search.results import best_point, cautions, results_table
from maxmargin.estimators.search.scoring import ScoringJudge
from maxmargin.messages import Notes
from maxmargin.selection.trial import Fold
from maxmargin.training.subproblems import Dataset
from maxmargin.workflow.cross_validation import folds
from maxmargin.workflow.fitting import Bars

# As in scikit-learn's searches.
FOLDS = 5


def tune(
    estimator: Any,
    data: TrainingData,
    fixed: Collection[str],
    count: int | None,
    seed: int,
    notes: Notes,
    bars: Bars,
) -> tuple[Any, dict[str, Any]]:
    """The estimator with the best parameters, and an account of the search.

    The `fixed` parameters are left as they are.
    """
    if data.task == "one_class":
        raise ValueError("`tune` needs labels to score by, and `task=one-class` has none")
    if recipe_of(estimator).landmarks:
        raise ValueError("`tune` searches the exact model, so it does not go with `landmarks`")
    started, count = time.perf_counter(), count or min(FOLDS, len(data))
    whole, _, limits = _posed(estimator, data, None)
    grid = _grid(estimator, fixed, whole)
    prepared = list(_folds(estimator, data, whole, count, seed))
    metric, scoring, sign = "accuracy", "accuracy", 1
    if data.task == "regression":
        metric, scoring, sign = "rmse", "neg_root_mean_squared_error", -1
    elif estimator.class_weight == "balanced":
        metric = scoring = "balanced_accuracy"
    sample_weights = None if data.sample_weights is None else whole.sample_weights
    judge = ScoringJudge(estimator, scoring, sample_weights)
    findings = run_search(estimator, grid, prepared, judge, limits, bars.search)

    table = results_table(grid, findings, ["score"])
    means = table["mean_test_score"]
    best = best_point(grid, findings, means)
    for message, _ in cautions(grid, findings, means, best):
        notes.warn(message)
    scores = [None if np.isnan(mean) else sign * mean for mean in means.tolist()]
    account = {
        "folds": count,
        "metric": metric,
        "best": table["params"][best],
        "score": scores[best],
        "best_of": int(np.count_nonzero(~np.isnan(means))),
        "seconds": time.perf_counter() - started,
        "grid": [p | {"score": score} for p, score in zip(table["params"], scores, strict=True)],
    }
    return clone(estimator).set_params(**account["best"]), account


def _grid(estimator: Any, fixed: Collection[str], whole: Dataset) -> Grid:
    if "gamma" not in fixed:
        grid = Grid.of(estimator, whole, None, None)
    else:
        grid = Grid.over_C(estimator, whole, None)
    grid = Grid([], grid.gammas) if "C" in fixed else grid
    if not (grid.Cs or grid.gammas):
        raise ValueError("`tune` chooses C and gamma, but the other flags leave neither to choose")
    return grid


def _folds(
    estimator: Any, data: TrainingData, whole: Dataset, count: int, seed: int
) -> Iterator[Fold]:
    learns = bool(data.decisions) or data.scale != "none"
    for number, split in enumerate(folds(data, count, seed)):
        own = _posed(estimator, data, split[0]).data if learns else whole
        yield from folds_of(estimator, own, [split], first=number)


def _posed(estimator: Any, data: TrainingData, trained: Array | None) -> Posed:
    """Every row, preprocessed as the trained ones alone have taught."""
    steps = (data if trained is None else data.rows(trained)).learn_preprocessing()
    X = steps.transform(data.raw) if steps else data.raw
    return pose(clone(estimator), X, data.y, data.sample_weights)
