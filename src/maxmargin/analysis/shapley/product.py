"""The game of a kernel that is a product over the columns: RBF, Laplacian and χ².

With a_l and b_l the factors of player l at the row and at the background row, and δ = a − b,

    φ_j = δ_j ∫₀¹ Π_{l≠j} (b_l + t δ_l) dt.

Products from the left and from the right give every j at once, and never divide by a factor that
has underflowed. For n players the integrand is a polynomial, and Gauss–Legendre with ⌈n/2⌉ nodes is
exact. Far fewer usually are, to the last bit: no factor exceeds 1, so with D = Σ |δ_l| the errors
of a rule of q nodes add up to at most D^(2q+1) (q!)⁴ / ((2q + 1) (2q)!³).
"""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import roots_sh_legendre

from maxmargin.analysis.shapley.block import Block, Matches
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.compute.jit import compiled, compiled_part, inlined
from maxmargin.compute.kernels.distances.column import column_distance
from maxmargin.compute.kernels.kernel import SQUARED, Kernel
from maxmargin.compute.ragged import starts_of
from maxmargin.compute.scratch import Scratch
from maxmargin.compute.simd import LANES, exp2, fill, largest, load, maximum, store

# The error allowed to one vector's values, together: about the rounding of its kernel value.
NEGLIGIBLE = 2.0**-50
# Nodes taken at once. Their products are independent, which hides a multiplication's latency.
NODES = 4
# Larger rules are needed only past D = 180, and take up to seconds to find.
USUAL_NODES = 64
# No factor or product falls below 2 to this power, since subnormal numbers are slow.
LEAST_EXPONENT = -200.0
LEAST = 2.0**LEAST_EXPONENT


class ProductGame:
    def __init__(self, kernel: Kernel) -> None:
        assert kernel.family.column_distance is not None
        self._gamma, self._distance = kernel.gamma, kernel.family.column_distance

    def outside(self, block: Block, vectors: Matrix) -> Array:
        """The factor of the features that the block leaves out."""
        distances = block.sums_outside(vectors, 2 if self._distance == SQUARED else 1)
        return np.exp(-self._gamma * distances)

    def play(
        self, matches: Matches, panels: Array, outside: Array, shares: Array, scratch: Scratch
    ) -> None:
        n_rows, _, n_players = matches.lineups.shape
        factors = scratch.array("factors", (n_rows + 1, n_players, LANES), float)
        work = scratch.array("work", (n_players, 2 + NODES, LANES), float)
        game = *matches, panels, outside, self._distance, -self._gamma / math.log(2)
        if not _play(*game, *_rules(USUAL_NODES), factors, work, shares):
            shares.fill(0)
            _play(*game, *_rules(2 ** (n_players // 2).bit_length()), factors, work, shares)


@cache
def _rules(n_nodes: int) -> tuple[Array, Array, Array, Array]:
    """Rules of growing size, up to that many nodes or more, end to end: their starts, nodes and
    weights, and the largest D of each."""
    counts = [NODES]
    while counts[-1] < n_nodes:
        counts.append(NODES * math.ceil(1.3 * counts[-1] / NODES))
    nodes, weights = map(np.concatenate, zip(*map(roots_sh_legendre, counts), strict=True))
    return starts_of(np.array(counts)), nodes, weights, np.array(list(map(_reach, counts)))


def _reach(q: int) -> float:
    log_error = 4 * math.lgamma(q + 1) - math.log(2 * q + 1) - 3 * math.lgamma(2 * q + 1)
    return math.exp((math.log(NEGLIGIBLE) - log_error) / (2 * q + 1))


@compiled
def _play(
    rows: Array,
    background: Array,
    starts: Array,
    lineups: Array,
    sizes: Array,
    panels: Array,
    outside: Array,
    distance: int,
    scale: float,
    rule_starts: Array,
    nodes: Array,
    weights: Array,
    reaches: Array,
    factors: Array,
    work: Array,
    shares: Array,
) -> bool:
    """Whether the rules were large enough."""
    b = factors[len(rows)]
    for pack in range(len(panels)):
        for x in range(len(rows)):
            _factors(rows[x], panels[pack], starts, distance, scale, factors[x])
        for z in range(len(background)):
            _factors(background[z], panels[pack], starts, distance, scale, b)
            for x in range(len(rows)):
                lineup, size, constant = lineups[x, z], sizes[x, z], load(outside, pack * LANES)
                for k in range(size, len(lineup)):
                    constant = constant * load(b, lineup[k] * LANES) + LEAST
                spread, highest = _gather(factors[x], b, lineup, size, work)
                if size * largest(constant * highest) < NEGLIGIBLE:
                    continue
                rule, widest = 0, largest(spread)
                while (
                    widest > reaches[rule]
                    and 2 * (rule_starts[rule + 1] - rule_starts[rule]) < size
                ):
                    rule += 1
                    if rule == len(reaches):
                        return False
                for q in range(rule_starts[rule], rule_starts[rule + 1], NODES):
                    _integrate(
                        nodes[q:], weights[q:], constant, lineup, size, work, shares[pack, x]
                    )
    return True


@compiled_part
def _factors(
    row: Array, panel: Array, starts: Array, distance: int, scale: float, out: Array
) -> None:
    for player in range(len(starts) - 1):
        total = fill(panel, 0)
        for feature in range(starts[player], starts[player + 1]):
            total = total + column_distance(row[feature], load(panel, feature * LANES), distance)
        store(out, player * LANES, exp2(maximum(scale * total, LEAST_EXPONENT)))


# A player's line of `work` holds b, δ, and the product from the left at each node.
LINE = (2 + NODES) * LANES


@inlined
def _gather(a: Array, b: Array, lineup: Array, size: int, work: Array) -> tuple[Any, Any]:
    """Write b and δ. Return D, and the highest value that the product can take."""
    spread, highest = fill(a, 0), fill(a, 1)
    for k in range(size):
        at_x, at_z = load(a, lineup[k] * LANES), load(b, lineup[k] * LANES)
        store(work, k * LINE, at_z)
        store(work, k * LINE + LANES, at_x - at_z)
        spread = spread + maximum(at_x - at_z, at_z - at_x)
        highest = highest * maximum(at_x, at_z) + LEAST
    return spread, highest


@inlined
def _integrate(
    nodes: Array,
    weights: Array,
    constant: Any,
    lineup: Array,
    size: int,
    work: Array,
    shares: Array,
) -> None:
    """Add the terms of the first four nodes to every player's share."""
    t0, t1, t2, t3 = nodes[0], nodes[1], nodes[2], nodes[3]
    p0 = p1 = p2 = p3 = constant
    for at in range(0, size * LINE, LINE):
        b, delta = load(work, at), load(work, at + LANES)
        store(work, at + 2 * LANES, p0)
        store(work, at + 3 * LANES, p1)
        store(work, at + 4 * LANES, p2)
        store(work, at + 5 * LANES, p3)
        p0, p1 = p0 * (b + t0 * delta) + LEAST, p1 * (b + t1 * delta) + LEAST
        p2, p3 = p2 * (b + t2 * delta) + LEAST, p3 * (b + t3 * delta) + LEAST
    p0, p1 = fill(work, weights[0]), fill(work, weights[1])
    p2, p3 = fill(work, weights[2]), fill(work, weights[3])
    for k in range(size - 1, -1, -1):
        at, share = k * LINE, lineup[k] * LANES
        b, delta = load(work, at), load(work, at + LANES)
        others = p0 * load(work, at + 2 * LANES) + p1 * load(work, at + 3 * LANES)
        others = others + p2 * load(work, at + 4 * LANES) + p3 * load(work, at + 5 * LANES)
        store(shares, share, load(shares, share) + delta * others)
        p0, p1 = p0 * (b + t0 * delta) + LEAST, p1 * (b + t1 * delta) + LEAST
        p2, p3 = p2 * (b + t2 * delta) + LEAST, p3 * (b + t3 * delta) + LEAST
