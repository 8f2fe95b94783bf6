"""Which rows should I check?"""

from typing import Any

import numpy as np

from maxmargin.analysis.suspects import greatest_heaviness, ranked_suspects
from maxmargin.compute.arrays import Array
from maxmargin.reporting.outcome import Labelled, Outcome, Ranked
from maxmargin.reporting.subject import Subject

# As many as a person will look up.
LISTED_ROWS = 15


def ranked(subject: Subject, outcome: Outcome) -> tuple[Array, Array]:
    """The rows in doubt, the most doubtful first; and for every row, the figure that tells."""
    if isinstance(outcome, Labelled):
        known, margins = outcome.known, outcome.margins
        heavy = greatest_heaviness(subject.model) if outcome.provenance.is_training else None
        is_wrong = outcome.said[known] != outcome.codes[known]
        return known[ranked_suspects(is_wrong, margins[known], heavy)], margins
    if isinstance(outcome, Ranked):
        order = np.argsort(outcome.typicality, kind="stable")
        return order[: outcome.scores["outliers"]], outcome.typicality
    residuals = subject.y - outcome.predicted
    # A quantile is meant to miss on one side, so a miss counts as its own loss counts it.
    quantile = outcome.scores.get("quantile", 0.5)
    losses = np.abs(residuals) * np.where(residuals > 0, quantile, 1 - quantile)
    return np.argsort(-losses, kind="stable")[: np.count_nonzero(losses)], residuals


def described(subject: Subject, outcome: Outcome, rows: Array) -> list[dict[str, Any]]:
    labels = [None] * len(rows) if subject.y is None else subject.y[rows].tolist()
    if isinstance(outcome, Labelled):
        labels = [outcome.scores["classes"][code] for code in outcome.codes[rows]]
    facts = subject.register.identify(rows), labels, outcome.predicted[rows].tolist()
    return [
        {"identity": identity, "label": label, "predicted": predicted}
        for identity, label, predicted in zip(*facts, strict=True)
    ]


def answer(subject: Subject, outcome: Outcome, doubtful: Array, figures: Array) -> dict[str, Any]:
    listed = doubtful[:LISTED_ROWS]
    rows = described(subject, outcome, listed)
    found: dict[str, Any] = {
        "rows": [row | {"figure": figures[at]} for row, at in zip(rows, listed, strict=True)]
    }
    if isinstance(outcome, Labelled):
        strangers = np.flatnonzero(outcome.codes >= outcome.n_classes)[:LISTED_ROWS]
        found["has_forced"] = bool((outcome.said[listed] == outcome.codes[listed]).any())
        found["strangers"] = described(subject, outcome, strangers)
    return found
