"""The look that the plots share. Nothing here changes Matplotlib's global settings."""

from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from maxmargin.messages import label_text

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
PALETTE = (BLUE, ORANGE, GREEN, PINK, "#e69f00", "#56b4e9", "#f0e442")
# A binary problem's positive and negative sides. Among many classes, two may look alike.
SIDE_COLOURS = ORANGE, BLUE
INK, GREY = "#222222", "#6b6b6b"
# In inches.
FIGURE_SIZE = (6.4, 4.4)
# A longer label would push the plot out of its figure.
LONGEST_LABEL = 24
# Beside two more columns of a legend.
LONGEST_KEY = 14


def class_colours(count: int) -> list[str]:
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colour) for colour in colormaps["turbo"].resampled(count)(range(count))]


def clipped(label: Any, longest: int) -> str:
    """A user's label on one line. Long names often differ only at one end, so both are kept."""
    text = label_text(label)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return "".join(c if c.isprintable() else " " for c in text)


def literal(label: Any, longest: int = LONGEST_LABEL) -> str:
    """A user's label as text that Matplotlib draws as it is, and not as mathematics."""
    return clipped(label, longest).replace("$", r"\$")


def side_names(positive: Any, negative: Any) -> tuple[str, str]:
    other = "the rest" if negative is None else f"class {literal(negative, LONGEST_KEY)}"
    return f"class {literal(positive, LONGEST_KEY)}", other


def finish(ax: Axes, title: str, xlabel: str, ylabel: str) -> Axes:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", color=INK)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, **settings: Any) -> None:
    ax.legend(fontsize="small", framealpha=0.9, edgecolor="none", columnspacing=1.2, **settings)
