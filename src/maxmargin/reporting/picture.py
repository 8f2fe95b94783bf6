"""A plot as an image inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# In inches. At either size the text is legible on a telephone; three small ones fill a wide page.
SMALL, LARGE = (3.9, 3.2), (5.2, 4.0)
# The browser draws the text, so that every script has a font; ids do not vary from run to run.
SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "maxmargin"}


def picture(draw: Callable[..., Any], *arguments: Any, size: tuple[float, float] = SMALL) -> str:
    """A data address. As an image, an SVG can neither run nor fetch anything."""
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The user's own style, perhaps dark or set in TeX, is not the page's.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SVG_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots(), *arguments)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
