"""The dual of a kernel machine (see `problem`), by decomposition on three levels.

1. All rows. Choose a chunk: the free multipliers and the worst violators. Solve it, and then bring
   the other scores up to date by one kernel product over the multipliers that moved.
2. A chunk (`chunk`). The same again, with blocks of the steepest multipliers.
3. A block (`block`). SMO on a matrix that is in cache, or Newton's method where SMO crawls.

Each level saves the one above most of its kernel values. They are computed in float32 until the
problem looks solved or the rounding starts to matter. Then every score that can affect the
certificate is recomputed in float64, and whatever is left to do is done in float64.

Where the blocks crawl, as at a huge C or with a few huge rows, the kernel's rank is usually low.
Newton's method then takes the whole problem at once, through a factor of K (`factored`).
"""

import math
from functools import partial

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.low_rank import factor_of
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import WORTH_KEEPING, RowCache
from maxmargin.solvers.candidate import Bounds, Candidate
from maxmargin.solvers.control import Control, Monitor
from maxmargin.solvers.duality import kernel_candidate
from maxmargin.solvers.feasibility import starting_point
from maxmargin.solvers.kernel.block import padded
from maxmargin.solvers.kernel.chunk import BLOCK, largest_block, solve_chunk, solve_whole
from maxmargin.solvers.kernel.factored import solve_factored
from maxmargin.solvers.kernel.working_set import Slopes, WorkingSet, largest, steepest, violation
from maxmargin.solvers.losses import Hinges
from maxmargin.solvers.problem import Problem, Solution
from maxmargin.solvers.separability import NEGATIVE_CURVATURE, check_kernel_margin

# The first chunk is a random sample, whose solution is near the whole's.
FIRST_CHUNK = 4096
# Up to this many terms are one chunk, since a round's product would cost more than it saves.
SMALLEST_CHUNK = 3072
# Later chunks hold this many terms for each violator, up to a limit. A roomier chunk saves rounds,
# but where kernel rows are costly it also leaves space for fewer of them in the cache.
HEADROOM, LARGEST_CHUNK = 4.0, 16384
CACHED_HEADROOM, LARGEST_CACHED_CHUNK = 1.5, 8192
# A cache has room for its chunk to grow by this factor.
CACHE_GROWTH = 1.25
# A chunk is solved until the violation falls by the first factor; or by the second, if it holds
# every violator, so that its solution is likely to last.
LOOSE, TIGHT = 0.1, 0.01
# Aiming a little below the tolerance leaves room for the rounding of float32.
AIM = 0.8
# SMO in float32 resolves gradients only to this share of the targets' size.
FLOAT32_REACH = 1e-6
# Up to this many rows, float32 saves less than its float64 check costs.
FLOAT64_ROWS = 256
# A float32 score is trusted only to this many times the largest error seen on the support vectors.
ERROR_ALLOWANCE = 32
# Updated scores are trusted to this many roundings of a fresh one.
DRIFT = 1e4
# The decomposition is crawling once this many blocks have needed Newton's method, or SMO has taken
# this many steps for each term. Either costs about what one `solve_at_once` does.
HARD_BLOCKS, STEPS_PER_TERM = 8, 2000
# With a factor of more columns than this, Newton's steps cost more than the crawl that they save.
HIGHEST_RANK = 1024
# A ν problem stalls if this much crawling finds no margin, and the dual proves that any is below
# this share of a row's length. That is a C of 1e7 or more, whose model would be of the noise.
FRUITLESS_EFFORT, THINNEST_MARGIN = 6, 3e-5
UNBOUNDED = (
    "This kernel is not positive semidefinite on these rows, so with a squared loss or a hard "
    "margin the problem has no optimum. Use the hinge loss with a finite C, lower C, or take "
    "another kernel."
)


def solve_kernel(
    problem: Problem,
    kernel: KernelMatrix,
    control: Control,
    start: Solution | None = None,
    single: KernelMatrix | None = None,
) -> Solution:
    """`single` is `kernel.in_float32()`, for callers that share one between problems."""
    # Hard-margin multipliers have no bound, so neither has their rounding.
    if problem.loss.is_hard or problem.n_rows <= FLOAT64_ROWS:
        single = kernel
    return _KernelSolver(problem, kernel, single or kernel.in_float32(), control, start).solve()


class _KernelSolver:
    def __init__(
        self,
        problem: Problem,
        exact: KernelMatrix,
        single: KernelMatrix,
        control: Control,
        start: Solution | None,
    ) -> None:
        loss = problem.loss
        assert isinstance(loss, Hinges)
        self.problem, self.exact, self.kernel = problem, exact, single
        self.control, self.monitor = control, Monitor(control)
        self.diagonal = exact.diagonal
        self.every_row = np.arange(problem.n_rows)
        beta = starting_point(problem, None if start is None else start.coefficients)
        scores = self.product(problem.per_row(beta), self.every_row)
        vectors = loss.targets, loss.low, loss.high, loss.softness
        rows = problem.per_term(self.every_row)
        self.terms = WorkingSet(rows, *vectors, beta, problem.per_term(scores), problem.offset)
        #: The rows whose scores carry float32's rounding, and a bound on that rounding.
        self.inexact = np.full(problem.n_rows, single.dtype != np.float64)
        self.allowance = np.zeros(problem.n_rows)
        self.target_size = float(np.abs(loss.targets).max() or np.abs(scores).max())
        self.warm = start is not None
        self.cache: RowCache | None = None
        self.members = np.zeros(0, np.intp)
        #: The effort at which to try `solve_at_once`.
        self.patience = 1.0
        #: The lowest objective that a round has estimated, and its multipliers.
        self.lowest: tuple[float, Array] | None = None
        if start is not None and problem.is_homogeneous:
            self.rescale_start()

    def solve(self) -> Solution:
        monitor, target = self.monitor, AIM * self.control.violation_tol
        while True:
            coarse = FLOAT32_REACH * self.target_size if self.kernel.dtype != np.float64 else 0.0
            precise = self.improve(max(target, coarse))
            self.check_bounded()
            candidate = self.candidate()
            if self.kernel.dtype != np.float64:
                ended = monitor.accepts(candidate.bounds) or monitor.limit or monitor.stalled
                if ended or not precise or candidate.bounds.violation < coarse + self.rounding():
                    self.leave_float32()
                    candidate = self.candidate()
            elif monitor.accepts(candidate.bounds):
                candidate = self.without_drift(candidate)
            bounds = candidate.bounds
            monitor.record(bounds)
            monitor.keep(candidate)
            if bounds.primal == math.inf and not monitor.limit:
                self.check_separable()
            stalled = monitor.stalled or self.finds_no_margin(bounds)
            ended = monitor.accepts(bounds) or monitor.limit or stalled
            if ended and self.kernel.dtype == np.float64:
                if not monitor.accepts(bounds):
                    candidate = self.incumbent(self.without_drift(candidate))
                return monitor.solution(self.problem, candidate)
            if self.lowest is None or bounds.primal < self.lowest[0]:
                self.lowest = bounds.primal, candidate.beta.copy()
            if not ended and (worst := violation(self.terms.slopes())) <= target:
                # The gap shrinks about as the violation does.
                target = worst * min(max(0.5 * self.control.tol / (bounds.gap or 1.0), 0.01), 0.5)

    def without_drift(self, candidate: Candidate) -> Candidate:
        """Scores gather the rounding of every update, which a huge C makes count. Where it could,
        they are made afresh."""
        loss, primal = self.problem.loss, abs(candidate.bounds.primal)
        leverage = 1.0 if loss.is_hard else float(loss.costs.sum()) / (primal or 1.0)
        if DRIFT * self.rounding() * leverage <= self.control.tol:
            return candidate
        self.refresh_scores()
        return self.candidate()

    def refresh_scores(self) -> None:
        scores = self.product(self.problem.per_row(self.terms.beta), self.every_row)
        self.terms.scores, self.inexact[:] = self.problem.per_term(scores), False

    def incumbent(self, last: Candidate) -> Candidate:
        """The best of the last round, the lowest earlier one, and w = 0. The dual only rises, but
        the primal can leap by orders of magnitude on the way.

        Its lower bound stays the one that its own multipliers prove, so that anyone can check it.
        """
        problem, best, earlier = self.problem, last, []
        if self.lowest is not None and self.lowest[0] < last.bounds.primal:
            earlier.append(self.lowest[1])
        # A warm start that fell back to w = 0 would never get anywhere, however often it ran.
        if problem.has_constant_model and not self.warm:
            earlier.append(starting_point(problem, None))
        for beta in earlier:
            scores = self.product(problem.per_row(beta), self.every_row)
            other = self.candidate_of(beta, scores)
            # Below the dual only if the kernel is indefinite, where a low primal is no merit.
            if last.bounds.dual <= other.bounds.primal < best.bounds.primal:
                best = other
        return best

    def improve(self, target: float) -> bool:
        """One round of the top level. False asks for float64."""
        terms, itemsize = self.terms, self.kernel.dtype.itemsize
        whole = largest_block(self.control.cache_bytes, itemsize)
        if len(terms) <= whole:
            return solve_whole(terms, self.kernel, target, self.monitor)
        slopes = terms.slopes()
        worst = violation(slopes)
        if worst <= target:
            return True
        if self.is_crawling() and self.solve_at_once(target):
            return True
        chosen, complete = self.choose_chunk(slopes)
        tol = max(target, worst * (TIGHT if complete else LOOSE))
        chosen, cache = self.cache_for(chosen)
        chunk = terms.take(chosen)
        precise = solve_chunk(chunk, cache, tol, self.monitor)

        change = np.zeros(len(terms))
        change[chosen] = chunk.beta - terms.beta[chosen]
        terms.beta[chosen] = chunk.beta
        scores, rest = terms.scores[: self.problem.n_rows], np.ones(self.problem.n_rows, bool)
        scores[chunk.rows], rest[chunk.rows] = chunk.scores, False
        scores[rest] += self.product(self.problem.per_row(change), np.flatnonzero(rest))
        terms.scores = self.problem.per_term(scores)
        return precise

    def effort(self) -> float:
        """The blocks' cost so far, in calls of `solve_at_once`."""
        steps = self.monitor.iterations / len(self.terms)
        return self.monitor.hard_blocks / HARD_BLOCKS + steps / STEPS_PER_TERM

    def finds_no_margin(self, bounds: Bounds) -> bool:
        """Only a negative objective shows a margin, and the optimum −½‖w‖² is above the dual."""
        is_fruitless = self.patience == math.inf and self.effort() >= FRUITLESS_EFFORT
        if not (is_fruitless and bounds.is_signed and bounds.primal >= 0):
            return False
        thinnest = THINNEST_MARGIN * np.abs(self.terms.beta).sum()
        return bool(-2 * bounds.dual < thinnest**2 * np.median(self.diagonal))

    def is_crawling(self) -> bool:
        """Whether the blocks have cost enough, since the last try, to try `solve_at_once`."""
        effort = self.effort()
        if effort < self.patience or self.kernel.dtype != np.float64 or not self.kernel.concurrent:
            return False
        self.patience = 2 * effort
        return True

    def solve_at_once(self, target: float) -> bool:
        """Newton's method on every term. False if the kernel's rank is too high for that."""
        terms, problem, monitor = self.terms, self.problem, self.monitor
        self.cache = None
        most_columns = min(self.control.cache_bytes // (16 * problem.n_rows), HIGHEST_RANK)
        factor = factor_of(self.exact, most_columns, self.control.workers, lambda: monitor.limit)
        if factor is None:
            self.patience = math.inf
            return False
        times = partial(self.product, columns=self.every_row)
        solve_factored(terms, factor, times, target, monitor)
        self.refresh_scores()
        return True

    def choose_chunk(self, slopes: list[Slopes]) -> tuple[Array, bool]:
        """The chunk's terms, and whether every free or violating one is among them."""
        terms = self.terms
        if len(terms) <= SMALLEST_CHUNK:
            return np.arange(len(terms)), True
        free = terms.free()
        if self.monitor.iterations == 0 and not self.warm:
            size = min(FIRST_CHUNK, len(terms) // 2)
            chosen, complete = np.random.default_rng(0).permutation(len(terms))[:size], False
        else:
            headroom, most = HEADROOM, max(LARGEST_CHUNK, 2 * int(np.count_nonzero(free)))
            if self.kernel.cost > WORTH_KEEPING:
                headroom, most = CACHED_HEADROOM, LARGEST_CACHED_CHUNK
            urgency = terms.urgency(slopes, free)
            violators = int(np.count_nonzero(free | (urgency > 0)))
            urgency[free] += urgency.max()
            chosen = largest(urgency, min(max(int(headroom * violators), SMALLEST_CHUNK), most))
            complete = violators < most
        # A sample could miss a rare class, and then it could not move.
        member = np.zeros(len(terms), bool)
        member[chosen] = member[steepest(slopes, 8, chosen[:0])] = True
        return member.nonzero()[0], complete

    def cache_for(self, chosen: Array) -> tuple[Array, RowCache]:
        """The last chunk's cache with the new terms added, if they fit; otherwise a new one."""
        cache, new = self.cache, chosen[~np.isin(chosen, self.members, kind="table")]
        if cache and cache.keeps_rows and len(self.members) + len(new) <= cache.capacity:
            self.members = np.concatenate([self.members, new])
        else:
            budget, itemsize = self.control.cache_bytes, self.kernel.dtype.itemsize
            side = padded(min(BLOCK, largest_block(budget, itemsize)))
            budget = max(budget - 2 * side**2 * itemsize, 0)
            capacity = min(len(self.terms), int(CACHE_GROWTH * len(chosen)))
            self.cache = cache = RowCache(self.kernel, capacity, budget, self.control.workers)
            self.members = new = chosen
        self.kernel.focus(self.terms.rows[self.members])
        cache.add_members(self.terms.rows[new])
        return self.members, cache

    def product(self, coefficients: Array, columns: Array) -> Array:
        rows = np.flatnonzero(coefficients)
        return self.kernel.product(rows, coefficients[rows], columns, self.control.workers)

    def rescale_start(self) -> None:
        """Move to the best multiple of an earlier solution: after C grows, most of it scales."""
        terms = self.terms
        slope = terms.targets @ terms.beta
        curvature = slope - terms.gradient() @ terms.beta
        fullness = (np.abs(terms.beta) / (terms.high - terms.low)).max()
        if curvature > 0 and slope > 0:
            factor = 1 / max(curvature / slope, fullness)
            terms.beta = np.clip(factor * terms.beta, terms.low, terms.high)
            terms.scores = factor * terms.scores

    def rounding(self) -> float:
        """The likely error of a score in the precision in use."""
        size = np.linalg.norm(self.terms.beta) * np.abs(self.diagonal).max()
        return float(np.finfo(self.kernel.dtype).eps * size)

    def leave_float32(self) -> None:
        """Recompute the support vectors' scores. Their errors show how wrong the others can be."""
        self.kernel, self.cache = self.exact, None
        self.monitor.reset_patience()
        coefficients = self.problem.per_row(self.terms.beta)
        rows = np.flatnonzero(coefficients)
        scores = self.exact.symmetric_product(rows, coefficients[rows], self.control.workers)
        # A score's error scales with its row's length in feature space.
        lengths = np.sqrt(np.abs(self.diagonal))
        lengths += lengths.mean()
        seen = (np.abs(scores - self.terms.scores[rows]) / lengths[rows]).max(initial=0)
        likely = np.finfo(np.float32).eps * np.linalg.norm(coefficients * lengths)
        self.allowance = ERROR_ALLOWANCE * max(seen, likely) * lengths
        self.correct(rows, scores)

    def correct(self, rows: Array, scores: Array) -> None:
        self.terms.scores.reshape(self.problem.terms_per_row, -1)[:, rows] = scores
        self.inexact[rows] = False

    def candidate(self) -> Candidate:
        """After `leave_float32`, its bounds rest on float64 values only.

        A row with β = 0 that clears its target by more than the allowance has no loss, whatever
        its exact score. Every other row's score is recomputed.
        """
        terms, problem = self.terms, self.problem
        while True:
            scores = terms.scores[: problem.n_rows]
            candidate = self.candidate_of(terms.beta, scores)
            if self.kernel.dtype != np.float64 or not self.inexact.any():
                return candidate
            shortfall = terms.targets - problem.with_offsets(scores, candidate.offsets)
            clearance = np.where(terms.high > 0, -shortfall, shortfall)
            doubtful = (terms.beta != 0) | (clearance < problem.per_term(self.allowance))
            rows = np.flatnonzero(self.inexact & (problem.per_row(doubtful) > 0))
            if len(rows) == 0:
                return candidate
            self.correct(rows, self.product(problem.per_row(terms.beta), rows))

    def candidate_of(self, beta: Array, scores: Array) -> Candidate:
        return kernel_candidate(self.problem, beta, scores, self.diagonal, self.exact.sensitivity)

    def check_bounded(self) -> None:
        """Multipliers without an upper bound grow for ever where the dual curves the wrong way."""
        terms = self.terms
        if np.isfinite(terms.high[0] - terms.low[0]):
            return
        with np.errstate(all="ignore"):
            curvature = (terms.targets - terms.gradient()) @ terms.beta
            size = np.abs(terms.beta).sum() ** 2 * np.abs(self.diagonal).max()
            if np.isfinite(curvature) and curvature >= -NEGATIVE_CURVATURE * size:
                return
        raise ValueError(UNBOUNDED)

    def check_separable(self) -> None:
        terms, stalled = self.terms, self.monitor.stalled
        squared_norm = terms.beta @ terms.scores + terms.penalised_offset() * terms.beta.sum()
        check_kernel_margin(terms.beta, squared_norm, self.diagonal, terms.rows, stalled)
