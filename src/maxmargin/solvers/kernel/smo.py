"""Sequential minimal optimisation on a block whose kernel matrix is in memory.

With g the gradient of the dual, a step raises β_i and lowers β_j by the same amount, which keeps
their sum. i has the largest g among the multipliers that can rise. j, among those that can fall,
gives the largest gain (g_i − g_j)² / (K_ii + K_jj − 2 K_ij): Fan, Chen and Lin's second-order rule.
The violation is the largest such g_i − g_j, and is 0 at the optimum.

Each step is two sweeps of vector instructions. A multiplier at a bound is hidden from a sweep by
adding an infinity to its gradient.
"""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.simd import (
    REGISTER_BYTES,
    fill,
    lane_numbers,
    largest,
    load,
    maximum,
    store,
    where_greater,
)

#: The block's matrix and work vectors are padded to a multiple of this.
PADDING = REGISTER_BYTES // 4
#: Rows of `work`: the gradient, the diagonal, for each of two groups the two masks, and the least
#: curvature that each term can resolve. That is its own, so that one huge row slows no other pair.
FLATTEST, WORK_ROWS = 6, 7


@compiled
def smo(
    gram: Array,
    gradient: Array,
    beta: Array,
    low: Array,
    high: Array,
    softness: Array,
    groups: int,
    tol: float,
    most_steps: int,
    resolution: float,
    work: Array,
) -> tuple[int, bool]:
    """Improve β in place. Return the number of steps, and whether the violation fell to `tol`.

    With two groups, rising and falling terms keep their own sums, and take turns. `resolution` is
    the rounding of the matrix's entries: a smaller curvature than that is not believed.
    """
    size, width, lanes = len(beta), gram.shape[1], REGISTER_BYTES // gram.itemsize
    for t in range(width):
        work[0, t] = gradient[t] if t < size else 0.0
        work[1, t] = gram[t, t] + softness[t] if t < size else 1.0
        work[FLATTEST, t] = 1.0
        for row in range(2, FLATTEST):
            work[row, t] = -np.inf
        if t < size:
            work[FLATTEST, t] = max(resolution * abs(gram[t, t]), 1e-30)
            masks = 4 if groups == 2 and high[t] == 0 else 2
            work[masks, t] = 0.0 if beta[t] < high[t] else -np.inf
            work[masks + 1, t] = 0.0 if beta[t] > low[t] else -np.inf

    numbers, nothing = lane_numbers(fill(work, 0)), fill(work, -np.inf)
    zeros = fill(work, 0)
    i = j = np.intp(0)
    steps = settled = turn = 0
    step = 0.0
    while settled < groups and steps < most_steps:
        turn = (turn + 1) % groups
        masks = 2 + 2 * turn
        # Apply the last step to the gradient while looking for the next i.
        best, place, places = nothing, zeros, numbers
        for t in range(0, width, lanes):
            g = load(work, t) - step * (load(gram, i * width + t) - load(gram, j * width + t))
            store(work, t, g)
            rise = g + load(work, masks * width + t)
            place, best = where_greater(rise, best, places, place), maximum(rise, best)
            places = places + lanes
        top = largest(best)
        i, step = np.intp(largest(where_greater(top + zeros, best, zeros, place))), 0.0

        best, place, places, steepest = zeros, zeros, numbers, zeros
        for t in range(0, width, lanes):
            slope = maximum(top - load(work, t) + load(work, (masks + 1) * width + t), zeros)
            curvature = load(work, width + t) + work[1, i] - 2.0 * load(gram, i * width + t)
            flattest = maximum(load(work, FLATTEST * width + t), work[FLATTEST, i])
            gain = slope * slope / maximum(curvature, flattest)
            place, best = where_greater(gain, best, places, place), maximum(gain, best)
            places, steepest = places + lanes, maximum(slope, steepest)
        if not (largest(steepest) > tol and largest(best) > 0):
            settled += 1
            continue
        j = np.intp(largest(where_greater(largest(best) + zeros, best, zeros, place)))

        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        pair_curvature = np.float64(work[1, i]) + work[1, j] - 2.0 * gram[i, j]
        pair_curvature = max(pair_curvature, work[FLATTEST, i], work[FLATTEST, j])
        step = min((np.float64(top) - work[0, j]) / pair_curvature, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        work[0, i] -= step * softness[i]
        work[0, j] += step * softness[j]
        work[masks, i], work[masks + 1, i] = 0.0 if beta[i] < high[i] else -np.inf, 0.0
        work[masks, j], work[masks + 1, j] = 0.0, 0.0 if beta[j] > low[j] else -np.inf
        steps, settled = steps + 1, 0
    return steps, settled == groups
