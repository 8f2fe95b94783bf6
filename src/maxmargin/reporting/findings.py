"""What a report is about, and its findings as plain sentences and tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin.analysis.baseline import weighs_classes
from maxmargin.analysis.bound import percent_up
from maxmargin.analysis.result import Analysis, MultiClassAnalysis
from maxmargin.compute.arrays import Array
from maxmargin.data.model_data import ModelData
from maxmargin.messages import label_text
from maxmargin.model.model import Model
from maxmargin.workflow.evaluate import Evaluation
from maxmargin.workflow.metrics import positions

# What a reader takes in at a glance.
LISTED_ROWS, LISTED_WEIGHTS, WEIGHED_PROBLEMS = 15, 10, 6
# A confusion matrix any wider leaves the page, and gives way to a list of its largest errors.
MATRIX_CLASSES = 26
FLATTERY = "the scores are too favourable, and a report on held-out rows would say more."


@dataclass(frozen=True, eq=False)
class Subject:
    """A model and the rows that it is judged on."""

    model: Model
    model_name: str
    data_name: str
    rows: ModelData
    #: For a classifier, each row's position in `model.classes`, or −1 for another label.
    codes: Array | None
    predicted: Array
    #: As `metrics` gives them.
    scores: Mapping[str, Any]

    @classmethod
    def of(cls, evaluation: Evaluation, model_name: str, data_name: str) -> "Subject":
        (rows, predictions, scores), model, codes = evaluation, evaluation.rows.model, None
        if model.classes is not None and rows.y is not None:
            codes = positions(rows.y, model.classes.tolist())
            codes[codes >= len(model.classes)] = -1
        return cls(model, model_name, data_name, rows, codes, predictions.labels, scores)


def number(value: Any) -> str:
    if value is None or value != value:
        return "undefined"
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return f"{value:,}".replace("-", "−")
    if not isinstance(value, float):
        return str(value)
    text = f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:,.4g}"
    return text.replace("inf", "∞").replace("-", "−")


def headline(scores: Mapping[str, Any]) -> str:
    rows = f"{scores['rows']:,} rows"
    if "rmse" in scores:
        return f"On {rows}, the root-mean-square error is {number(scores['rmse'])}."
    if "outliers" in scores:
        return f"The model calls {scores['outliers']:,} of {rows} outliers."
    return f"The model labels {scores['correct']:,} of {rows} correctly ({scores['accuracy']:.2%})."


def comparison(model: Model, scores: Mapping[str, Any]) -> str | None:
    """The score beside that of no model at all."""
    if scores.get("r2") is not None:
        if scores["r2"] <= 0:
            return "That is no better than always predicting the mean."
        return f"It accounts for {scores['r2']:.1%} of the targets' variance."
    if "confusion_matrix" in scores and "outliers" not in scores:
        sizes = [sum(counts) for counts in scores["confusion_matrix"] if any(counts)]
        if weighs_classes(model):
            return (
                "It was trained with class weights, so judge it by its balanced accuracy: "
                f"{scores['balanced_accuracy']:.2%}, where always naming one class would score "
                f"{1 / len(sizes):.2%}."
            )
        return f"Always naming the commonest class would score {max(sizes) / sum(sizes):.2%}."
    return None


def decision(model: Model, scores: Mapping[str, Any]) -> str | None:
    """What its threshold or its interval does."""
    if interval := scores.get("interval"):
        return (
            f"Its {100 * interval['level']:.10g}% interval, the prediction ± "
            f"{number(interval['half_width'])}, holds {interval['coverage']:.2%} of these targets."
        )
    if model.threshold is None or model.classes is None:
        return None
    text = f"A threshold has moved its boundary to the fitted score {number(model.threshold.shift)}"
    if (probability := model.threshold_probability) is not None:
        positive = label_text(model.classes.tolist()[model.positive_place])
        text += f", where {positive} has probability {number(probability)}"
    return f"{text}. The scores and margins here are those of the moved boundary."


def outlook(subject: Subject, analysis: Analysis | MultiClassAnalysis | None, delta: float) -> str:
    """What can be said about new rows."""
    bounds = {} if analysis is None else analysis.bounds
    confidence = f"with {100 * (1 - delta):.10g}% confidence"
    if subject.codes is not None and subject.codes.min() < 0:
        confidence += ", not counting rows of classes that it does not know"
    if "held_out" in bounds:
        return (
            f"If these rows played no part in making the model, its error on new rows like them is "
            f"at most {percent_up(bounds['held_out'].value)}, {confidence}."
        )
    if "leave_one_out" in bounds:
        sentences = [f"These are the training rows, so {FLATTERY}"]
    else:
        sentences = [f"If the model was trained on these rows, {FLATTERY}"]
    if (best := bounds.get("best")) and not best.vacuous:
        limit = f"at most {percent_up(best.value)}, {confidence}"
        sentences += [f"The error on new rows is {limit}. That assumes {best.assumes}."]
    support = bounds.get("leave_one_out")
    if support and support.kind != "estimate" and not support.vacuous:
        sentences += [
            "Refitted without each row in turn, the model would miss at most "
            f"{percent_up(support.value)} of them. That assumes {support.assumes}."
        ]
    return " ".join(sentences)


def confusion(scores: Mapping[str, Any]) -> dict[str, Any] | None:
    if "confusion_matrix" not in scores:
        return None
    names, counts = list(map(label_text, scores["classes"])), np.array(scores["confusion_matrix"])
    if len(names) <= MATRIX_CLASSES:
        return {"names": names, "counts": counts.tolist()}
    np.fill_diagonal(counts, 0)
    largest = (divmod(at, len(names)) for at in np.argsort(-counts, axis=None)[:LISTED_ROWS])
    return {"worst": [(names[i], names[j], counts[i, j]) for i, j in largest if counts[i, j]]}


def suspicious_rows(subject: Subject, rows: Array, margins: Array) -> list[dict[str, Any]]:
    return [_row(subject, at) | {"figure": m} for at, m in zip(rows, margins, strict=True)]


def extreme_rows(subject: Subject, order: Array, figures: Array) -> list[dict[str, Any]]:
    return [_row(subject, at) | {"figure": figures[at]} for at in order[:LISTED_ROWS]]


def _row(subject: Subject, at: int) -> dict[str, Any]:
    label = None if subject.rows.y is None else subject.rows.y[at : at + 1].tolist()[0]
    predicted = subject.predicted[at : at + 1].tolist()[0]
    return {"place": subject.rows.places[at], "label": label, "predicted": predicted}


def largest_weights(model: Model, hardest: list[Analysis]) -> list[dict[str, Any]]:
    """For a linear model, a table for each of its first problems, the hardest where known."""
    if model.weights is None:
        return []
    pairs: list[tuple[Any, Any]] = [(None, None)]
    if model.classes is not None:
        labels = model.classes.tolist()
        pairs = [(labels[p], None if n is None else labels[n]) for p, n in model.problem_classes()]
    places = [pairs.index((p.positive, p.negative)) for p in hardest[:WEIGHED_PROBLEMS]]
    names = (model.preprocessing and model.preprocessing.feature_names()) or model.feature_names
    tables = []
    for place in places or range(min(len(model.intercepts), len(pairs), WEIGHED_PROBLEMS)):
        weights = model.weights_of(place)
        largest = [j for j in np.argsort(-np.abs(weights))[:LISTED_WEIGHTS] if weights[j]]
        rows = []
        for j in largest:
            name = names[j] if names else f"feature {j + (not model.zero_based)}"
            share = abs(weights[j] / weights[largest[0]])
            rows.append({"name": name, "weight": weights[j], "share": share})
        tables.append({"positive": pairs[place][0], "negative": pairs[place][1], "rows": rows})
    return tables
