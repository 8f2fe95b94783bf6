"""The best offsets for given scores w·φ(x)."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.line_search import minimise_along
from maxmargin.solvers.losses import Hinges, as_smooth
from maxmargin.solvers.problem import Problem

# Sums of costs that differ by less than this share are taken as equal.
COST_ROUNDING = 1e-12


def best_offsets(problem: Problem, scores: Array) -> Array:
    """The free offsets that minimise the primal. Where an interval does, its midpoint."""
    loss, scores = problem.loss, problem.per_term(scores)
    if isinstance(loss, Hinges) and not loss.is_squared:
        kinks = loss.targets - scores
        if loss.is_hard:
            return np.array([(kinks[loss.high > 0].max() + kinks[loss.high == 0].min()) / 2])
        groups = zip(problem.groups, problem.offset.totals, strict=True)
        below = ((g, loss.high[g].sum() - total) for g, total in groups)
        return np.array([_quantile(kinks[g], loss.costs[g], weight) for g, weight in below])
    offset = -float(scores.mean())
    if isinstance(loss, Hinges):
        kinks = loss.targets - scores
        offset = (kinks[loss.high > 0].max() + kinks[loss.high == 0].min()) / 2
    smooth = as_smooth(loss)
    scores, ones = scores + offset, np.ones(len(scores))
    slope, curvature = smooth.along(scores, ones, 0.0)
    if slope:
        way = -slope / max(curvature, abs(slope) / (1 + np.ptp(scores)))
        direction = way * ones
        offset += way * minimise_along(lambda step: smooth.along(scores, direction, step), 1e-12)
    return np.array([offset])


def _quantile(kinks: Array, costs: Array, weight_below: float) -> float:
    """The point with this much cost on the kinks below it: there the loss's slope changes sign."""
    slack = COST_ROUNDING * costs.sum()
    wanted = np.array([weight_below - slack, weight_below + slack])
    if costs.min() == costs.max():
        lower, upper = (min(max(int(each // costs[0]), 0), len(kinks) - 1) for each in wanted)
        # The ranks are equal or adjacent, and NumPy is far quicker at one rank than at two.
        kinks = np.partition(kinks, upper)
        return float((kinks[: lower + 1].max() + kinks[upper]) / 2)
    order = np.argsort(kinks)
    ranks = np.searchsorted(np.cumsum(costs[order]), wanted).clip(0, len(kinks) - 1)
    return float(kinks[order[ranks]].sum() / 2)
