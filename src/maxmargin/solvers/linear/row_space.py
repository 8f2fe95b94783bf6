"""A small linear problem, solved as one block of the kernel dual with K = X Xᵀ.

Newton's method takes tens of steps from Python. On a few hundred rows, one compiled call of SMO
ends sooner than those.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.duality import linear_candidate
from maxmargin.solvers.kernel.block import padded, solve_block
from maxmargin.solvers.kernel.working_set import WorkingSet
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Problem

# Up to this size, X Xᵀ and one block cost less than setting up Newton's method.
MOST_TERMS, MOST_COLUMNS = 320, 1024
# SMO's steps grow with C ‖x‖², and past this Newton's method is the quicker.
MOST_CONDITION = 2000


def suits_row_space(problem: Problem, X: Design) -> bool:
    """Hard margins are left to Newton's method, which resolves much smaller ones."""
    loss = problem.loss
    small = len(loss.low) <= MOST_TERMS and X.shape[1] <= MOST_COLUMNS
    if not (small and isinstance(loss, Hinges)) or loss.is_hard or problem.penalty.l1:
        return False
    return bool(loss.costs.max() * X.squared_norms.max() <= MOST_CONDITION)


def row_space_candidate(problem: Problem, X: Design, beta: Array, monitor: Monitor) -> Candidate:
    loss, control, size = problem.loss, monitor.control, len(beta)
    assert isinstance(loss, Hinges)
    rows = problem.per_term(np.arange(problem.n_rows))
    gram = control.workers.scratch.array("block", (padded(size),) * 2, np.float64)
    gram[:size, :size] = X.row_gram(rows, np.ones(X.shape[1]), control.workers)
    vectors = loss.targets, loss.low, loss.high, loss.softness, beta.copy()
    terms = WorkingSet(rows, *vectors, gram[:size, :size] @ beta, problem.offset)
    # Steps are cheap here, and a second try is not, so it aims well below both tolerances.
    solve_block(terms, gram, 0.01 * min(control.tol, control.violation_tol), monitor)
    weights = X.transposed_times(problem.per_row(terms.beta), control.workers)
    offsets = np.full(len(problem.groups), terms.penalised_offset())
    return linear_candidate(problem, X, weights, offsets, terms.beta, control.workers)
