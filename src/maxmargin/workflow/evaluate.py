"""A model's predictions for a file, compared with the file's labels."""

from dataclasses import replace
from typing import Any, NamedTuple

from maxmargin.data.files import read_data
from maxmargin.data.model_data import ModelData, expecting, prepare_for_model, reads_index_0
from maxmargin.formats.tables.options import TableOptions
from maxmargin.messages import Notes
from maxmargin.model.model import Model
from maxmargin.workflow.classes import anomaly_label
from maxmargin.workflow.metrics import Predictions, metrics, predictions_of


class Evaluation(NamedTuple):
    """The rows that have a label, what the model says of them, and how good that is."""

    rows: ModelData
    predictions: Predictions
    scores: dict[str, Any]


def evaluate(
    model: Model,
    path: str,
    options: TableOptions,
    target: str | None,
    n_jobs: int | None,
    notes: Notes,
) -> Evaluation:
    """`target` names a table's column of labels, if the model does not remember it."""
    options = expecting(model, options)
    source = read_data(path, options, reads_index_0(model), notes)
    rows = prepare_for_model(model, source, options, notes, labelled=True, target=target)
    del source  # a table's text takes more memory than its rows
    rows = for_scoring(rows, notes)
    predictions = predictions_of(rows.model, rows.X, n_jobs)
    return Evaluation(rows, predictions, metrics(predictions, rows.y))


def for_scoring(rows: ModelData, notes: Notes) -> ModelData:
    """Without the table's text, and with the anomalies' label as these rows have it."""
    model = rows.model
    if model.task == "one_class":
        model = replace(model, positive=anomaly_label(rows.y, model.positive, notes))
    return replace(rows, model=model, table=None)
