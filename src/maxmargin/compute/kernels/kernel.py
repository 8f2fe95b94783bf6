"""A kernel function and its parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

KernelName = Literal["linear", "rbf", "poly", "sigmoid", "precomputed", "callable"]


@dataclass(frozen=True)
class Kernel:
    """linear x·z; rbf exp(−γ‖x − z‖²); poly (γ x·z + coef0)^degree; sigmoid tanh(γ x·z + coef0)."""

    name: KernelName = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    @property
    def is_indefinite(self) -> bool:
        """Whether its matrices can have negative eigenvalues, so that duality bounds nothing."""
        return self.name == "sigmoid" or (self.name == "poly" and self.coef0 < 0)

    @property
    def is_supplied(self) -> bool:
        """Whether the user computes the values, so that we must assume them valid."""
        return self.name in ("precomputed", "callable")
