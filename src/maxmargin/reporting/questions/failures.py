"""Where does it fail? By class, by the size of the prediction, or down a ranking of anomalies."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from maxmargin.compute.arrays import Array
from maxmargin.reporting import error_charts
from maxmargin.reporting.choice import shown_places
from maxmargin.reporting.error_charts import Curve
from maxmargin.reporting.outcome import Labelled, Outcome, Ranked
from maxmargin.reporting.picture import picture
from maxmargin.reporting.style import ORANGE, PALETTE
from maxmargin.reporting.subject import Subject

# A matrix of more classes is too wide for a telephone, so it keeps the most confused.
MATRIX_CLASSES = 10
# More curves than this cannot be told apart, so only the hardest pair's get a colour.
COLOURED_CLASSES = 6
# Past this many classes, the curves of the weakest stand for the crowd.
MOST_CURVES = 100
PROBABILITY_BINS = 10
# The ends of the bar around an observed share: a 95% interval.
BAR_ENDS = np.array([[0.025], [0.975]])
# Residuals are summed up in this many bands of the prediction, each of at least this many rows.
BANDS, BAND_ROWS = 5, 10
# How far down the ranking of anomalies a person might read.
DEPTHS = 10, 30, 100, 300, 1000, 3000


def answer(subject: Subject, outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Labelled):
        return _by_class(subject, outcome) | _confusion(outcome) | _calibration(subject, outcome)
    if isinstance(outcome, Ranked):
        return _ranking(outcome)
    return _residuals(subject, outcome)


def _by_class(subject: Subject, outcome: Labelled) -> dict[str, Any]:
    count, truth = outcome.n_classes, outcome.codes[outcome.merits.rows]
    if count == 2:
        colours = {subject.model.positive_place: PALETTE[subject.model.positive_place]}
    elif count <= COLOURED_CLASSES:
        colours = dict(zip(range(count), PALETTE, strict=False))
    else:
        hardest = outcome.confused_pairs[0] if outcome.confused_pairs else ()
        colours = dict(zip(sorted(hardest), PALETTE, strict=False))
    classes = [own | {"auc": None, "colour": None} for own in outcome.scores["by_class"]]
    present = [code for code, own in enumerate(classes) if own["count"]]
    weakest = sorted(present, key=lambda code: classes[code]["recall"])
    drawn = colours.keys() if count == 2 else {*colours, *weakest[:MOST_CURVES]}
    rocs, precisions = [], []
    for code in range(count):
        if 0 < (is_member := truth == code).sum() < len(truth):
            merits, colour = outcome.merits.figures[:, code], colours.get(code)
            roc, precision = _curves(is_member, merits, colour)
            classes[code] |= {"auc": np.trapezoid(roc.y, roc.x), "colour": colour}
            if code in drawn:
                rocs.append(roc)
                precisions.append(precision)
    chance = float(np.mean(truth == subject.model.positive_place)) if count == 2 else None
    return {
        "classes": classes,
        "weakest": [classes[code] for code in weakest],
        "n_curves": len(rocs),
        **_curve_pictures(rocs, precisions, chance),
    }


def _curves(is_member: Array, merits: Array, colour: str | None) -> tuple[Curve, Curve]:
    """ROC and precision–recall, with a point after each different merit, from the highest down.

    In NumPy alone, since loading scikit-learn would take a sixth of a report's time.
    """
    order = np.argsort(-merits)
    ends = np.flatnonzero(np.diff(merits[order], append=-np.inf))
    hits = is_member[order].cumsum()[ends]
    false_alarms, precision = ends + 1 - hits, hits / (ends + 1)
    recall = np.append(0, hits / hits[-1])
    roc = Curve(np.append(0, false_alarms / false_alarms[-1]), recall, colour)
    return roc, Curve(recall, np.append(precision[0], precision), colour)


def _curve_pictures(
    rocs: list[Curve], precisions: list[Curve], chance: float | None
) -> dict[str, str | None]:
    if not rocs:
        return {"roc": None, "precision": None}
    return {
        "roc": picture(error_charts.draw_roc, rocs),
        "precision": picture(error_charts.draw_precision_recall, precisions, chance),
    }


def _confusion(outcome: Labelled) -> dict[str, Any]:
    pairs, confusion = outcome.confused_pairs, outcome.confusion
    shown = list(range(outcome.n_classes))
    if len(shown) > MATRIX_CLASSES:
        # One column is left for all the other classes.
        involved = dict.fromkeys(code for pair in pairs for code in pair)
        shown = list(involved)[: MATRIX_CLASSES - 1]
    counts = confusion[np.ix_(shown, shown)]
    return {
        "hardest": pairs[0] if pairs else (),
        "shown": shown,
        "elsewhere": confusion[shown].sum(axis=1) - counts.sum(axis=1),
        "largest_error": (counts - np.diag(counts.diagonal())).max(initial=1),
    }


def _calibration(subject: Subject, outcome: Labelled) -> dict[str, Any]:
    """Of the positive class's probability; or, among several, of the likeliest one's."""
    if outcome.probabilities is None:
        return {"calibration": None}
    rows, probabilities = outcome.probabilities
    named = probabilities.argmax(axis=1)
    if outcome.n_classes == 2:
        named[:] = subject.model.positive_place
    given = probabilities[np.arange(len(named)), named]
    bins = np.minimum(given * PROBABILITY_BINS, PROBABILITY_BINS - 1).astype(np.intp)
    came_true = outcome.codes[rows] == named
    totals = np.array([np.bincount(bins, weights) for weights in (None, given, came_true)])
    sizes, claimed, hits = totals[:, totals[0] > 0]
    # Jeffreys's interval, which stays honest in a bin of a few rows.
    limits = betaincinv(hits + 0.5, sizes - hits + 0.5, BAR_ENDS)
    return {
        "calibration": picture(
            error_charts.draw_calibration, claimed / sizes, hits / sizes, limits
        ),
        "calibration_gap": float(np.abs(claimed - hits).sum() / sizes.sum()),
    }


def _residuals(subject: Subject, outcome: Outcome) -> dict[str, Any]:
    y, predicted, interval = subject.y, outcome.predicted, subject.model.interval
    assert y is not None
    residuals, shown = y - predicted, shown_places(len(y))
    reach = None if interval is None else interval.half_width
    count = min(BANDS, max(1, len(y) // BAND_ROWS))
    # Equal predictions share a band, or the order of the rows would pass for a pattern.
    places = np.quantile(predicted, np.arange(1, count) / count).searchsorted(predicted)
    bands = []
    for place in np.unique(places):
        own, misses = predicted[places == place], residuals[places == place]
        band = {"low": own.min(), "high": own.max(), "rows": len(own), "bias": misses.mean()}
        band |= {"miss": np.abs(misses).mean(), "below": np.mean(misses <= 0)}
        bands.append(band | {"held": None if reach is None else np.mean(np.abs(misses) <= reach)})
    return {
        "bands": bands,
        "nine_in_ten": np.quantile(np.abs(residuals), 0.9, method="inverted_cdf"),
        "n_shown": len(shown),
        "predictions": picture(error_charts.draw_predictions, predicted[shown], y[shown]),
        "residuals": picture(
            error_charts.draw_residuals, predicted[shown], residuals[shown], reach
        ),
        "sizes": picture(error_charts.draw_residual_sizes, residuals),
    }


def _ranking(outcome: Ranked) -> dict[str, Any]:
    scores, is_anomaly = outcome.typicality, outcome.is_anomaly
    ordered = np.sort(scores)
    # Rows of equal score have no order, so a depth takes in all of them.
    ends = ordered[[depth - 1 for depth in DEPTHS if 2 * depth <= len(scores)] or [0]]
    depths = np.unique(ordered.searchsorted(ends, "right"))
    found: dict[str, Any] = {
        "histogram": picture(error_charts.draw_typicality, scores, is_anomaly),
        "depths": [{"rows": int(depth), "score": ordered[depth - 1]} for depth in depths],
        "auc": None,
    }
    if is_anomaly is None or is_anomaly.all() or not is_anomaly.any():
        return found | _curve_pictures([], [], None)
    for depth in found["depths"]:
        depth["anomalies"] = int(is_anomaly[scores <= depth["score"]].sum())
    (roc, precision), chance = _curves(is_anomaly, -scores, ORANGE), float(is_anomaly.mean())
    return found | {"auc": np.trapezoid(roc.y, roc.x)} | _curve_pictures([roc], [precision], chance)
