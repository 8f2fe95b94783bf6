"""The two routes from a task to a solution. Each prepares the data once, for all of its tasks."""

from maxmargin.compute.arrays import Matrix
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.training.recipe import Recipe
from maxmargin.training.routes.kernel import KernelRoute
from maxmargin.training.routes.linear import LinearRoute

Route = KernelRoute | LinearRoute


def route_for(X: Matrix, recipe: Recipe) -> Route:
    if recipe.kernel.is_linear:
        return LinearRoute(X, recipe)
    return KernelRoute(kernel_matrix(recipe.kernel, X))
