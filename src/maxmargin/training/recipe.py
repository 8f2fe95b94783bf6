"""What to train, and within what limits."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers
from maxmargin.solvers.control import Control, Observer
from maxmargin.solvers.kernel.solver import solve_kernel
from maxmargin.solvers.linear.solver import solve_linear
from maxmargin.solvers.problem import Penalty, Solution
from maxmargin.training.formulations import Formulation

# The linear estimators' `tol` is ten times smaller than the kernel machines', and is a bound on the
# gap. The optimality conditions, in units of the score, are held to this multiple of it.
VIOLATION_PER_TOL = 100.0
# However loose the gap, a margin stays right to a tenth.
LOOSEST_VIOLATION = 0.1


@dataclass(frozen=True)
class Recipe:
    """Everything about a fit but its data and its limits: the problem, and the method."""

    formulation: Formulation
    kernel: Kernel = field(default_factory=Kernel)
    #: ∞ for a free offset, 0 for none, or the constant feature of a penalised one.
    offset_scaling: float = math.inf
    penalty: Penalty = field(default_factory=Penalty)
    #: "one_vs_one", "one_vs_rest", or "crammer_singer" (linear only).
    scheme: str = "one_vs_one"
    #: Whether a linear model keeps its support vectors' rows. A kernel model always does.
    keeps_vectors: bool = True
    #: Whether a supplied kernel was seen not to be positive semidefinite.
    invalid_kernel: bool = False
    #: Replaced by the stochastic and perceptron estimators.
    linear_solver: Callable[..., Solution] = solve_linear
    kernel_solver: Callable[..., Solution] = solve_kernel
    #: False for a method that minimises nothing, so that no gap can be certified.
    has_objective: bool = True
    #: If set, the model is a sum over this many rows alone (see `nystroem`).
    landmarks: int | None = None
    #: Whether the linear kernel is taken as any other, and its weights are left to be derived.
    weights_are_implied: bool = False

    @property
    def has_weights(self) -> bool:
        return self.kernel.is_linear and not self.weights_are_implied

    @property
    def is_exact(self) -> bool:
        """Whether its solvers go to the optimum, wherever they start and in any order of rows."""
        return self.linear_solver is solve_linear and self.kernel_solver is solve_kernel

    def with_C(self, C: float) -> "Recipe":
        formulation: Any = self.formulation
        return replace(self, formulation=replace(formulation, C=C))


@dataclass(frozen=True)
class Limits:
    """The user's tolerances and budgets. They become a `Control` when the fit starts."""

    tol: float = 1e-3
    violation_tol: float = 1e-3
    max_iter: float = math.inf
    max_time: float = math.inf
    #: In MB.
    cache_size: float = 200

    def for_linear(self) -> "Limits":
        return replace(self, violation_tol=min(VIOLATION_PER_TOL * self.tol, LOOSEST_VIOLATION))

    def control(self, workers: Workers, observer: Observer | None = None) -> Control:
        """The clock starts now."""
        deadline, cache_bytes = time.monotonic() + self.max_time, int(self.cache_size * 2**20)
        return Control(
            self.tol, self.violation_tol, self.max_iter, deadline, cache_bytes, workers, observer
        )


def offset_scaling(parameters: Mapping[str, Any]) -> float:
    """`Recipe.offset_scaling`, from an estimator's parameters."""
    if not parameters.get("fit_intercept", True):
        return 0.0
    # A free offset is the same whatever the constant feature's value.
    penalised = parameters.get("penalized_intercept")
    return float(parameters.get("intercept_scaling", 1)) if penalised else math.inf
