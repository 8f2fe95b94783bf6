"""How good is it, against always guessing, and on which rows was that measured?"""

from typing import Any

import numpy as np

from maxmargin.analysis.baseline import baseline_notes, weighs_classes
from maxmargin.analysis.bound import Bound
from maxmargin.analysis.guarantees import held_out_bound
from maxmargin.reporting.outcome import Labelled, Outcome, Ranked
from maxmargin.reporting.subject import Subject
from maxmargin.workflow.metrics import best_constant


def answer(subject: Subject, outcome: Outcome, delta: float) -> dict[str, Any]:
    if isinstance(outcome, Labelled):
        return _classification(subject, outcome, delta)
    if isinstance(outcome, Ranked):
        return _one_class(outcome)
    assert subject.y is not None
    y, guess = subject.y, best_constant(subject.y, outcome.scores.get("quantile"))
    return {"guess": guess, "guess_rmse": float(y.std()), "guess_mae": np.abs(y - guess).mean()}


def held_out(outcome: Labelled, delta: float) -> Bound | None:
    """From all the rows, of which those of an unknown label are errors."""
    if not outcome.provenance.may_be_held_out:
        return None
    rows = outcome.scores["rows"]
    return held_out_bound(rows - outcome.scores["correct"], rows, delta)


def _classification(subject: Subject, outcome: Labelled, delta: float) -> dict[str, Any]:
    sizes = np.bincount(outcome.codes)
    return {
        "is_weighted": weighs_classes(subject.model),
        "commonest": outcome.scores["classes"][sizes.argmax()],
        "guess_accuracy": sizes.max() / subject.n_rows,
        "guess_balanced": 1 / np.count_nonzero(sizes),
        "warnings": baseline_notes(subject.model, outcome.codes, outcome.said != outcome.codes),
        "strangers": subject.n_rows - len(outcome.known),
        "held_out": held_out(outcome, delta),
    }


def _one_class(outcome: Ranked) -> dict[str, Any]:
    if outcome.is_anomaly is None:
        return {"anomalies": None}
    found = outcome.is_anomaly & (outcome.predicted < 0)
    return {"anomalies": int(outcome.is_anomaly.sum()), "found": int(found.sum())}
