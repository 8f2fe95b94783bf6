"""The plots of one fitted model, other than its boundary."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from maxmargin.analysis.division import SignedRows
from maxmargin.model.model import Model
from maxmargin.reporting import style
from maxmargin.reporting.style import BLUE, GREEN, GREY, INK, ORANGE, PINK, SIDE_COLOURS
from maxmargin.solvers.certificate import Certificate

BINS = 50
# A few far rows would squeeze the rest into one bar, so the last bars also hold this share.
TAIL = 0.005
# A gap of 0 has no place on a logarithmic axis.
SMALLEST_GAP = 1e-16
# More binary problems than this would hide each other.
MOST_CURVES = 50


def draw_distances(
    ax: Axes, model: Model, sample: SignedRows, batches: Iterable[SignedRows], norm: float
) -> Axes:
    """`sample` sets the range, and `batches` hold every row of its problem."""
    if not norm:
        raise ValueError("w is 0, so there is no boundary to measure distances from.")
    distances, edge = sample.margins / norm, 1 / norm
    low, high = np.quantile(distances, [TAIL, 1 - TAIL])
    spread = max(high - low, edge)
    low, high = max(distances.min(), low - spread), min(distances.max(), high + spread)
    low, high = min(low, -0.3 * edge), max(high, 1.1 * edge)
    # An edge at 0, so that no bar mixes right rows with wrong ones.
    step = (high - low) / min(BINS, 8 + len(distances) ** 0.5)
    edges = step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)
    bars, cut = np.zeros((2, len(edges) - 1), int), False
    for batch in batches:
        distances = batch.margins / norm
        cut = cut or distances.min() < edges[0] or distances.max() > edges[-1]
        for counts, sign in zip(bars, (1, -1), strict=True):
            counts += np.histogram(distances[batch.signs == sign].clip(*edges[[0, -1]]), edges)[0]
    names = style.side_names(*sample.labels(model))
    for counts, name, colour in zip(bars, names, SIDE_COLOURS, strict=True):
        ax.stairs(counts, edges, fill=True, color=colour, alpha=0.2, label=name)
        ax.stairs(counts, edges, color=colour, linewidth=1.5)
    ax.axvline(0, color=INK, label="boundary")
    ax.axvline(edge, color=GREY, linestyle="--", linewidth=1, label="edge of the slab")
    ax.axvspan(edges[0], 0, color=GREY, alpha=0.1, linewidth=0, zorder=0, label="misclassified")
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.25 * ax.get_ylim()[1]))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax, ncols=3, loc="upper center")
    xlabel = "Signed distance from the boundary" + " (the end bars hold all beyond)" * bool(cut)
    return style.finish(ax, "How far the rows lie on their own side", xlabel, "Rows")


def draw_losses(ax: Axes) -> Axes:
    m = np.linspace(-2, 3, 501)
    ax.plot([-2, 0, 0, 3], [1, 1, 0, 0], color=INK, linewidth=2.5, label="0–1: an error")
    ax.plot(m, np.maximum(1 - m, 0), color=BLUE, linewidth=2, label="hinge")
    ax.plot(m, np.maximum(1 - m, 0) ** 2, color=ORANGE, label="squared hinge")
    ax.plot(m, np.logaddexp(0, -m), color=GREEN, label="logistic")
    ax.plot(m, np.maximum(-m, 0), color=PINK, linestyle="--", label="perceptron")
    ax.axvspan(0, 1, color=GREY, alpha=0.1, linewidth=0, label="inside the slab")
    ax.set(xlim=(-2, 3), ylim=(-0.1, 3.5))
    style.legend(ax, loc="upper right")
    return style.finish(ax, "What a row costs", "Functional margin y f(x)", "Loss")


def recorded_rounds(certificate: Certificate) -> int:
    """The length of the longest history. Without a bound, a history is not of a true gap."""
    parts = certificate.parts or [certificate]
    return 0 if certificate.relative_gap is None else max(len(part.history) for part in parts)


def draw_gap(ax: Axes, certificate: Certificate) -> Axes:
    if not recorded_rounds(certificate):
        raise ValueError("This model has no record of its duality gap over time.")
    parts = [part for part in certificate.parts or [certificate] if part.history]
    shown = sorted(parts, key=lambda part: -part.history[-1][0])[:MOST_CURVES]
    for part in shown:
        seconds, gaps = np.array(part.history).T
        alpha = max(0.3, len(shown) ** -0.3)
        ax.plot(seconds, gaps.clip(SMALLEST_GAP), "o-", markersize=4, color=BLUE, alpha=alpha)
    label = "the fit" if len(parts) == 1 else f"each of {len(parts):,} binary problems"
    slowest = f"the {len(shown)} slowest problems"
    ax.lines[-1].set_label(label if len(shown) == len(parts) else slowest)
    if tol := certificate.tol:
        ax.axhline(tol, color=ORANGE, linestyle="--", label=f"tol = {tol:g}")
    ax.set(yscale="log", xlim=(0, 1.08 * shown[0].history[-1][0]), ylim=(None, 2))
    ax.xaxis.set_major_locator(MaxNLocator(6))
    style.legend(ax, loc="best")
    title = "How the fit closed in on the optimum"
    return style.finish(ax, title, "Seconds", "Relative duality gap")
