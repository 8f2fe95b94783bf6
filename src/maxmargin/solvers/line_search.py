"""The minimum of a convex function of one step, by Newton's method inside a bracket."""

import math
from collections.abc import Callable

# Enough to widen the bracket across the whole useful range of floats, and then to halve it.
MOST_TRIALS = 100
# Where Newton's guess is unusable the step grows by the first factor; it is so past the second.
WIDENING, LONGEST_LEAP = 4.0, 1e3


def minimise_along(derivatives: Callable[[float], tuple[float, float]], precision: float) -> float:
    """`derivatives(step)` gives the slope and the curvature; the slope at 0 is negative."""
    below, above, step = 0.0, math.inf, 1.0
    for _ in range(MOST_TRIALS):
        slope, curvature = derivatives(step)
        if slope == 0:
            return step
        below, above = (step, above) if slope < 0 else (below, step)
        guess = step - slope / curvature if curvature > 0 else math.nan
        if abs(guess - step) <= precision * step:
            return guess
        if above - below <= precision * below:
            return step
        # Where the function is nearly straight, Newton's guess can be absurdly far.
        if not below < guess < min(above, LONGEST_LEAP * step):
            guess = min(WIDENING * below, (below + above) / 2) if below else above / WIDENING
        step = guess
    return below
