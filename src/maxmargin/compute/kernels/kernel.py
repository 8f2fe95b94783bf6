"""A kernel, and the one table of what each family of kernels is.

It loads no numerical library, since the command line's help lists the families.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

# The function f of an `Expansion` is a power, given by its degree, or one of these.
RBF, SIGMOID = -1, -2
# What a column adds to a distance: (x − z)², |x − z|, or (x − z)² / (x + z).
SQUARED, ABSOLUTE, CHI_SQUARED = range(3)


@dataclass(frozen=True)
class Kernel:
    """One of `FAMILIES`, with its parameters. These fields are part of the model file's format."""

    name: str = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    def __post_init__(self) -> None:
        if self.name not in FAMILIES:
            raise ValueError(f"there is no kernel {self.name!r:.40}")

    @property
    def family(self) -> "Family":
        return FAMILIES[self.name]

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters that its family uses, by name."""
        return {name: getattr(self, name) for name in self.family.parameters}

    @property
    def is_linear(self) -> bool:
        """Whether a model has weights, and so takes the linear solvers."""
        return self.name == "linear"

    @property
    def is_precomputed(self) -> bool:
        """Whether X holds the kernel's values, one column for each training row."""
        return self.name == "precomputed"

    @property
    def is_supplied(self) -> bool:
        """Whether the user computes the values, so that we must assume them valid."""
        family = self.family
        return not (family.expansion or family.values or family.own_distance or family.is_tanimoto)

    @property
    def is_indefinite(self) -> bool:
        """Whether its matrices can have negative eigenvalues, so that duality bounds nothing."""
        return not self.family.is_definite(self)


class Family(NamedTuple):
    """All that the package knows of one kind of kernel. docs/extending.md shows how to add one."""

    #: Those of "gamma", "degree" and "coef0" that it uses.
    parameters: tuple[str, ...] = ()
    #: Its loop. Either (f, scale, coef0) for the compiled loops of `Expansion`, or a function
    #: (kernel, A, B) that gives a row of values for each row of A, and is safe for threads. An
    #: expansion's γ must act through scale² alone, and in proportion.
    expansion: Callable[[Kernel], tuple[int, float, float]] | None = None
    values: Callable[[Kernel, Any, Any], Any] | None = None
    #: With neither, it has the loops of its `column_distance`, or those of Tanimoto's ratio.
    is_tanimoto: bool = False
    #: Whether its matrices are positive semidefinite. None is certified unless they are.
    is_definite: Callable[[Kernel], bool] = lambda kernel: True
    #: The typical size of what γ multiplies, from the columns' means and variances.
    gamma_unit: Callable[[Any, Any], float] | None = None
    #: Whether its values lie within ±1.
    is_bounded: bool = False
    #: Whether it depends on x − x′ alone, and falls from 1 towards 0 as that grows.
    is_stationary: bool = False
    #: Whether it is exp(−γ‖x − x′‖²), so that any number of columns act as their norm.
    is_gaussian: bool = False
    #: If it is exp(−γ Σ d(x_l, x′_l)), and so a product over the columns, that d.
    column_distance: int | None = None
    #: Whether it is defined on negative entries.
    takes_negatives: bool = True
    #: How the command line scales a table's numbers for it, unless it is told.
    scaling: Literal["standard", "maxabs", "none"] = "standard"
    #: If its models are polynomials in the columns, their degree.
    polynomial_degree: Callable[[Kernel], int] | None = None
    #: (kernel, X, support vectors) to its values, in the operators of an ONNX graph's tensor X.
    onnx: Callable[[Kernel, Any, Any], Any] | None = None

    @property
    def own_distance(self) -> int | None:
        """Its `column_distance`, unless inner products give that."""
        return None if self.column_distance == SQUARED else self.column_distance

    @property
    def decays(self) -> bool:
        """Whether it is 1 for equal rows, and falls towards 0 with some distance between them."""
        return self.is_stationary or self.column_distance is not None


def _mean_square(means: Any, variances: Any) -> float:
    return float(variances.sum() + means @ means)


def _onnx_product(kernel: Kernel, X: Any, vectors: Any) -> Any:
    return X @ (kernel.gamma * vectors.T) + float(kernel.coef0)


def _onnx_rbf(kernel: Kernel, X: Any, vectors: Any) -> Any:
    center = vectors.mean(axis=0)  # far from the origin, the three terms would cancel
    X, vectors = X - center, vectors - center
    norms = (X * X).sum() * float(kernel.gamma) + kernel.gamma * (vectors**2).sum(axis=1)
    return (X @ (2 * kernel.gamma * vectors.T) - norms).apply("Exp")


def _onnx_tanimoto(kernel: Kernel, X: Any, vectors: Any) -> Any:
    shared = X @ vectors.T
    either = (X * X).sum() + (vectors**2).sum(axis=1) - shared
    are_empty = either.apply("LessOrEqual", 0.0).as_float()
    return (shared + are_empty) / (either + are_empty)


FAMILIES = {
    # x·x′
    "linear": Family(
        expansion=lambda k: (1, 1.0, 0.0),
        polynomial_degree=lambda k: 1,
        onnx=lambda k, X, vectors: X @ vectors.T,
    ),
    # exp(−γ‖x − x′‖²)
    "rbf": Family(
        ("gamma",),
        expansion=lambda k: (RBF, math.sqrt(2 * k.gamma / math.log(2)), 0.0),
        gamma_unit=lambda means, variances: variances.sum(),
        is_bounded=True,
        is_stationary=True,
        is_gaussian=True,
        column_distance=SQUARED,
        onnx=_onnx_rbf,
    ),
    # (γ x·x′ + coef0)^degree
    "poly": Family(
        ("gamma", "degree", "coef0"),
        expansion=lambda k: (k.degree, math.sqrt(k.gamma), k.coef0),
        is_definite=lambda k: k.coef0 >= 0,
        gamma_unit=_mean_square,
        polynomial_degree=lambda k: k.degree,
        onnx=lambda k, X, vectors: _onnx_product(k, X, vectors).apply("Pow", float(k.degree)),
    ),
    # tanh(γ x·x′ + coef0)
    "sigmoid": Family(
        ("gamma", "coef0"),
        expansion=lambda k: (SIGMOID, math.sqrt(k.gamma), k.coef0),
        is_definite=lambda k: False,
        gamma_unit=_mean_square,
        is_bounded=True,
        onnx=lambda k, X, vectors: _onnx_product(k, X, vectors).apply("Tanh"),
    ),
    # exp(−γ Σ |x − x′|)
    "laplacian": Family(
        ("gamma",),
        is_bounded=True,
        is_stationary=True,
        column_distance=ABSOLUTE,
    ),
    # exp(−γ Σ (x − x′)² / (x + x′))
    "chi2": Family(
        ("gamma",),
        is_bounded=True,
        column_distance=CHI_SQUARED,
        takes_negatives=False,
        scaling="maxabs",
    ),
    # x·x′ / (‖x‖² + ‖x′‖² − x·x′). It is definite on all real rows, being the sum of the powers
    # of x·x′ / (‖x‖² + ‖x′‖²), which is. Empty rows, with 1 among themselves, add a block of ones.
    "tanimoto": Family(is_tanimoto=True, is_bounded=True, scaling="none", onnx=_onnx_tanimoto),
    "precomputed": Family(),
    "callable": Family(),
}


def built_in_kernels() -> list[str]:
    """The names of those that we compute."""
    return [name for name in FAMILIES if not Kernel(name).is_supplied]


def kernels_with_a_feature_space() -> list[str]:
    """The built-in ones, other than the linear, that are definite at the default parameters."""
    kernels = map(Kernel, built_in_kernels())
    return [kernel.name for kernel in kernels if not (kernel.is_linear or kernel.is_indefinite)]
