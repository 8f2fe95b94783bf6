"""Conformal limits for a regression, from the errors on held-out rows."""

import math
from fractions import Fraction

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.model.decision import Interval


def fewest_errors(level: float) -> int:
    """With fewer, even the largest is exceeded too often."""
    share = Fraction(str(level))
    return math.ceil(share / (1 - share))


def conformal_interval(errors: Array, level: float) -> Interval:
    """A new error that is exchangeable with these n is as likely to take any of n + 1 ranks, so it
    is at most the ⌈(n + 1)·level⌉-th smallest with probability `level` or more."""
    rank = math.ceil((len(errors) + 1) * Fraction(str(level)))  # 100 × 0.55 is over 55 in floats
    return Interval(level, float(np.partition(np.abs(errors), rank - 1)[rank - 1]))
