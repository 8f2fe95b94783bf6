"""Averaged stochastic gradient descent on the primal of a linear L2 classifier.

With n rows, step t has the size η = n / (t + t₀). That is the 1/(λt) rule, delayed by t₀ so that
the first step is no longer than one row can bear; nothing in it needs tuning. The shrinking of w
then telescopes: w = η v, where v is the sum of β x over the rows seen, each with its multiplier. β
is taken at the end of the step (an implicit step), so no step overshoots. The offset takes the same
steps without shrinking, which leaves it free.

The model is an average of the iterates that favours late ones. Each row's average β is a
feasible multiplier, and so gives the certificate.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.design import Design
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.row_loops import LOOK_AHEAD, add_row, fetch_row, row_dot
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.control import Control, Monitor
from maxmargin.solvers.duality import linear_candidate
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Problem, Solution

# The first step can move a typical row's score by this much.
FIRST_STEP = 1.0
# The offset steps as a column would that holds this share of a row's squared length.
OFFSET_SHARE = 0.05
# Iterate t has the weight t to this power in the average.
AVERAGING_POWER = 3
# The epochs between certificates grow by this factor.
FIRST_STAGE, STAGE_GROWTH = 4, 1.4


@dataclass(eq=False)
class Stream:
    """The state of the descent, which can go on from one batch of rows to the next."""

    n_rows: float
    delay: float
    offset_rate: float
    total: Array
    #: With A the running sum of weight × η, the iterates' weighted sum is A × total − lag.
    lag: Array
    #: The steps so far, the offset, its weighted sum, A, and the sum of the weights.
    sums: Array

    @classmethod
    def starting(cls, problem: Problem, X: Design, n_rows: float) -> "Stream":
        length = float(X.squared_norms.mean()) or 1.0
        delay = n_rows * float(problem.loss.costs.mean()) * length / FIRST_STEP
        rate = OFFSET_SHARE * length if problem.offset.scaling else 0.0
        return cls(n_rows, delay, rate, np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.zeros(5))

    def copy(self) -> "Stream":
        total, lag, sums = map(np.array, (self.total, self.lag, self.sums))
        return replace(self, total=total, lag=lag, sums=sums)

    def resume(self, weights: Array, offset: float, steps: float) -> None:
        """Go on from a model as if it were the last iterate after so many steps."""
        self.total[:], self.lag[:] = weights * (steps + self.delay) / self.n_rows, 0
        self.sums[:] = steps, offset, 0, 0, 0

    def visit(self, problem: Problem, X: Design, order: Array) -> Array:
        """One step on each of these rows. Returns each row's multiplier."""
        loss, beta = problem.loss, np.zeros(X.shape[0])
        softness = loss.softness if isinstance(loss, Hinges) else np.zeros(0)
        terms = X.squared_norms, loss.low, loss.high, softness, beta
        state = self.total, self.lag, self.sums, float(self.n_rows), self.delay, self.offset_rate
        steps = partial(_steps, *X.rows, *terms)
        for batch in X.batches(len(order)):
            steps(order[batch], *state)
        return beta

    def model(self, average: bool) -> tuple[Array, Array]:
        steps, offset, offset_sum, reach, weight = self.sums
        if average and weight:
            return (reach * self.total - self.lag) / weight, np.array([offset_sum / weight])
        return self.total * self.n_rows / (steps + self.delay), np.array([offset])


def solve_stochastic(
    problem: Problem, X: Design, control: Control, start: Solution | None, seed: int, average: bool
) -> Solution:
    monitor, n = Monitor(control), X.shape[0]
    stream, random = Stream.starting(problem, X, n), np.random.default_rng(seed)
    if start is not None and start.weights is not None:
        stream.resume(start.weights, start.offsets[0] * bool(stream.offset_rate), FIRST_STAGE * n)
    best: Candidate | None = None
    stage = float(FIRST_STAGE)
    while True:
        # Weights that fade at both ends keep the first and last iterates' noise out of Xᵀβ.
        shares = np.sin(np.linspace(0, np.pi, round(stage) + 2)[1:-1]) ** 2
        beta, total = np.zeros(n), 0.0
        for share in shares:
            beta += share * stream.visit(problem, X, random.permutation(n))
            total += share
            monitor.iterations += 1
            if monitor.limit:
                break
        beta = np.clip(beta / total, problem.loss.low, problem.loss.high)
        candidate = linear_candidate(problem, X, *stream.model(average), beta, control.workers)
        best = candidate if best is None else best.merged(candidate)
        monitor.record(best.bounds)
        if monitor.accepts(best.bounds) or monitor.limit or monitor.stalled:
            certificate = monitor.certificate(best.bounds)
            return Solution(np.zeros(0), best.offsets, certificate, best.weights)
        stage *= STAGE_GROWTH


@compiled_sums
def _steps(
    starts: Array,
    features: Array | None,
    values: Array,
    squared_norms: Array,
    low: Array,
    high: Array,
    softness: Array,
    beta: Array,
    order: Array,
    total: Array,
    lag: Array,
    sums: Array,
    n_rows: float,
    delay: float,
    offset_rate: float,
) -> None:
    """Without `softness`, the loss is logistic."""
    steps, offset, offset_sum, reach, weight = sums[0], sums[1], sums[2], sums[3], sums[4]
    for k, row in enumerate(order):
        fetch_row(starts, features, values, order[min(k + LOOK_AHEAD, len(order) - 1)])
        steps += 1
        size, sign = n_rows / (steps + delay), 1.0 if high[row] > 0 else -1.0
        score = size * row_dot(starts, features, values, row, total) + offset
        response = size * (squared_norms[row] + offset_rate) + 1e-300
        if len(softness):
            change = min(max((sign - score) / (response + softness[row]), low[row]), high[row])
        else:
            cost, wrong = high[row] - low[row], 1 / (1 + math.exp(sign * score))
            change = sign * cost * wrong / (1 + response * cost * wrong * (1 - wrong))
        beta[row] = change
        if change != 0:
            add_row(starts, features, values, row, change, total)
            add_row(starts, features, values, row, change * reach, lag)
            offset += size * offset_rate * change
        share = steps**AVERAGING_POWER
        reach += share * size
        weight += share
        offset_sum += share * offset
    sums[0], sums[1], sums[2], sums[3], sums[4] = steps, offset, offset_sum, reach, weight
