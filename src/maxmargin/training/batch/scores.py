"""The scores that a batch's solutions give to other rows of the same matrix."""

from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled_sums
from maxmargin.compute.kernels.gram import Gram, Lists
from maxmargin.compute.ragged import cuts
from maxmargin.compute.row_loops import row_dot
from maxmargin.compute.threads import Workers
from maxmargin.training.batch.batch import Batch
from maxmargin.training.batch.engine import Engine
from maxmargin.training.batch.solutions import Solutions

# One thread's share of kernel values: about a millisecond.
VALUES_AT_ONCE = 1 << 20


def scores_at(
    engine: Engine, batch: Batch, solutions: Solutions, wanted: Lists, workers: Workers
) -> Array | None:
    """Each subproblem's scores at its own list of rows, end to end. `wanted` is (starts, rows).

    None if only its fit's Model can give them.
    """
    if engine.gram is not None:
        return _on_gram(engine.gram, batch, solutions, wanted, workers)
    if solutions.weights is None or solutions.general:
        return None
    scores, (starts, rows) = np.empty(len(wanted[1])), wanted
    _score_lists(*engine.design.rows, starts, rows, solutions.weights, scores)
    intercepts = solutions.intercepts(batch.recipe, batch.subproblems.shifts)
    return np.asarray(scores + intercepts.repeat(np.diff(starts)))


@compiled_sums
def _score_lists(
    places: Array,
    features: Any,
    values: Array,
    starts: Array,
    rows: Array,
    weights: Array,
    scores: Array,
) -> None:
    for p in range(len(weights)):
        for k in range(starts[p], starts[p + 1]):
            scores[k] = row_dot(places, features, values, rows[k], weights[p])


def _on_gram(
    gram: Gram, batch: Batch, solutions: Solutions, wanted: Lists, workers: Workers
) -> Array | None:
    """None if the matrix is not accurate enough, or a general solver's weights are more so."""
    subproblems, (starts, rows) = batch.subproblems, wanted
    gammas, layers = batch.readings(np.arange(len(subproblems)))
    if not gram.serves(gammas.max()) or (batch.recipe.has_weights and solutions.general):
        return None
    counts, scales = starts[1:] - starts[:-1], solutions.scales(batch.recipe)
    scores = np.zeros(len(rows))

    def add(span: slice) -> None:
        edges = slice(span.start, span.stop + 1)
        models = subproblems.starts[edges], subproblems.rows, solutions.coefficients
        gram.add_scores(gammas[span], layers[span], models, (starts[edges], rows), scores)

    workers.map(add, cuts(subproblems.sizes * counts, VALUES_AT_ONCE))
    if (scales != 1).any():
        scores *= scales.repeat(counts)
    scores += solutions.intercepts(batch.recipe, subproblems.shifts).repeat(counts)
    return scores
