"""A search's findings in the layout of `GridSearchCV.cv_results_`, and what to warn of."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning

from maxmargin.compute.arrays import Array
from maxmargin.estimators.search.plan import Grid
from maxmargin.selection.grids import edge_of
from maxmargin.selection.search import Findings


def results_table(grid: Grid, findings: Findings, metrics: list[str]) -> dict[str, Any]:
    """`metrics` have their columns even if no fit finished in time."""
    points, unknown = grid.points(), np.full(findings.finished.shape, np.nan)
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        table |= _summary(name, findings.measures.get(name, unknown))
    for name in points[0]:
        values = [point[name] for point in points]
        kind = object if any(isinstance(value, str) for value in values) else float
        table[f"param_{name}"] = np.ma.MaskedArray(np.array(values, kind), mask=False)
    table["params"] = points
    measured = [name[5:] for name in findings.measures if name.startswith("test_")]
    for metric in measured or metrics:
        for name in (f"test_{metric}", f"train_{metric}"):
            if name.startswith("train") and name not in findings.measures:
                continue
            scores = findings.measures.get(name, unknown)
            table |= {f"split{k}_{name}": column for k, column in enumerate(scores.T)}
            table |= _summary(name, scores)
            if name.startswith("test"):
                means = table[f"mean_{name}"]
                ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
                table[f"rank_{name}"] = ranks.astype(np.int32)
    return table


def _summary(name: str, values: Array) -> dict[str, Array]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def best_point(grid: Grid, findings: Findings, means: Array) -> int:
    """The first of the best; or the middle of the grid, if time ran out before any was scored."""
    if not np.isnan(means).all():
        return int(np.nanargmax(means))
    if findings.finished.all():
        raise ValueError(
            "The score is NaN at every point of the grid, so none is best. Some fold's held-out "
            "rows may be too few for this scoring, lack a class, or all have weight 0."
        )
    columns = max(len(grid.gammas), 1)
    return len(grid.Cs) // 2 * columns + columns // 2


def cautions(
    grid: Grid, findings: Findings, means: Array, best: int
) -> Iterator[tuple[str, type[Warning]]]:
    """Reasons to doubt that the best point is the best."""
    complete, stopped = findings.finished.all(axis=1), findings.stopped_short
    if stopped.any():
        among = "some" if stopped[best].any() else "none"
        yield (
            f"{stopped.sum()} of the search's {stopped.size} fits stopped short of tol, {among} of "
            "them at the best point. Raise max_iter or tol, or scale the columns.",
            ConvergenceWarning,
        )
    if not complete.all():
        chosen = "the best of those" if complete.any() else "the middle of the grid"
        yield (
            f"The search reached max_time with {complete.sum()} of its {complete.size} points "
            f"scored on every fold, and chose {chosen}.",
            ConvergenceWarning,
        )
        return
    if np.isnan(means).any():
        yield f"The score is NaN at {np.isnan(means).sum()} of {len(means)} points.", UserWarning
    points = grid.points()
    for name, value in points[best].items():
        if isinstance(value, str):
            continue
        # A name such as "scale" has no place on the axis.
        placed = [k for k, point in enumerate(points) if not isinstance(point[name], str)]
        values = np.array([points[k][name] for k in placed])
        if edge := edge_of(values, means[placed], placed.index(best)):
            beyond = "smaller" if edge == "smallest" else "larger"
            yield (
                f"The best {name}, {value:g}, is on the edge of the grid: it is the {edge} value "
                f"tried, and a {beyond} one may be better.",
                UserWarning,
            )
