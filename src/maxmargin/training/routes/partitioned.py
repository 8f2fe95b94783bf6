"""The routes for rows that lie on a cluster's workers."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from maxmargin.compute.arrays import Array, Matrix
from maxmargin.compute.centring import sample_rows, shifted
from maxmargin.compute.design import Design
from maxmargin.compute.partitioned.kernel import PartitionedKernel
from maxmargin.compute.partitioned.rows import PartitionedRows
from maxmargin.compute.partitioned.shard import Shard, Step
from maxmargin.solvers.control import Control
from maxmargin.solvers.partitioned.linear import solve_partitioned
from maxmargin.solvers.partitioned.shard_terms import ShardTerms
from maxmargin.solvers.problem import Offset, Problem, Solution
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.choice import Route
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.routes.linear import LinearRoute
from maxmargin.training.subproblems import (
    Dataset,
    Subproblem,
    SummarisedDataset,
    signed_subproblems,
)

#: A shard's terms of one problem, and their rows. None if it has none.
OwnProblem = Callable[[Shard], tuple[Problem, Design] | None]


def partitioned_route(data: Dataset, recipe: Recipe) -> Route:
    if isinstance(data, SummarisedDataset):
        return PartitionedLinearRoute(data, recipe)
    return KernelRoute(PartitionedKernel.of(recipe.kernel, data.X))


class PartitionedLinearRoute(LinearRoute):
    """Its subproblems are those of the summary, and each shard makes its own from them."""

    def __init__(self, data: SummarisedDataset, recipe: Recipe) -> None:
        self._rows: PartitionedRows = data.X
        self._recipe = recipe
        super().__init__(sample_rows(self._rows), recipe)
        steps: list[Step] = [*self._rows.steps]
        if self._centre is not None:
            steps.append(partial(shifted, shift=self._centre))
        self._preparation = _Preparation(
            uuid.uuid4().hex, (*steps, _as_designed), data.classes, data.class_weights
        )

    def share(self, subproblems: list[Subproblem], control: Control) -> tuple[Control, int]:
        return control, 1

    def _is_narrow(self, subproblem: Subproblem) -> bool:
        return False

    def _solve_centred(
        self, recipe: Recipe, subproblem: Subproblem, control: Control, start: Solution | None
    ) -> Solution:
        own = partial(_own_problem, self._preparation, recipe, subproblem.classes, subproblem.shift)
        make_terms = partial(_shard_terms, own)
        offset = Offset(recipe.offset_scaling)
        return solve_partitioned(self._rows, make_terms, offset, recipe.penalty, control, start)

    def _cost_of(
        self,
        error: float,
        subproblem: Subproblem,
        problem: Problem,
        solution: Solution,
        control: Control,
    ) -> float:
        """Each shard adds up its own rows' share, since `problem` is only the summary's."""
        own = partial(
            _own_problem,
            self._preparation,
            self._recipe,
            subproblem.classes,
            subproblem.shift,
        )
        return sum(self._rows.each(_cost_on_shard, own, solution, error))


@dataclass(frozen=True, eq=False)
class _Preparation:
    """What a shard needs to make its rows and labels into a `Dataset` of its own."""

    name: str
    steps: tuple[Step, ...]
    classes: Array | None
    class_weights: Array | None


def _as_designed(X: Matrix) -> Matrix:
    """Whatever copy `Design` would make is made first, so that the shard can keep it on disk."""
    return Design(X).matrix


def _shard_terms(own_problem: OwnProblem, shard: Shard) -> ShardTerms | None:
    own = own_problem(shard)
    return own and ShardTerms(*own, shard.workers)


def _cost_on_shard(
    shard: Shard, own_problem: OwnProblem, solution: Solution, error: float
) -> float:
    shard.state = None  # the solver is done, and its vectors make room for these
    if (own := own_problem(shard)) is None:
        return 0.0
    problem, X = own
    assert solution.weights is not None
    scores = problem.with_offsets(X.times(solution.weights, shard.workers), solution.offsets)
    return problem.loss.value(scores + error) - problem.loss.value(scores)


def _own_problem(
    preparation: _Preparation,
    recipe: Recipe,
    pair: tuple[int, int | None] | None,
    shift: float,
    shard: Shard,
) -> tuple[Problem, Design] | None:
    if shard.y is None:
        return None
    subproblem = _own_subproblem(preparation, recipe, pair, shift, shard)
    if len(subproblem.rows) == 0:
        return None
    X = shard.derived(preparation.name, preparation.steps)
    if len(subproblem.rows) < X.shape[0]:
        X = shard.keep("task", _as_designed(X[subproblem.rows]))
    else:
        subproblem = subproblem.take(np.argsort(subproblem.rows))
    return subproblem.problem(recipe), Design(X)


def _own_subproblem(
    preparation: _Preparation,
    recipe: Recipe,
    pair: tuple[int, int | None] | None,
    shift: float,
    shard: Shard,
) -> Subproblem:
    classes, y, weights = preparation.classes, np.asarray(shard.y), shard.sample_weights
    if classes is None:
        rows = np.flatnonzero(weights > 0)
        return Subproblem(rows, y[rows] - shift, weights[rows])
    data = Dataset(shard.X, classes.searchsorted(y), weights, classes, preparation.class_weights)
    return next(
        subproblem for subproblem in signed_subproblems(data, recipe) if subproblem.classes == pair
    )
