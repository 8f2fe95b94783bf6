"""Newton's method on some or all of a kernel dual, through a factor K = L Lᵀ.

The rows of L are ordinary data for the linear Newton solver, which does not mind the flat valleys
that a large C, a low rank or a few huge rows make. Each round is judged on K itself.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.feasibility import balanced
from maxmargin.solvers.kernel.working_set import WorkingSet
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.newton.lagrangian import BinaryLagrangian
from maxmargin.solvers.newton.method import newton_rounds
from maxmargin.solvers.problem import Problem

# The rounds end sooner if this many in a row gain nothing, which is rounding at work.
MOST_ROUNDS, IDLE_ROUNDS = 30, 4


def solve_factored(
    terms: WorkingSet,
    factor: Array,
    times: Callable[[Array], Array],
    tol: float,
    monitor: Monitor,
    check: Callable[[Array], None] = lambda beta: None,
) -> None:
    """Improve `terms.beta`, and leave its scores stale. `factor` has a row for each term, or for
    each of a two-sided loss's pairs. `times` is K's product with a coefficient for each such row,
    and `check` is shown each round's multipliers."""
    start, gradient, offset = terms.beta, terms.gradient(), terms.offset
    loss = Hinges(terms.targets, terms.low, terms.high, terms.softness)
    problem, coupling = Problem(loss, len(factor), offset), 0.0
    if offset.is_free:
        offset = replace(offset, totals=tuple(float(start[g].sum()) for g in problem.groups))
    else:
        coupling = offset.scaling**2

    # What the multipliers outside `terms` contribute becomes part of the targets and totals.
    weights = problem.per_row(start) @ factor
    own = problem.per_term(factor @ weights) + terms.softness * start + coupling * start.sum()
    problem = Problem(replace(loss, targets=gradient + own), len(factor), offset)
    inner = Monitor(replace(monitor.control, max_iter=np.inf, report=None))
    idle, best_gain, offsets = 0, 0.0, np.zeros(len(offset.totals))
    lagrangian = BinaryLagrangian(problem, Design(factor), start, inner)
    point = lagrangian.unknowns.point(weights, offsets)
    rounds = newton_rounds(lagrangian, point, start, inner, lambda: True)
    for _, reached in islice(rounds, MOST_ROUNDS):
        beta = balanced(problem, reached)
        check(beta)
        change = beta - start
        moved = problem.per_term(times(problem.per_row(change)))
        curvature = change @ (moved + terms.softness * change) + coupling * change.sum() ** 2
        gain = gradient @ change - 0.5 * curvature
        solved = replace(terms, beta=beta, scores=terms.scores + moved).slopes().violation <= tol
        idle += 1
        if gain > best_gain or solved:
            idle, best_gain, terms.beta = 0, gain, beta
        if solved or inner.limit or idle == IDLE_ROUNDS:
            break
    monitor.iterations += inner.iterations
