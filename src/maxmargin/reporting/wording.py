"""Numbers and users' names as a page shows them."""

import math
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from maxmargin.compute.arrays import Array
from maxmargin.reporting.style import clipped

# A line of a telephone's screen, or two in a table.
LONGEST_NAME = 30
# Cutting a name that is only this much too long would cost more sense than it saves room.
SPARED = 1.5
# A tooltip is no place for a whole document.
LONGEST_TOOLTIP = 400
UNDEFINED = "–"
# With six more digits, that is all of float64's.
MOST_SHARED = 1e10


def number(value: Any, digits: int = 4) -> str:
    if value is None or value != value:
        return UNDEFINED
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return f"{value:,}".replace("-", "−")
    if not isinstance(value, float):
        return str(value)
    if 1e7 <= abs(value) < 1e12:  # in full, a table of them would be too wide for a telephone
        unit, letter = (1e6, "M") if abs(value) < 1e9 else (1e9, "B")
        return number(value / unit, digits) + letter
    is_long = 10**digits - 0.5 <= abs(value) < 1e7
    text = f"{value:,.0f}" if is_long else f"{value + 0.0:,.{digits}g}"
    return text.replace("inf", "∞").replace("-", "−")


def shared_digits(values: Array) -> int:
    """How many leading digits the values have in common, as years do. Those tell none apart."""
    ratio = abs(values.mean()) / (values.std() or math.inf)
    return int(math.log10(np.clip(ratio, 1, MOST_SHARED)))


def brief(count: int) -> str:
    """In four characters, for a narrow cell."""
    if count < 10_000:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.2g}M"


def fixed(value: float | None, digits: int = 2) -> str:
    """For a column of figures that have no unit, and are near 1."""
    if value is None or abs(value) >= 1e4:
        return number(value)
    return f"{value:,.{digits}f}".replace("-", "−")


def signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value, 3)


def percent(share: float | None, digits: int = 1) -> str:
    """With more digits where fewer would round a few rows away, to 0% or 100%."""
    if share is None or share != share:
        return UNDEFINED
    if share in (0, 1):
        return f"{share:.0%}"
    if (rest := min(share, 1 - share)) > 0:
        digits = max(digits, min(4, math.ceil(-math.log10(200 * rest))))
    return f"{share:,.{digits}%}".replace("-", "−")


def level(share: float) -> str:
    """A share that the user chose, such as a confidence."""
    return f"{100 * share:.10g}%"


def name(label: Any, longest: int = LONGEST_NAME) -> Markup:
    """A user's text, escaped. A long one is cut short, and none can turn its sentence around."""
    whole = clipped(label, LONGEST_TOOLTIP)
    if len(whole) > SPARED * longest:
        return Markup('<bdi title="{}">{}</bdi>').format(whole, clipped(label, longest))
    return escape(whole) if whole.isascii() else Markup("<bdi>{}</bdi>").format(whole)
