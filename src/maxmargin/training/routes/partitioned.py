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
from maxmargin.solvers.partitioned.shard_terms import Part
from maxmargin.solvers.problem import Offset, Problem, Solution
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.choice import Route
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.routes.linear import LinearRoute
from maxmargin.training.subproblems import BinaryTask, Dataset, SummarisedDataset, signed_tasks

#: A shard's terms of one problem, and their rows. None if it has none.
OwnProblem = Callable[[Shard], tuple[Problem, Design] | None]


def partitioned_route(data: Dataset, recipe: Recipe) -> Route:
    if isinstance(data, SummarisedDataset):
        return PartitionedLinearRoute(data, recipe)
    return KernelRoute(PartitionedKernel.of(recipe.kernel, data.X))


class PartitionedLinearRoute(LinearRoute):
    """The tasks here are those of a summary of the labels. Each shard makes its own from them."""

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

    def share(self, tasks: list[BinaryTask], control: Control) -> tuple[Control, int]:
        return control, 1

    def _is_narrow(self, task: BinaryTask) -> bool:
        return False

    def _solve_centred(
        self, recipe: Recipe, task: BinaryTask, control: Control, start: Solution | None
    ) -> Solution:
        own = partial(_own_problem, self._preparation, recipe, task.sides, task.shift)
        make_part = partial(_part, own)
        offset = Offset(recipe.offset_scaling)
        return solve_partitioned(self._rows, make_part, offset, recipe.penalty, control, start)

    def _cost_of(
        self, error: float, task: BinaryTask, problem: Problem, solution: Solution, control: Control
    ) -> float:
        """Each shard adds up its own rows' share, since `problem` is only the summary's."""
        own = partial(_own_problem, self._preparation, self._recipe, task.sides, task.shift)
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


def _part(own_problem: OwnProblem, shard: Shard) -> Part | None:
    own = own_problem(shard)
    return own and Part(*own, shard.workers)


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
    sides: tuple[int, int | None] | None,
    shift: float,
    shard: Shard,
) -> tuple[Problem, Design] | None:
    if shard.y is None:
        return None
    task = _own_task(preparation, recipe, sides, shift, shard)
    if len(task.rows) == 0:
        return None
    X = shard.derived(preparation.name, preparation.steps)
    if len(task.rows) < X.shape[0]:
        X = shard.keep("task", _as_designed(X[task.rows]))
    else:
        task = task.take(np.argsort(task.rows))
    return task.problem(recipe), Design(X)


def _own_task(
    preparation: _Preparation,
    recipe: Recipe,
    sides: tuple[int, int | None] | None,
    shift: float,
    shard: Shard,
) -> BinaryTask:
    classes, y, weights = preparation.classes, np.asarray(shard.y), shard.weights
    if classes is None:
        rows = np.flatnonzero(weights > 0)
        return BinaryTask(rows, y[rows] - shift, weights[rows])
    data = Dataset(shard.X, classes.searchsorted(y), weights, classes, preparation.class_weights)
    return next(task for task in signed_tasks(data, recipe) if task.sides == sides)
