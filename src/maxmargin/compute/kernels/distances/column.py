"""What one column adds to the distance between two rows."""

from typing import Any

from maxmargin.compute.jit import inlined
from maxmargin.compute.kernels.kernel import ABSOLUTE, SQUARED
from maxmargin.compute.simd import maximum

# Added to χ²'s denominator, it makes 0/0 into 0 and changes no sum that counts.
TINY = 1e-300


@inlined
def column_distance(x: Any, z: Any, distance: int) -> Any:
    """For float64, of which one at least is a pack."""
    difference = x - z
    if distance == SQUARED:
        return difference * difference
    if distance == ABSOLUTE:
        return maximum(difference, -difference)
    return difference * difference / (x + z + TINY)
