"""From the subproblems' solutions to a Model, and from a Model back to starting points."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.used_columns import sparse_row
from maxmargin.model.calibration import Calibration
from maxmargin.model.model import Model
from maxmargin.model.support import SPARSE_WEIGHTS, Support
from maxmargin.solvers.certificate import Certificate, combine, uncertified
from maxmargin.solvers.problem import Solution
from maxmargin.training.absent_classes import usable_offsets
from maxmargin.training.formulations import NuMargin
from maxmargin.training.hints import hints
from maxmargin.training.recipe import Recipe
from maxmargin.training.subproblems import Dataset, Subproblem

INDEFINITE = (
    "This kernel is not positive semidefinite, so no duality gap bounds the fit; "
    "the solver seeks a point that meets the optimality conditions."
)
ASSUMED_VALID = "The bound assumes that the supplied kernel is positive semidefinite."


def scales_of(recipe: Recipe, subproblems: list[Subproblem], solutions: list[Solution]) -> Array:
    """The factor between each solution and the model that users see."""
    solved, scale = zip(subproblems, solutions, strict=True), recipe.formulation.scale
    return np.array([1.0 if each.is_one_sided else scale(solution) for each, solution in solved])


def bare_model(
    data: Dataset, recipe: Recipe, subproblems: list[Subproblem], solutions: list[Solution]
) -> Model:
    """The model without its weights and support vectors: enough to turn scores into predictions."""
    offsets = np.array([solution.offsets.mean() for solution in solutions])
    one_vs_one = data.classes is not None and recipe.scheme == "one_vs_one"
    return Model(
        task=recipe.formulation.task,
        kernel=recipe.kernel,
        n_features=data.X.shape[-1],
        intercepts=scales_of(recipe, subproblems, solutions) * offsets + subproblems[0].shift,
        certificate=qualified([solution.certificate for solution in solutions], recipe),
        classes=data.classes,
        scheme="one_vs_one" if one_vs_one else "one_vs_rest",
        calibration=_logistic_calibration(recipe, len(subproblems)),
        n_rows=data.X.shape[0],
        class_weights=data.class_weights,
    )


def assemble(
    data: Dataset, recipe: Recipe, subproblems: list[Subproblem], solutions: list[Solution]
) -> Model:
    model = bare_model(data, recipe, subproblems, solutions)
    scales, support = scales_of(recipe, subproblems, solutions), None
    weights = _weights(solutions, scales, data.X, recipe) if recipe.kernel.is_linear else None
    solved = zip(subproblems, solutions, strict=True)
    if all(len(s.coefficients) for each, s in solved if len(each.rows)) and not recipe.penalty.l1:
        coefficients = [scale * s.coefficients for scale, s in zip(scales, solutions, strict=True)]
        support = _support(data, recipe, subproblems, coefficients)
    notes = (*model.certificate.notes, *hints(data, recipe, support, model.certificate))
    certificate = replace(model.certificate, notes=notes)
    return replace(model, certificate=certificate, weights=weights, support=support)


def _weights(solutions: list[Solution], scales: Array, X: Matrix, recipe: Recipe) -> Matrix:
    """Sparse only for a kernel estimator, whose `coef_` is sparse after a sparse fit anyway."""
    width, solved = X.shape[1], list(zip(scales, solutions, strict=True))
    entries = sum(width if s.columns is None else len(s.columns) for s in solutions)
    if recipe.keeps_vectors and is_sparse(X) and entries < SPARSE_WEIGHTS * width * len(solved):
        rows = [sparse_row(scale * s.weights, s.columns, width) for scale, s in solved]
        return scipy.sparse.vstack(rows, format="csr")
    weights = np.empty((len(solved), width))
    for line, (scale, solution) in zip(weights, solved, strict=True):
        line[:] = scale * solution.weights_on(None, width)
    return weights


def _logistic_calibration(recipe: Recipe, problems: int) -> Calibration | None:
    """The logistic loss makes each score a log-odds already."""
    if getattr(recipe.formulation, "loss", None) != "logistic":
        return None
    return Calibration.logistic(problems)


def qualified(parts: list[Certificate], recipe: Recipe) -> Certificate:
    """The subproblems' certificates as one, with what the kernel takes away from them."""
    if recipe.kernel.is_indefinite or recipe.invalid_kernel:
        parts = [uncertified(INDEFINITE, part) for part in parts]
    elif recipe.kernel.is_supplied:
        parts = [part if part.notes else replace(part, notes=(ASSUMED_VALID,)) for part in parts]
    return combine(parts)


def _support(
    data: Dataset, recipe: Recipe, subproblems: list[Subproblem], coefficients: list[Array]
) -> Support:
    used = np.zeros(len(data.y), bool)
    for subproblem, values in zip(subproblems, coefficients, strict=True):
        used[subproblem.rows[values != 0]] = True
    indices, counts = np.flatnonzero(used), None
    if data.classes is not None and recipe.scheme == "one_vs_one":
        indices = indices[np.argsort(data.y[indices], kind="stable")]
        counts = np.bincount(data.y[indices], minlength=len(data.classes))
    place = np.zeros(len(data.y), np.intp)
    place[indices] = np.arange(len(indices))

    table = np.zeros((len(subproblems) if counts is None else len(counts) - 1, len(indices)))
    for line, (subproblem, values) in enumerate(zip(subproblems, coefficients, strict=True)):
        nonzero = np.flatnonzero(values)
        lines: Array | int = line
        if counts is not None:
            assert subproblem.classes is not None
            later, earlier = subproblem.classes
            lines = np.where(subproblem.y[nonzero] > 0, earlier or 0, later - 1)
        table[lines, place[subproblem.rows[nonzero]]] = values[nonzero]

    vectors = None
    if recipe.keeps_vectors and not recipe.kernel.is_precomputed:
        vectors = data.X[indices]
        if recipe.kernel.function is None:
            vectors = vectors.astype(np.float64, copy=False)
    return Support(indices, vectors, table, counts)


def solutions_of(model: Model, subproblems: list[Subproblem], n_rows: int) -> list[Solution]:
    """The model, subproblem by subproblem. Multipliers that it does not record are 0."""
    support = model.support
    recorded = [] if support is None or support.indices is None else list(support.by_problem())
    solutions = []
    for k, subproblem in enumerate(subproblems):
        coefficients = np.zeros(max(n_rows, model.n_rows or 0))
        if recorded:
            assert support is not None
            assert support.indices is not None
            positions, values = recorded[k]
            coefficients[support.indices[positions]] = values
        weights, columns = None if model.weights is None else model.weights[k : k + 1], None
        if weights is not None:
            sparse = is_sparse(weights)
            weights, columns = (weights.data, weights.indices) if sparse else (weights[0], None)
        offsets, own = model.intercepts[k : k + 1] - subproblem.shift, coefficients[subproblem.rows]
        solutions.append(Solution(own, offsets, model.certificate, weights, columns))
    return solutions


def earlier_solutions(
    earlier: Model | None, data: Dataset, recipe: Recipe, subproblems: list[Subproblem]
) -> list[Solution | None]:
    """Starting points from a model of the same subproblems. Any start leads to the same optimum."""
    by_pairs = data.classes is not None and recipe.scheme == "one_vs_one"
    if earlier is None or (earlier.scheme == "one_vs_one") != by_pairs:
        return [None] * len(subproblems)
    has_other_width = earlier.weights is not None and earlier.n_features != data.X.shape[1]
    if has_other_width or len(earlier.intercepts) != len(subproblems):
        return [None] * len(subproblems)
    earlier = replace(earlier, intercepts=usable_offsets(earlier.intercepts))
    starts = solutions_of(earlier, subproblems, len(data.y))
    if not isinstance(recipe.formulation, NuMargin):
        return [*starts]
    totals = (recipe.formulation.totals(each.y, each.row_weights)[0] for each in subproblems)
    return [*map(unscaled, totals, starts)]


def unscaled(total: float, model: Solution) -> Solution:
    """A ν-classifier before it was scaled to a margin of 1, when each side summed to `total`."""
    factor = 2 * total / (np.abs(model.coefficients).sum() or 1.0)
    weights = None if model.weights is None else factor * model.weights
    offsets = factor * (model.offsets + np.array([-1, 1]))
    coefficients = factor * model.coefficients
    return replace(model, coefficients=coefficients, offsets=offsets, weights=weights)
