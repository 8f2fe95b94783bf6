"""Where a path over C begins, under the L1 penalty."""

import math
from typing import Any

import numpy as np

from maxmargin.compute.design import Design
from maxmargin.compute.threads import team
from maxmargin.estimators.core.access import pose
from maxmargin.estimators.linear import LinearSVC
from maxmargin.solvers.linear.sparsity import least_active_cost
from maxmargin.training.subproblems import subproblems_of


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
    penalized_intercept: bool = False,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> float:
    """The C up to which `LinearSVC(penalty="l1")` has every penalised weight at 0.

    The parameters are `LinearSVC`'s; `loss="log"` also means logistic. The value is exact, except
    for the hinge with a free offset. There it is a lower bound: the model is empty up to it, and
    may stay so for larger C. `penalized_intercept=True` gives scikit-learn's value.
    """
    estimator = LinearSVC(
        "l1",
        "logistic" if loss == "log" else loss,
        fit_intercept=fit_intercept,
        intercept_scaling=intercept_scaling,
        penalized_intercept=penalized_intercept,
        class_weight=class_weight,
    )
    data, recipe, _ = pose(estimator, X, y, sample_weight)
    design, cost = Design(data.X), math.inf
    with team() as workers:
        subproblems = subproblems_of(data, recipe)
        for subproblem, is_one_sided in zip(subproblems, subproblems.are_one_sided, strict=True):
            if not is_one_sided:
                problem = subproblem.problem(recipe)
                cost = min(cost, least_active_cost(problem, design, subproblem.rows, workers))
    if not np.isfinite(cost):
        raise ValueError(
            "Ill-posed l1_min_c calculation: L1 selects no column at any C for this data."
        )
    return cost
