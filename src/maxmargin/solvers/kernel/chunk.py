"""Solves a chunk of the dual by blocks: the middle level of `solver`.

There are two ways to choose a block. The steepest multipliers make quick progress while many are
far from their optimum. But where a kernel is local, each multiplier is coupled to its neighbours,
and a block of neighbours settles in one go what scattered blocks would pass back and forth. The
way that lately gained more for its cost is the one taken.
"""

import math

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import RowCache, add_lines
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.kernel.block import padded, solve_block
from maxmargin.solvers.kernel.selection import mark_largest, mark_steepest
from maxmargin.solvers.kernel.working_set import WorkingSet

# A block's matrix stays in the second-level cache; the padding makes it 512 wide.
BLOCK = 511
# However small the cache, a block has this many, or choosing it would cost more than solving it.
SMALLEST_BLOCK = 31
# A problem up to this size is one block: its matrix costs less than choosing blocks would.
WHOLE_BLOCK = 1536
# A block is solved until the chunk's violation falls by this factor: its gradients soon go stale.
BLOCK_REDUCTION = 0.03
# After this many blocks, or this many that needed Newton's method, the level above takes stock, so
# that neither a stall nor a crawl goes unseen.
MOST_BLOCKS, MOST_HARD_BLOCKS = 400, 8
# Choosing and solving a block costs about as much as updating the scores for this many multipliers.
BLOCK_OVERHEAD = 200
# The way not taken looks this much better after each block, so that it is tried again.
CURIOSITY = 1.1
# A block of neighbours still holds this many of the steepest, which ensures progress.
STEEPEST_AMONG_NEIGHBOURS = 16
# The lines of a chunk's table.
TARGET, LOW, HIGH, SOFTNESS, BETA, SCORE, GRADIENT, TRAVEL = range(8)
ONE = np.ones(1)


def largest_block(cache_bytes: int, itemsize: int) -> int:
    """The most multipliers whose matrix takes no more than half of the budget."""
    return max(SMALLEST_BLOCK, min(WHOLE_BLOCK, math.isqrt(cache_bytes // (2 * itemsize)) - 16))


def solve_whole(
    terms: WorkingSet, kernel: KernelMatrix, tol: float, monitor: Monitor
) -> tuple[bool, Array]:
    """As `solve_chunk`, for terms that make a single block."""
    gram = _block_matrix(len(terms), kernel, monitor)
    matrix, rows = kernel.nearby(terms.rows, monitor.control.workers)
    matrix.block(rows, rows, gram, monitor.control.workers)
    before, scores = terms.beta.copy(), terms.scores
    precise = solve_block(terms, gram, tol, monitor)
    change = terms.beta - before
    moved = change.nonzero()[0]
    add_lines(gram, moved, change[moved], 0, scores)
    terms.scores = scores
    return precise, matrix.errors(rows[moved], np.abs(change[moved]), rows)


def solve_chunk(
    chunk: WorkingSet, cache: RowCache, tol: float, monitor: Monitor
) -> tuple[bool, Array]:
    """Improve β and its scores until the violation is `tol`.

    Returns False to ask for float64, and a bound on the error that each score has gained.
    """
    size = min(BLOCK, largest_block(monitor.control.cache_bytes, cache.kernel.dtype.itemsize))
    state, yields = _Chunk(chunk, size), {False: math.inf, True: math.inf}
    last_hard_block, precise = monitor.hard_blocks + MOST_HARD_BLOCKS, True
    for _ in range(MOST_BLOCKS):
        local = yields[True] > yields[False] and 2 * state.n_free > size
        if local:
            state.keep_neighbours(cache)
        chosen, block, gradient = state.next_block()
        worst = block.violation(gradient)  # the chunk's too, since the block has its steepest
        if worst <= tol or monitor.limit or monitor.hard_blocks == last_hard_block:
            break
        gram = _block_matrix(len(block), cache.kernel, monitor)
        cache.square(chosen, gram)
        precise = solve_block(block, gram, max(0.5 * tol, BLOCK_REDUCTION * worst), monitor)
        moved, gain = state.take_over(chosen, block.beta, cache)
        precise = precise and (moved > 0 or local)
        if not precise:
            break
        yields[local] = gain / (moved + BLOCK_OVERHEAD)
        yields[not local] *= CURIOSITY
    return precise, cache.errors(state.travel)


class _Chunk:
    """A chunk's vectors in one table, so that each step between blocks is one compiled call."""

    def __init__(self, terms: WorkingSet, size: int) -> None:
        self._terms, self._size, n = terms, size, len(terms)
        vectors = terms.targets, terms.low, terms.high, terms.softness, terms.beta, terms.scores
        self._table = np.array([*vectors, terms.gradient(), np.zeros(n)])
        terms.beta, terms.scores = self._table[BETA], self._table[SCORE]
        self._free, (self._kept, self._was_kept) = terms.free(), np.zeros((2, n), bool)
        self._work, self._chosen = np.empty((2, n)), np.empty(n + 1, np.intp)
        self._block, self._change = np.empty((GRADIENT + 1, size)), np.empty(size)
        self._moved = np.empty(size, np.intp)
        self.n_free = int(np.count_nonzero(self._free))
        #: The sum of the sizes of each multiplier's moves.
        self.travel = self._table[TRAVEL]

    def keep_neighbours(self, cache: RowCache) -> None:
        """The terms most like the worst violator, among those that are not firmly at a bound."""
        urgency = self._terms.urgency(self._table[GRADIENT])
        worst = urgency.argmax(0, keepdims=True)
        likeness = cache.product(worst, ONE, self._free)
        _hide_settled(urgency, -urgency[worst[0]], likeness, self._kept)
        mark_largest(likeness, self._size - STEEPEST_AMONG_NEIGHBOURS, self._work[0], self._kept)

    def next_block(self) -> tuple[Array, WorkingSet, Array]:
        """The kept terms and the steepest others: their places, themselves, and their gradient."""
        terms, table, marks = self._terms, self._table, self._kept
        room, vectors = (
            self._size - int(np.count_nonzero(marks)),
            (terms.beta, terms.low, terms.high),
        )
        groups, self._was_kept[:] = len(terms.offset.totals), marks
        mark_steepest(table[GRADIENT], *vectors, groups, room, self._work, marks)
        chosen = self._chosen[: _gather(table, marks, self._chosen, self._block)]
        targets, low, high, softness, beta, scores, gradient = self._block[:, : len(chosen)]
        rows, offset, outside = terms.rows[chosen], terms.offset, terms.held_beside(beta)
        block = WorkingSet(rows, targets, low, high, softness, beta, scores, offset, outside)
        return chosen, block, gradient

    def take_over(self, chosen: Array, beta: Array, cache: RowCache) -> tuple[int, float]:
        """Apply a solved block. Returns how many multipliers moved, and the dual's gain."""
        table, free, terms = self._table, self._free, self._terms
        count, freed = _move(table, chosen, beta, free, self._moved, self._change)
        moved, change = self._moved[:count], self._change[:count]
        update = cache.product(moved, change, free)
        self.n_free += freed
        gain = _update(table, update, terms.penalised_offset(), moved, change)
        # Free multipliers go on into the next block, or the blocks would undo each other's work.
        _keep_free(chosen, free, self._was_kept, self._size // 2, self._kept)
        return count, gain


@compiled
def _hide_settled(urgency: Array, least: float, likeness: Array, marks: Array) -> None:
    for v in range(len(marks)):
        value = likeness[v]
        likeness[v], marks[v] = value if urgency[v] > least else -np.inf, False


@compiled
def _gather(table: Array, marks: Array, chosen: Array, block: Array) -> int:
    count = np.uint64(0)
    for v in range(len(marks)):
        chosen[count] = v
        count += np.uint64(marks[v])
    for line in range(len(block)):
        for k in range(count):
            block[line, k] = table[line, np.uint64(chosen[k])]
    return int(np.intp(count))


@compiled
def _move(
    table: Array, chosen: Array, beta: Array, free: Array, moved: Array, change: Array
) -> tuple[int, int]:
    """List the multipliers that have changed. Count them, and the gain in free ones."""
    count = freed = 0
    for k in range(len(chosen)):
        v = chosen[k]
        moved[count], change[count] = v, beta[k] - table[BETA, v]
        is_free = (beta[k] > table[LOW, v]) & (beta[k] < table[HIGH, v])
        table[TRAVEL, v] += abs(change[count])
        count, freed = count + (change[count] != 0), freed + int(is_free) - int(free[v])
        table[BETA, v], free[v] = beta[k], is_free
    return count, freed


@compiled
def _update(table: Array, update: Array, offset: float, moved: Array, change: Array) -> float:
    """Add to the scores, and return the dual's gain: the step times the mean of the gradients."""
    targets, softness, beta = table[TARGET], table[SOFTNESS], table[BETA]
    scores, gradient, gain = table[SCORE], table[GRADIENT], 0.0
    for k in range(len(moved)):
        gain += change[k] * gradient[moved[k]]
    for v in range(len(update)):
        scores[v] += update[v]
    for v in range(len(update)):
        gradient[v] = targets[v] - scores[v] - softness[v] * beta[v] - offset
    for k in range(len(moved)):
        gain += change[k] * gradient[moved[k]]
    return 0.5 * gain


@compiled
def _keep_free(chosen: Array, free: Array, was_kept: Array, most: int, marks: Array) -> None:
    """The newcomers first."""
    for turn in range(2):
        for v in chosen:
            if was_kept[v] == turn:
                marks[v] = free[v] & (most > 0)
                most -= marks[v]


def _block_matrix(size: int, kernel: KernelMatrix, monitor: Monitor) -> Array:
    return monitor.control.workers.scratch.array("block", (padded(size),) * 2, kernel.dtype)
