"""A model's predictions for a file, a batch at a time, written as one label a line or as CSV."""

import re
from collections.abc import Iterable, Iterator

from maxmargin.compute.arrays import Array, spans
from maxmargin.data.model_data import batches_for_model
from maxmargin.formats.streams import compressed_write, format_suffix
from maxmargin.formats.tables.options import TableOptions
from maxmargin.messages import Notes, label_text
from maxmargin.model.model import Model

# Rows made into text at once, since text takes several times the memory of its numbers.
ROWS_AT_ONCE = 10_000

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-]?[0-9.]+([eE][+-]?[0-9]+)?\Z)\s*[=+\-@]|[\t\r]")


def scored_batches(
    model: Model,
    path: str,
    options: TableOptions,
    target: str | None,
    n_jobs: int | None,
    notes: Notes,
) -> Iterator[Array]:
    """The scores of every row of a file. `target` names a column to skip."""
    with notes.once_each() as first_notes:
        for rows in batches_for_model(model, path, options, target, first_notes):
            yield from (scores for _, scores in rows.model.scored_batches(rows.X, n_jobs))


def write_predictions(
    path: str, model: Model, batches: Iterable[Array], with_probabilities: bool, with_scores: bool
) -> None:
    """`batches` are the model's scores."""
    with compressed_write(path) as file:
        for number, scores in enumerate(batches):
            labels = [label_text(label) for label in model.decide(scores).tolist()]
            columns = _columns(model, scores, with_probabilities, with_scores)
            if not columns and format_suffix(path) != ".csv":
                file.write("".join(" ".join(x.splitlines()) + "\n" for x in labels).encode())
                continue
            if columns and number == 0:
                file.write((",".join(map(_cell, ["prediction", *columns])) + "\n").encode())
            for rows in spans(len(labels), ROWS_AT_ONCE):
                numbers = (map(repr, column[rows].tolist()) for column in columns.values())
                lines = zip(map(_cell, labels[rows]), *numbers, strict=True)
                file.write("".join(",".join(line) + "\n" for line in lines).encode())


def _columns(
    model: Model, scores: Array, with_probabilities: bool, with_scores: bool
) -> dict[str, Array]:
    classes = [] if model.classes is None else list(map(label_text, model.classes.tolist()))
    columns: dict[str, Array] = {}
    if with_probabilities:
        names = [f"probability_{name}" for name in classes]
        columns |= zip(names, model.probabilities(scores).T, strict=True)
    if with_scores and len(classes) > 2:
        names = [f"score_{name}" for name in classes]
        columns |= zip(names, model.merits(scores).T, strict=True)
    elif with_scores and scores.shape[1]:
        columns["score"] = scores[:, 0]
    return columns


def _cell(label: str) -> str:
    """An apostrophe stops a spreadsheet from evaluating it, and quotes from splitting it, also
    in the locales that split at semicolons."""
    text = "'" + label if _FORMULA.match(label) else label
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
