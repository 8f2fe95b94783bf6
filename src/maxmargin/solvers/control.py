"""When a solver stops, what it may use, and whom it tells of its progress."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from maxmargin.compute.threads import Workers
from maxmargin.solvers.candidate import Bounds, Candidate
from maxmargin.solvers.certificate import Certificate, Limit
from maxmargin.solvers.problem import Problem, Solution

# A solver has stalled after this many rounds in a row that do not narrow the gap by this share. At
# that rate a thousand rounds would not close it, so it is better to stop and say so.
PATIENCE = 8
LEAST_PROGRESS = 0.005


@dataclass(frozen=True)
class Progress:
    """How far a fit has come, for a bar or a line of text."""

    seconds: float
    #: The solver's estimate for the problem in hand; the certificate comes at the end.
    gap: float
    tol: float
    problems_done: int
    problems: int


Observer = Callable[[Progress], None]


@dataclass(frozen=True)
class Control:
    """What a solve must reach, what it may spend, and whom it tells."""

    #: The bound on the relative duality gap.
    tol: float = 1e-3
    #: The bound on the violation of the optimality conditions.
    violation_tol: float = 1e-3
    max_iter: float = math.inf
    #: On the clock of `time.monotonic`.
    deadline: float = math.inf
    cache_bytes: int = 200 << 20
    workers: Workers = field(default_factory=Workers)
    #: Is told how the whole fit is going, from any thread.
    observer: Observer | None = None
    #: Is told each round's gap.
    report: Callable[[float], None] | None = None
    #: Is shown each round's candidate, for a checkpoint.
    keep: Callable[[Candidate], None] | None = None


class Monitor:
    """Follows one solve: counts its steps, notices a limit or a stall, writes its certificate."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.iterations = 0
        #: The blocks of a kernel dual that only Newton's method could solve.
        self.hard_blocks = 0
        self._start = time.monotonic()
        self._history: list[tuple[float, float]] = []
        self._lowest: Candidate | None = None
        self._highest_dual = -math.inf
        self.reset_patience()

    def reset_patience(self) -> None:
        """Start counting rounds without progress afresh, for a change of method."""
        self._best: Bounds | None = None
        self._idle_rounds = 0

    def accepts(self, bounds: Bounds) -> bool:
        return bounds.gap <= self.control.tol and bounds.violation <= self.control.violation_tol

    def record(self, bounds: Bounds) -> None:
        """Note a round's bounds, and apply the stall rule.

        A round is idle unless a bound moves by `LEAST_PROGRESS` of the gap, or the violation falls
        by ten times that share. Either counts, since the gap often waits while the violation falls.
        """
        self._history.append((time.monotonic() - self._start, bounds.gap))
        if self.control.report:
            self.control.report(bounds.gap)
        best = self._best or Bounds(math.inf, -math.inf, math.inf)
        width = max(min(best.primal - best.dual, abs(bounds.dual)), 1e-14 * abs(bounds.dual))
        closed = max(bounds.dual - best.dual, best.primal - float(bounds.primal))
        progress = closed > LEAST_PROGRESS * width
        progress |= bounds.violation < (1 - 10 * LEAST_PROGRESS) * best.violation
        self._idle_rounds = 0 if progress else self._idle_rounds + 1
        if progress:
            primal, dual = float(min(best.primal, bounds.primal)), max(best.dual, bounds.dual)
            self._best = Bounds(primal, dual, min(best.violation, bounds.violation))

    def keep(self, candidate: Candidate) -> None:
        if self.control.keep:
            self.control.keep(candidate)

    def consider(self, candidate: Candidate) -> None:
        """Remember it for `incumbent`. Its bounds must be true ones, not float32's estimates."""
        self._highest_dual = max(self._highest_dual, candidate.bounds.dual)
        if self._lowest is None or candidate.bounds.primal <= self._lowest.bounds.primal:
            self._lowest = candidate.copy()

    def incumbent(self) -> Candidate:
        """For a solve that ends short: the lowest objective seen, with the highest lower bound.

        A method's last model need not be its best, least of all if it climbs the dual.
        """
        assert self._lowest is not None
        bounds = replace(self._lowest.bounds, dual=self._highest_dual)
        # "Optimal" must follow from the model's own multipliers, which are all that `certify` has.
        return self._lowest if self.accepts(bounds) else replace(self._lowest, bounds=bounds)

    @property
    def stalled(self) -> bool:
        return self._idle_rounds >= PATIENCE

    @property
    def limit(self) -> Limit | None:
        """The user's limit that has been reached, if any."""
        self.control.workers.check()
        if self.iterations >= self.control.max_iter:
            return "iterations"
        return "time" if time.monotonic() > self.control.deadline else None

    def certificate(self, bounds: Bounds) -> Certificate:
        if not bounds.is_signed:
            bounds = replace(bounds, dual=max(bounds.dual, 0.0))
        optimal = self.accepts(bounds)
        return Certificate(
            status="optimal" if optimal else "stopped",
            primal=float(bounds.primal),
            dual=float(min(bounds.dual, bounds.primal)),
            relative_gap=float(bounds.gap),
            violation=float(bounds.violation),
            tol=self.control.tol,
            iterations=int(self.iterations),
            limit=None if optimal else self.limit or "stall",
            history=tuple(self._history),
            rounding=float(bounds.rounding) if bounds.is_zero else None,
        )

    def solution(self, problem: Problem, candidate: Candidate) -> Solution:
        coefficients = problem.per_row(candidate.beta)
        certificate = self.certificate(candidate.bounds)
        return Solution(coefficients, candidate.offsets, certificate, candidate.weights)
