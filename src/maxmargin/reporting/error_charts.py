"""The plots of where a model fails. The page's own text names the classes, so none is drawn."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from maxmargin.compute.arrays import Array
from maxmargin.reporting.style import BLUE, GREY, INK, ORANGE, finish, legend

# A curve keeps a point for each step of this length, which is under a pixel or two.
CURVE_STEP = 0.006
FAINT = "#c9ced4"
BINS = 40
# A few far rows would squeeze the rest into one bar, so the end bars also hold this share.
TAIL = 0.005
DOTS = {"s": 9, "color": BLUE, "alpha": 0.45, "linewidths": 0}


class Curve(NamedTuple):
    """One class against the rest. Without a colour, it is one of a crowd."""

    x: Array
    y: Array
    colour: str | None


def draw_roc(ax: Axes, curves: list[Curve]) -> Axes:
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    _curves(ax, curves)
    return finish(ax, "ROC", "Other rows raised in error", "Rows of the class found")


def draw_precision_recall(ax: Axes, curves: list[Curve], chance: float | None) -> Axes:
    if chance is not None:
        ax.axhline(chance, color=GREY, linestyle="--", linewidth=1)
    _curves(ax, curves)
    return finish(ax, "Precision and recall", "Rows of the class found", "Right when named")


def _curves(ax: Axes, curves: list[Curve]) -> None:
    for is_crowd, width in ((True, 0.7), (False, 1.8)):
        own = [curve for curve in curves if (curve.colour is None) == is_crowd]
        lines, colours = list(map(_thinned, own)), [curve.colour or FAINT for curve in own]
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=width))
    _shares(ax)


def _thinned(curve: Curve) -> Array:
    points = np.column_stack([curve.x, curve.y])
    travelled = np.abs(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1).cumsum()
    kept = np.unique(travelled // CURVE_STEP, return_index=True)[1]
    return np.asarray(points[[*kept, -1]])


def _shares(ax: Axes) -> None:
    ax.set(xlim=(-0.02, 1.03), ylim=(-0.02, 1.03))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def draw_calibration(ax: Axes, claimed: Array, observed: Array, limits: Array) -> Axes:
    """`limits` are the lower and the upper one of each observed share."""
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.vlines(claimed, *limits, color=BLUE, alpha=0.35, linewidth=3)
    ax.plot(claimed, observed, "o", color=BLUE, markersize=5)
    _shares(ax)
    return finish(ax, "Calibration", "Probability given", "How often it came true")


def draw_predictions(ax: Axes, predicted: Array, y: Array) -> Axes:
    ax.scatter(predicted, y, **DOTS)  # type: ignore[arg-type]
    ax.axline((y[0], y[0]), slope=1, color=INK, linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    return finish(ax, "Truth and prediction", "Predicted", "True value")


def draw_residuals(ax: Axes, predicted: Array, residuals: Array, reach: float | None) -> Axes:
    """`reach` is half the width of the model's interval."""
    if reach is not None:
        ax.axhspan(-reach, reach, color=ORANGE, alpha=0.13, linewidth=0)
    ax.scatter(predicted, residuals, **DOTS)  # type: ignore[arg-type]
    ax.axhline(0, color=INK, linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    return finish(ax, "Residuals", "Predicted", "True value − predicted")


def draw_residual_sizes(ax: Axes, residuals: Array) -> Axes:
    edges = _edges(residuals)
    counts = np.histogram(residuals.clip(edges[0], edges[-1]), edges)[0]
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.6)
    ax.axvline(0, color=INK, linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return finish(ax, "How large the misses are", "True value − predicted", "Rows")


def draw_typicality(ax: Axes, scores: Array, is_anomaly: Array | None) -> Axes:
    """Anomalies are few, so each group's bars are shares of that group."""
    edges, groups = _edges(scores), [("all rows", BLUE, scores)]
    if is_anomaly is not None:
        groups = [("normal", BLUE, scores[~is_anomaly]), ("anomalies", ORANGE, scores[is_anomaly])]
    for label, colour, own in groups:
        shares = np.histogram(own.clip(edges[0], edges[-1]), edges)[0] / max(len(own), 1)
        ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=label)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, ncols=2, loc="upper center")
    return finish(ax, "How typical the rows are", "Score", "Share of the group")


def _edges(values: Array) -> Array:
    """With one at 0, so that no bar mixes the two sides."""
    low, high = np.quantile(values, [TAIL, 1 - TAIL])
    low, high = max(values.min(), 2 * low - high), min(values.max(), 2 * high - low)
    step = (max(high, 0) - min(low, 0)) / min(BINS, 6 + len(values) ** 0.5) or 1.0
    return np.asarray(step * np.arange(np.floor(low / step), np.floor(high / step) + 2))
