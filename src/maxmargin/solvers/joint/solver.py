"""Picks the method for the joint problem, as `linear.solver` does for a binary one."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import SPARSE_DENSITY
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.joint.descent import descent_candidates
from maxmargin.solvers.joint.newton import newton_candidates
from maxmargin.solvers.joint.problem import JointProblem
from maxmargin.solvers.linear.solver import until_settled, while_quick

# Up to this many weights, Newton's steps cost no more than a round of descent. Short rows, such as
# text's, are nearly orthogonal, and descent is quick on them from the second number.
FEW_WEIGHTS, FEW_SPARSE_WEIGHTS = 1024, 128


def solve_jointly(
    problem: JointProblem, monitor: Monitor, weights: Array, offsets: Array
) -> Candidate:
    beta = np.zeros(problem.members.shape)
    is_sparse = problem.X.row_length < SPARSE_DENSITY * problem.X.shape[1]
    if weights.size > (FEW_SPARSE_WEIGHTS if is_sparse else FEW_WEIGHTS):
        last = while_quick(descent_candidates(problem, monitor), monitor)
        if monitor.accepts(last.bounds):
            return last
        if monitor.limit:
            return monitor.incumbent()
        assert last.weights is not None
        weights, offsets, beta = last.weights, last.offsets, last.beta
    candidates = newton_candidates(problem, weights, offsets, beta, monitor)
    return until_settled(candidates, monitor, lambda candidate: True)
