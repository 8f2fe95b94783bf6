"""Compiled loops that turn inner products into kernel values. `expansion` defines the form."""

import math
from typing import Any

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled, inlined
from maxmargin.compute.kernels.kernel import RBF, SIGMOID
from maxmargin.compute.simd import exp2, load_wide, maximum, store, wide_lanes

TANH_SCALE = -2 / math.log(2)
# From here on, tanh is −1 to the last bit.
LARGEST_EXPONENT = 64.0
# A float32 sum moves into float64 after this many terms, before its own rounding shows.
TERMS_IN_FLOAT32 = 96


@inlined
def kernel_function(u: Any, form: int) -> Any:
    if form == RBF:
        return exp2(u)
    if form == SIGMOID:
        return 2.0 / (exp2(-maximum(u * -TANH_SCALE, -LARGEST_EXPONENT)) + 1.0) - 1.0
    power = u * 0.0 + 1.0
    for _ in range(form):
        power = power * u
    return power


@compiled
def apply_kernel_function(values: Array, form: int) -> None:
    """f in place, on a flat array whose length is a whole number of wide packs."""
    for at in range(0, len(values), wide_lanes(values)):
        store(values, at, kernel_function(load_wide(values, at), form))
