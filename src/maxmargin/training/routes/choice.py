"""The choice between the two routes for rows in memory."""

from maxmargin.compute.arrays import Matrix
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.threads import Workers
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.routes.linear import LinearRoute

Route = KernelRoute | LinearRoute


def route_for(X: Matrix, recipe: Recipe, workers: Workers) -> Route:
    if recipe.has_weights:
        return LinearRoute(X, recipe)
    return KernelRoute(kernel_matrix(recipe.kernel, X, workers), workers)
