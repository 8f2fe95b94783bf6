"""The scores that a batch's solutions give to other rows of the same matrix."""

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.gram import Gram
from maxmargin.compute.ragged import cuts
from maxmargin.compute.threads import Workers
from maxmargin.training.assembly import intercepts_of, scales_of
from maxmargin.training.batch.batch import Batch
from maxmargin.training.batch.solutions import Solutions

# One thread's share of kernel values: about a millisecond.
VALUES_AT_ONCE = 1 << 20


def scores_on_gram(
    gram: Gram, batch: Batch, solutions: Solutions, wanted: tuple[Array, Array], workers: Workers
) -> Array | None:
    """Each subproblem's scores at its own list of rows, end to end. `wanted` is (starts, rows).

    None if the matrix is not accurate enough, or a general solver's weights are more so.
    """
    subproblems, (starts, rows) = batch.subproblems, wanted
    gammas, layers = batch.readings(np.arange(len(subproblems)))
    if not gram.serves(gammas.max()) or (batch.recipe.kernel.is_linear and solutions.general):
        return None
    counts, scales = starts[1:] - starts[:-1], scales_of(batch.recipe, solutions)
    scores = np.zeros(len(rows))

    def add(span: slice) -> None:
        edges = slice(span.start, span.stop + 1)
        models = subproblems.starts[edges], subproblems.rows, solutions.coefficients
        gram.add_scores(gammas[span], layers[span], models, (starts[edges], rows), scores)

    workers.map(add, cuts(subproblems.sizes * counts, VALUES_AT_ONCE))
    if (scales != 1).any():
        scores *= scales.repeat(counts)
    scores += intercepts_of(subproblems, solutions, scales).repeat(counts)
    return scores
