"""Newton's rounds (`newton`) for hinges, taken on the terms near the margin alone.

Two things change once the first rounds have found the band roughly.

Screening. A term whose score is far from the band keeps its clipped multiplier, and adds only a
constant to the gradient. So a round is minimised over the terms within reach of the band, judged by
how far the scores moved in the last round. One pass over all the terms then checks the guess, and
any that escaped their bound join in. The round's result is the one it would have had on all terms.

Prediction. A stiffer round narrows the band, so at the old point many terms seem to have left it,
and Newton's method would take a short step for each few that come back. The first step therefore
assumes that the last round's band still holds, as in Madsen and Nielsen's finite smoothing.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.losses import SmoothedHinges
from maxmargin.solvers.newton.lagrangian import BinaryLagrangian, BinaryTerms, SmoothedPenalty
from maxmargin.solvers.newton.method import LossRound, Schedule, line_search, minimise_round
from maxmargin.solvers.newton.system import NewtonSystem

# The reach is the scores' last root-mean-square move. One quiet round does not make the next one
# quiet, so it shrinks by at most this factor.
REACH_FALL = 4
# Screening pays for its own passes only with this many terms, and up to this share of them near.
LEAST_TERMS, MOST_NEAR = 1000, 0.6
# The band of the first round is most of the rows, and predicts nothing.
FIRST_PREDICTED = 3


def screened_rounds(
    lagrangian: BinaryLagrangian,
    point: Array,
    beta: Array,
    monitor: Monitor,
    thorough: Callable[[], bool],
    growth: float,
) -> Iterator[tuple[Array, Array]]:
    """As `newton_rounds`."""
    schedule, scores, reach = Schedule(growth), lagrangian.scores(point), math.inf
    while True:
        loss, penalty, stiffness = lagrangian.smoothed(point, beta, schedule.growth)
        assert isinstance(loss, SmoothedHinges)
        accuracy, predicts = schedule.accuracy(thorough()), schedule.rounds >= FIRST_PREDICTED
        smoothed = loss, penalty, stiffness
        minimisation = _Minimisation(lagrangian, *smoothed, beta, accuracy, predicts, monitor)
        before = scores
        point, scores, beta, steps = _screened(minimisation, lagrangian, point, scores, reach)
        yield point, beta
        schedule.end_round(steps)
        if len(beta) >= LEAST_TERMS:
            move = float(np.linalg.norm(scores - before)) / math.sqrt(len(beta))
            reach = move if reach == math.inf else max(move, reach / REACH_FALL)


@dataclass(frozen=True, eq=False)
class _Minimisation:
    """One round's minimisation, over all the terms or some."""

    terms: BinaryTerms | NewtonSystem
    loss: SmoothedHinges
    penalty: SmoothedPenalty
    stiffness: Array
    anchor: Array
    accuracy: float
    predicts: bool
    monitor: Monitor

    @property
    def last_band(self) -> Array:
        return np.asarray((self.anchor > self.loss.low) & (self.anchor < self.loss.high))

    def minimise(self, point: Array, scores: Array) -> tuple[Array, Array, int]:
        """The point, the multipliers, and the number of steps. `scores` is used up."""
        state = LossRound(self.terms, self.loss, self.stiffness, self.anchor, scores)
        if self.predicts:
            point = self._predict(state, point)
        point, steps = minimise_round(state, self.penalty, point, self.accuracy, self.monitor)
        return point, state.beta, steps

    def _predict(self, state: LossRound, point: Array) -> Array:
        band, loss, terms = self.last_band, self.loss, self.terms
        guess = np.where(band, loss.rates * (loss.targets - state.scores), self.anchor)
        penalty_descent, ridge = self.penalty.derivatives(point)
        descent = state.descent + penalty_descent
        guessed_descent = descent + terms.adjoint(guess - state.beta)
        direction = terms.solve(loss.rates * band, ridge, guessed_descent)
        if not 0 < descent @ direction < np.inf:
            return point
        step = line_search(state, self.penalty, point, direction)
        state.advance(step)
        self.monitor.iterations += 1
        return np.asarray(point + step * direction)


def _screened(
    minimisation: _Minimisation, whole: BinaryTerms, point: Array, scores: Array, reach: float
) -> tuple[Array, Array, Array, int]:
    """The point, its scores, the multipliers, and the number of steps."""
    loss, steps = minimisation.loss, 0
    if reach < math.inf:
        near = minimisation.last_band | loss.within(reach, scores)
        beta = loss.derivatives(scores)[0]
        while np.count_nonzero(near) <= MOST_NEAR * len(near):
            chosen = near.nonzero()[0]
            penalty = minimisation.penalty
            screened = replace(
                minimisation,
                terms=whole.system.among(chosen),
                loss=loss.take(chosen),
                penalty=replace(penalty, linear=penalty.linear + whole.adjoint(beta * ~near)),
                stiffness=minimisation.stiffness[chosen],
                anchor=minimisation.anchor[chosen],
            )
            reached, beta[chosen], more = screened.minimise(point, scores[chosen])
            new_scores, steps = whole.scores(reached), steps + more
            escaped = ~near & (loss.derivatives(new_scores)[0] != beta)
            if minimisation.monitor.limit or not escaped.any():
                return reached, new_scores, beta, steps
            if np.count_nonzero(escaped) > len(chosen):
                break  # The guess was so far off that the old point is the better start.
            point, scores, minimisation = reached, new_scores, replace(minimisation, predicts=False)
            near |= escaped | loss.within(reach, scores)
    point, beta, more = minimisation.minimise(point, scores.copy())
    return point, whole.scores(point), beta, steps + more
