"""What validation adds to a fitted model: a moved boundary, or limits around its predictions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Threshold:
    """Records that a two-class model's boundary was moved after the fit.

    The model's intercept has the move in it already. So the sign of the score still decides, in
    every library and format, and only what speaks of the fit itself needs to know.
    """

    #: The fitted score at which the boundary now lies, and which the intercept has lost.
    shift: float
    #: What it maximises on held-out rows. None if it was given as a probability.
    metric: str | None = None


@dataclass(frozen=True)
class Interval:
    """A prediction ± `half_width` held at least the share `level` of the held-out targets."""

    level: float
    half_width: float
