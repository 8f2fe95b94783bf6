"""What one column adds to the distance between two rows."""

from typing import Any

from maxmargin.compute.jit import inlined
from maxmargin.compute.kernels.kernel import ABSOLUTE, SQUARED
from maxmargin.compute.simd import least_normal, maximum, minimum


@inlined
def column_distance(x: Any, z: Any, distance: int) -> Any:
    """d(x, z), of which one at least is a pack."""
    difference = x - z
    if distance == SQUARED:
        return difference * difference
    if distance == ABSOLUTE:
        return abs(difference)
    # The last term makes 0/0 into 0, and changes no sum that counts.
    return difference * difference / (z + (x + least_normal(difference)))


@inlined
def column_overlap(x: Any, z: Any, distance: int) -> Any:
    """|x| + |z| − d(x, z) for a scalar x, where d is `ABSOLUTE` or `CHI_SQUARED`.

    It is 0 if either is, so sparse rows need it only where both have an entry.
    """
    if distance == ABSOLUTE:
        zero = x - x
        return minimum(maximum(z, minimum(x, zero)), maximum(x, zero)) * (2.0 if x > 0 else -2.0)
    twice = x + x
    return (twice + twice) * z / (z + (x if x > 0 else type(x)(1)))
