"""The game of the Tanimoto kernel on bits: P / Q, the sizes of x ∩ s and of x ∪ s.

A bit that the vector s has moves P alone, and any other moves Q alone. So at each t the two are
independent, E[P] is linear in t, and there are only four kinds of player:

    a bit of s      ± ∫₀¹ E[1/Q] dt
    any other bit   ± ∫₀¹ E[P] E[1/(Q + 1) − 1/Q] dt,  with Q counted without that bit

with + for a bit that the row sets, and − for one that the background row sets. As t grows, Q walks
up and down by single steps in a random order, so both integrals are sums over that walk's levels.
"""

import numpy as np

from maxmargin.analysis.shapley.block import Block, Matches
from maxmargin.analysis.shapley.players import NoClosedFormError
from maxmargin.compute.arrays import EPSILON, Array, Matrix, is_sparse
from maxmargin.compute.jit import compiled, compiled_part
from maxmargin.compute.scratch import Scratch
from maxmargin.compute.simd import LANES, fill, load, store

# The lines of `work`: the bits of s; P and Q at the background row; what P gains on the way to the
# row; and Q's steps.
SIZE, BOTH, EITHER, SLOPE, UPS, DOWNS = range(6)


class TanimotoGame:
    def __init__(self, owners: Array, *matrices: Matrix) -> None:
        entries = (X.data if is_sparse(X) else X for X in matrices)
        are_bits = all(((own == 0) | (own == 1)).all() for own in entries)
        if not are_bits or np.bincount(owners).max() > 1:
            raise NoClosedFormError(
                "the tanimoto kernel is explained only where every column is one bit, 0 or 1; "
                "the linear, rbf, poly, laplacian and chi2 kernels take any columns"
            )

    def outside(self, block: Block, vectors: Matrix) -> Array:
        """The bits of each vector that the block leaves out."""
        return block.sums_outside(vectors, 1)

    def play(
        self, matches: Matches, panels: Array, outside: Array, shares: Array, scratch: Scratch
    ) -> None:
        levels = np.arange(panels.shape[1] + int(outside.max()) + 3)
        reciprocals = (levels > 0) / levels.clip(1)
        # Against an empty vector the kernel is 1 at Q = 0, and 0 elsewhere.
        steps = np.diff([reciprocals, levels == 0])
        rows, background, _, lineups, sizes = matches
        tables = reciprocals, steps, np.empty((DOWNS + 1, LANES)), np.empty((2, 2, LANES))
        _play(rows, background, lineups, sizes, panels, outside, *tables, shares)


@compiled
def _play(
    rows: Array,
    background: Array,
    lineups: Array,
    sizes: Array,
    panels: Array,
    outside: Array,
    reciprocals: Array,
    steps: Array,
    work: Array,
    kinds: Array,
    shares: Array,
) -> None:
    for pack in range(len(panels)):
        panel, size = panels[pack], load(outside, pack * LANES)
        for bit in range(len(panel)):
            size = size + load(panel, bit * LANES)
        store(work, SIZE * LANES, size)
        for z in range(len(background)):
            both, either = fill(panel, 0), size
            for bit in range(len(panel)):
                s = load(panel, bit * LANES)
                both, either = both + background[z, bit] * s, either + background[z, bit] * (1 - s)
            store(work, BOTH * LANES, both)
            store(work, EITHER * LANES, either)
            for x in range(len(rows)):
                differing, row, own = lineups[x, z, : sizes[x, z]], rows[x], shares[pack, x]
                slope = ups = downs = fill(panel, 0)
                for bit in differing:
                    s, is_set = load(panel, bit * LANES), row[bit]
                    slope = slope + (2 * is_set - 1) * s
                    ups, downs = ups + is_set * (1 - s), downs + (1 - is_set) * (1 - s)
                store(work, SLOPE * LANES, slope)
                store(work, UPS * LANES, ups)
                store(work, DOWNS * LANES, downs)
                for lane in range(LANES):
                    _four_values(work[:, lane], reciprocals, steps, kinds[:, :, lane])
                for bit in differing:
                    s, kind = load(panel, bit * LANES), 2 * LANES * int(row[bit])
                    value = (1 - s) * load(kinds, kind) + s * load(kinds, kind + LANES)
                    store(own, bit * LANES, load(own, bit * LANES) + value)


@compiled_part
def _four_values(counts: Array, reciprocals: Array, steps: Array, out: Array) -> None:
    """`out[i, j]` is for a bit that is i in the row, and j in the vector."""
    Q, ups, downs = int(counts[EITHER]), int(counts[UPS]), int(counts[DOWNS])
    P, step = (counts[BOTH], steps[0]) if counts[SIZE] else (1.0, steps[1])
    out[1, 1] = _along_walk(Q, ups, downs, reciprocals, 1.0, 0.0)
    out[0, 1] = -out[1, 1]
    out[1, 0] = _along_walk(Q, ups - 1, downs, step, P, counts[SLOPE]) if ups else 0.0
    out[0, 0] = -_along_walk(Q - 1, ups, downs - 1, step, P, counts[SLOPE]) if downs else 0.0


@compiled_part
def _along_walk(first: int, ups: int, downs: int, f: Array, P: float, slope: float) -> float:
    """∫₀¹ (P + slope · t) E[f(Q)] dt, for a walk from Q = first.

    Of its m steps let k be the fewer, up or down. By the reflection principle, the time that it
    spends r levels beyond its two ends is S(k − r), where S(J) = Σ_{i≤J} u_i and
    u_i = C(m + 1, i) / ((m + 1) C(m, k)). The integral of t − ½ over that time is the level's
    distance from the first less that from the last, times Σ_{J≤k−r} (S(J) + S(J − 1)) / (2m + 4).
    The sums are taken by parts, from the largest u_i down, until the rest cannot show.
    """
    m, last = ups + downs, first + ups - downs
    low, high = min(first, last), max(first, last)
    values = lateness = 0.0
    for level in range(low, high + 1):
        values += f[level]
        lateness += f[level] * (abs(level - first) - abs(level - last))
    u = 1 / (max(ups, downs) + 1)
    time, moment, summed_lateness = u * values, u * lateness, lateness
    for i in range(min(ups, downs), 0, -1):
        u *= i / (m + 2 - i)
        if u * m * m < EPSILON:
            break
        low, high = low - 1, high + 1
        values += f[low] + f[high]
        lateness += (f[high] - f[low]) * (last - first)
        time += u * values
        moment += u * (2 * summed_lateness + lateness)
        summed_lateness += lateness
    return (P + slope / 2) * time + slope * moment / (2 * m + 4)
