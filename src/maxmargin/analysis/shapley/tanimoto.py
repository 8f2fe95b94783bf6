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
from maxmargin.compute.simd import LANES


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
        _play(rows, background, lineups, sizes, panels, outside, reciprocals, steps, shares)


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
    shares: Array,
) -> None:
    for vector in range(len(panels) * LANES):
        pack, lane = divmod(vector, LANES)
        s, size = panels[pack, :, lane], outside[pack, 0, lane]
        for bit in range(len(s)):
            size += s[bit]
        for z in range(len(background)):
            both, either = 0.0, size
            for bit in range(len(s)):
                both += s[bit] * background[z, bit]
                either += (1 - s[bit]) * background[z, bit]
            P, Q, step = both if size else 1.0, int(either), steps[int(size == 0)]
            for x in range(len(rows)):
                differing, row = lineups[x, z, : sizes[x, z]], rows[x]
                slope = rises = falls = 0.0
                for bit in differing:
                    slope += s[bit] * (2 * row[bit] - 1)
                    rises += (1 - s[bit]) * row[bit]
                    falls += (1 - s[bit]) * (1 - row[bit])
                ups, downs = int(rises), int(falls)
                shared = _along_walk(Q, ups, downs, reciprocals, 1.0, 0.0)
                up = _along_walk(Q, ups - 1, downs, step, P, slope) if ups else 0.0
                down = _along_walk(Q - 1, ups, downs - 1, step, P, slope) if downs else 0.0
                values = -down, up, -shared, shared
                for bit in differing:
                    shares[pack, x, bit, lane] += values[int(2 * s[bit] + row[bit])]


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
