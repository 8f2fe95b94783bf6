"""A kernel model's values: every support vector's game, a block at a time, on all threads."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Protocol

import numpy as np

from maxmargin.analysis.shapley.block import Block, Matches, in_packs
from maxmargin.analysis.shapley.polynomial import PolynomialGame
from maxmargin.analysis.shapley.product import ProductGame
from maxmargin.analysis.shapley.tanimoto import TanimotoGame
from maxmargin.compute.arrays import Array, Matrix, spans
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.scratch import Scratch
from maxmargin.compute.simd import LANES
from maxmargin.compute.threads import Workers
from maxmargin.model.batches import entries_a_row, rows_in

# The entries of a block's lineups, and of the shares that are held at once (16 MB).
ENTRIES = 1 << 21
# A block's rows, and its background rows. Each one's factors then serve this many games.
SIDE = 64
# Sparse rows have few features in common, so a larger block would be mostly zeros.
SPARSE_SIDE = 8
# One thread's turn, in players of one game: about 2 ms.
TURN = 1 << 20


class Game(Protocol):
    def outside(self, block: Block, vectors: Matrix) -> Array:
        """One number a vector, that stands for all which the block's players cannot change."""

    def play(
        self, matches: Matches, panels: Array, outside: Array, shares: Array, scratch: Scratch
    ) -> None:
        """Add each vector's Shapley values to `shares`, summed over the background."""


def _game(kernel: Kernel, owners: Array, *matrices: Matrix) -> Game:
    if kernel.family.column_distance is not None:
        return ProductGame(kernel)
    if kernel.family.polynomial_degree:
        return PolynomialGame(kernel)
    return TanimotoGame(owners, *matrices)


def add_kernel_values(
    kernel: Kernel,
    vectors: Matrix,
    coefficients: Matrix,
    X: Matrix,
    background: Matrix,
    owners: Array,
    values: Array,
    workers: Workers,
    advance: Callable[[float], None],
) -> None:
    """`coefficients` is CSR, with a row for each vector and a column for each score, and `values`
    has the shape (rows, players, scores). `advance` is told how many rows' worth has been done."""
    game, count = _game(kernel, owners, vectors, X, background), background.shape[0]
    for rows, others in _blocks(X, background):
        block = Block(rows_in(X, rows), rows_in(background, others), owners)
        n_rows, n_others, n_players = block.matches.lineups.shape
        held = max(1, ENTRIES // max(n_rows * n_players, block.matches.rows.shape[1], 1) // LANES)
        for span in spans(vectors.shape[0], held * LANES):
            if n_players:
                own = rows_in(coefficients, span)
                scores = np.unique(own.indices)  # in one-vs-one, few of them
                shares = _shares(game, block, rows_in(vectors, span), workers)
                weighted = np.tensordot(own[:, scores].toarray(), shares, (0, 0)) / count
                values[rows, block.players[:, None], scores] += weighted.transpose(1, 2, 0)
            advance(n_rows * n_others / count * (span.stop - span.start) / vectors.shape[0])


def _blocks(X: Matrix, background: Matrix) -> Iterator[tuple[slice, slice]]:
    filled = SPARSE_SIDE * (entries_a_row(X) + entries_a_row(background) + 1)
    side = SPARSE_SIDE if filled < X.shape[1] else SIDE
    side = min(side, math.isqrt(ENTRIES // min(filled, X.shape[1])) or 1)
    return product(spans(X.shape[0], side), spans(background.shape[0], side))


def _shares(game: Game, block: Block, vectors: Matrix, workers: Workers) -> Array:
    """Of shape (vectors, rows, players)."""
    panels, outside = block.panels(vectors), in_packs(game.outside(block, vectors)[:, None])
    matches, shape = block.matches, (len(block.matches.rows), len(block.players))
    shares = workers.scratch.array("shares", (len(panels), LANES, *shape), float)

    def play(packs: slice) -> None:
        own = workers.scratch.array("packed shares", (len(panels[packs]), *shape, LANES), float)
        own.fill(0)
        game.play(matches, panels[packs], outside[packs], own, workers.scratch)
        shares[packs] = own.transpose(0, 3, 1, 2)

    workers.map(play, spans(len(panels), max(1, TURN // (LANES * matches.lineups.size))))
    return shares.reshape(-1, *shape)[: vectors.shape[0]]
