"""Solves a chunk of the dual by blocks: the middle level of `solver`.

There are two ways to choose a block. The steepest multipliers make quick progress while many are
far from their optimum. But where a kernel is local, each multiplier is coupled to its neighbours,
and a block of neighbours settles in one go what scattered blocks would pass back and forth. The
way that lately gained more for its cost is the one taken.
"""

import math

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.matrix import KernelMatrix
from maxmargin.compute.kernels.row_cache import RowCache, add_lines
from maxmargin.solvers.control import Monitor
from maxmargin.solvers.kernel.block import padded, solve_block
from maxmargin.solvers.kernel.working_set import Slopes, WorkingSet, largest, steepest, violation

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


def largest_block(cache_bytes: int, itemsize: int) -> int:
    """The most multipliers whose matrix takes no more than half of the budget."""
    return max(SMALLEST_BLOCK, min(WHOLE_BLOCK, math.isqrt(cache_bytes // (2 * itemsize)) - 16))


def solve_whole(terms: WorkingSet, kernel: KernelMatrix, tol: float, monitor: Monitor) -> bool:
    """As `solve_chunk`, for terms that make a single block."""
    gram = _block_matrix(len(terms), kernel, monitor)
    kernel.block(terms.rows, terms.rows, gram, monitor.control.workers)
    before, scores = terms.beta.copy(), terms.scores
    precise = solve_block(terms, gram, tol, monitor)
    change = terms.beta - before
    moved = change.nonzero()[0]
    add_lines(gram, moved, change[moved], 0, scores)
    terms.scores = scores
    return precise


def solve_chunk(chunk: WorkingSet, cache: RowCache, tol: float, monitor: Monitor) -> bool:
    """Improve β and its scores until the violation is `tol`. False asks for float64."""
    size = min(BLOCK, largest_block(monitor.control.cache_bytes, cache.kernel.dtype.itemsize))
    kept, free = np.zeros(0, np.intp), chunk.free()
    yields = {False: math.inf, True: math.inf}
    last_hard_block = monitor.hard_blocks + MOST_HARD_BLOCKS
    for _ in range(MOST_BLOCKS):
        slopes = chunk.slopes()
        worst = violation(slopes)
        if worst <= tol or monitor.limit or monitor.hard_blocks == last_hard_block:
            break
        local = yields[True] > yields[False] and 2 * int(np.count_nonzero(free)) > size
        if local:
            kept = _neighbours(chunk, slopes, free, cache, size - STEEPEST_AMONG_NEIGHBOURS)
        chosen = steepest(slopes, size, kept)
        block = chunk.take(chosen)
        gradient, gram = block.gradient(), _block_matrix(len(block), cache.kernel, monitor)
        cache.square(chosen, gram)
        precise = solve_block(block, gram, max(0.5 * tol, BLOCK_REDUCTION * worst), monitor)

        change = block.beta - chunk.beta[chosen]
        moved = change.nonzero()[0]
        chunk.beta[chosen], free[chosen] = block.beta, block.free()
        update = cache.product(chosen[moved], change[moved], busy=free)
        chunk.scores += update
        if not precise or (len(moved) == 0 and not local):
            return False
        gain = change @ (gradient - 0.5 * (update[chosen] + block.softness * change))
        yields[local] = gain / (len(moved) + BLOCK_OVERHEAD)
        yields[not local] *= CURIOSITY
        # Free multipliers go on into the next block, or the blocks would undo each other's work.
        kept = chosen[free[chosen]][-(size // 2) :]
    return True


def _neighbours(
    chunk: WorkingSet, slopes: list[Slopes], free: Array, cache: RowCache, count: int
) -> Array:
    """The terms most like the worst violator, among those that are not firmly at a bound."""
    urgency = chunk.urgency(slopes, free)
    worst = np.array([urgency.argmax()])
    likeness = cache.product(worst, np.ones(1))
    return largest(np.where(urgency > -urgency[worst], likeness, -np.inf), count)


def _block_matrix(size: int, kernel: KernelMatrix, monitor: Monitor) -> Array:
    return monitor.control.workers.scratch.array("block", (padded(size),) * 2, kernel.dtype)
