"""Which compiled method suits a batch, and how its subproblems are shared among threads.

Whatever changes a computed value is decided from the data alone, never from the number of threads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.kernels.gram import Gram, gram_of
from maxmargin.compute.ragged import cuts
from maxmargin.solvers.batch.on_gram import solve_on_gram
from maxmargin.solvers.batch.problems import Problems, Results
from maxmargin.solvers.control import Control
from maxmargin.training.batch.batch import Batch
from maxmargin.training.recipe import Recipe

#: One Gram matrix for all, one for each pair of groups of classes, or no compiled method.
Way = Literal["gram", "pair grams", None]

# Up to this many rows, their whole Gram matrix costs less than the general solver's rounds.
FEW_ROWS = 1024
# Beyond that, it must serve this many solves of its own size.
LEAST_REUSE = 3
# Classes are grouped up to about this many rows, so that two groups' matrix stays in cache.
GROUP_ROWS = 384
# The rows of a pair of classes up to which a matrix repays a single solve.
LARGEST_PAIR = 1536
# A linear problem has a matrix of low rank, on which SMO is quick up to this many terms only.
FEW_LINEAR_TERMS = 320
# A job's size, in Σ rows² over its solves: some milliseconds. Less than the second is not worth a
# thread. A solve costs at least as much as one of `LEAST_ROWS`.
JOB_WORK, LEAST_JOB_WORK, LEAST_ROWS = 4e6, 1e5, 24
# Jobs for each thread, so that none is left with a long one at the end.
JOBS_A_THREAD = 4


@dataclass(frozen=True, eq=False)
class Job:
    """Some of a batch's subproblems, in increasing order, and the method that takes them."""

    chosen: Array
    method: Callable[[Problems, Control], Results]


def way_for(batch: Batch, X: Matrix, cache_bytes: int, has_gram: bool) -> Way:
    recipe, subproblems, n = batch.recipe, batch.subproblems, X.shape[0]
    kernel, formulation = recipe.kernel, recipe.formulation
    if not _has_plain_dual(batch.recipe_at(0)):
        return None
    largest = int(subproblems.sizes.max())
    solves = batch.rungs * len(subproblems)
    if kernel.is_linear and not _suits_row_space(X, largest, formulation.terms_per_row, solves):
        return None
    reuse = batch.rungs * float(np.square(subproblems.sizes, dtype=float).sum()) / n**2
    fits = 8 * n * n <= cache_bytes
    if has_gram or (fits and (n <= FEW_ROWS or reuse >= LEAST_REUSE or kernel.is_supplied)):
        return "gram"
    shared = batch.rungs * subproblems.fits >= LEAST_REUSE
    if subproblems.per_fit > 1 and recipe.scheme == "one_vs_one" and kernel.function is None:
        return "pair grams" if shared or largest <= LARGEST_PAIR else None
    return None


def suits_layers(recipe: Recipe, n_rows: int) -> bool:
    """Whether subsets of the columns should each get a layer of one Gram matrix."""
    kernel, terms = recipe.kernel, n_rows * recipe.formulation.terms_per_row
    is_small = terms <= FEW_LINEAR_TERMS if kernel.is_linear else n_rows <= FEW_ROWS
    return is_small and kernel.family.expansion is not None and _has_plain_dual(recipe)


def _has_plain_dual(recipe: Recipe) -> bool:
    """Whether its dual is a quadratic programme that is sure to have an optimum."""
    kernel, formulation = recipe.kernel, recipe.formulation
    if formulation.is_squared and (kernel.is_supplied or kernel.is_indefinite):
        return False
    is_soft = getattr(formulation, "C", 1.0) < math.inf
    return recipe.is_exact and is_soft and formulation.has_hinges and not recipe.penalty.l1


def _suits_row_space(X: Matrix, rows: int, terms_per_row: int, solves: int) -> bool:
    if rows * terms_per_row <= FEW_LINEAR_TERMS:
        return True
    return 2 * X.shape[1] >= rows and (not is_sparse(X) or rows <= FEW_ROWS)


def jobs_on(gram: Gram, batch: Batch, chosen: Array, threads: Callable[[], int]) -> list[Job]:
    work = batch.rungs * np.maximum(batch.subproblems.sizes[chosen], LEAST_ROWS) ** 2.0
    total, parts = work.sum(), [chosen]
    if len(chosen) > 1 and total > LEAST_JOB_WORK:
        share = min(JOB_WORK, max(total / (JOBS_A_THREAD * threads()), LEAST_JOB_WORK / 2))
        parts = [chosen[span] for span in cuts(work, share)]
    return [Job(part, partial(_on_gram, gram, *batch.readings(part))) for part in parts]


def pair_jobs(X: Matrix, batch: Batch, chosen: Array, cache_bytes: int) -> tuple[list[Job], int]:
    """A job for each pair of groups of classes, the largest first; and how many fit at once."""
    subproblems = batch.subproblems
    assert subproblems.sides is not None
    assert subproblems.class_sizes is not None
    sizes = subproblems.class_sizes
    groups = cuts(sizes, GROUP_ROWS)
    group_of = np.repeat(np.arange(len(groups)), [span.stop - span.start for span in groups])
    later, earlier = group_of[subproblems.sides[chosen % subproblems.per_fit]].T
    keys = later * len(groups) + earlier
    order = np.argsort(keys.astype(np.min_scalar_type(len(groups) ** 2)), kind="stable")
    edges = np.flatnonzero(np.diff(keys[order])) + 1
    firsts, rows_in = order[np.append(0, edges)], np.bincount(group_of, sizes)
    rows = rows_in[later[firsts]] + rows_in[earlier[firsts]] * (later != earlier)[firsts]
    parts, fitting = np.split(chosen[order], edges), 8 * rows**2 <= cache_bytes
    jobs = [
        Job(parts[k], partial(_on_own_gram, X, batch, parts[k], cache_bytes))
        for k in np.argsort(-rows, kind="stable")
        if fitting[k]
    ]
    return jobs, max(1, int(cache_bytes // (8 * rows[fitting].max(initial=1) ** 2)))


def _on_gram(
    gram: Gram, gammas: Array, layers: Array, problems: Problems, control: Control
) -> Results:
    if not gram.serves(gammas.max()):
        return Results.empty(problems)
    return solve_on_gram(problems, gram, gammas, layers, control)


def _on_own_gram(
    X: Matrix, batch: Batch, chosen: Array, cache_bytes: int, problems: Problems, control: Control
) -> Results:
    used = np.zeros(X.shape[0], bool)
    used[problems.rows] = True
    rows = np.flatnonzero(used)
    # Permuted labels can spread two classes over all the rows.
    if 8 * len(rows) ** 2 > cache_bytes:
        return Results.empty(problems)
    gram = gram_of(batch.recipe.kernel, X, control.workers, rows, is_temporary=True)
    own = replace(problems, rows=(used.cumsum() - 1)[problems.rows])
    return _on_gram(gram, *batch.readings(chosen), own, control)
