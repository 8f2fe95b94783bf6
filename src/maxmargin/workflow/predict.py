"""A model's predictions for a file, a batch at a time, written as one label a line or as CSV."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxmargin.compute.arrays import Array, spans
from maxmargin.data.model_data import ModelData, batches_for_model
from maxmargin.formats.streams import compressed_write, format_suffix
from maxmargin.formats.tables.options import TableOptions
from maxmargin.messages import Notes, label_text
from maxmargin.model.model import Model

# Rows made into text at once, since text takes several times the memory of its numbers.
ROWS_AT_ONCE = 10_000

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-]?[0-9.]+([eE][+-]?[0-9]+)?\Z)\s*[=+\-@]|[\t\r]")


class Scored(NamedTuple):
    """Some rows' scores, and the columns of theirs that are kept, as Polars series of text."""

    scores: Array
    kept: dict[str, Any]


@dataclass(frozen=True)
class Extras:
    """The columns to write after the prediction."""

    probabilities: bool = False
    scores: bool = False
    #: From 1, for the most anomalous row, or the most surely positive.
    ranks: bool = False


def scored_batches(
    model: Model,
    path: str,
    options: TableOptions,
    target: str | None,
    n_jobs: int | None,
    notes: Notes,
    keep: Sequence[str] = (),
) -> Iterator[Scored]:
    """Every row of a file. `target` names a column to skip."""
    with notes.once_each() as first_notes:
        for rows in batches_for_model(model, path, options, target, first_notes):
            kept = kept_columns(rows, keep)
            for batch, scores in rows.model.scored_batches(rows.X, n_jobs):
                yield Scored(scores, {name: cells[batch] for name, cells in kept.items()})


def kept_columns(rows: ModelData, keep: Sequence[str]) -> dict[str, Any]:
    if not keep:
        return {}
    if (table := rows.table) is None:
        raise ValueError("`keep` copies a table's columns, but this data is LIBSVM text")
    return {name: table.written(name).fill_null("") for name in table.find(table.names_in(keep))}


def write_predictions(path: str, model: Model, batches: Iterable[Scored], extras: Extras) -> None:
    ranked = _ranked(model, batches) if extras.ranks else ((batch, {}) for batch in batches)
    with compressed_write(path) as file:
        for number, ((scores, kept), ranks) in enumerate(ranked):
            labels = [label_text(label) for label in model.decide(scores).tolist()]
            columns = _columns(model, scores, extras) | ranks
            if not (columns or kept) and format_suffix(path) != ".csv":
                file.write("".join(" ".join(x.splitlines()) + "\n" for x in labels).encode())
                continue
            if (columns or kept) and number == 0:
                file.write((",".join(map(csv_cell, _header(model, kept, columns))) + "\n").encode())
            for rows in spans(len(labels), ROWS_AT_ONCE):
                texts = [*(cells[rows].to_list() for cells in kept.values()), labels[rows]]
                numbers = (map(repr, column[rows].tolist()) for column in columns.values())
                lines = zip(*(map(csv_cell, cells) for cells in texts), *numbers, strict=True)
                file.write("".join(",".join(line) + "\n" for line in lines).encode())


def _ranked(model: Model, batches: Iterable[Scored]) -> list[tuple[Scored, dict[str, Array]]]:
    """A rank needs every score, so all the batches are held. Equal scores share the best."""
    if model.task == "regression" or (model.classes is not None and len(model.classes) != 2):
        raise ValueError("`rank` needs a model of one class or of two, which has a single score")
    held = list(batches)
    sign = -1 if model.task == "classification" and model.positive_place else 1
    ordered = np.sort(np.concatenate([sign * batch.scores[:, 0] for batch in held]))
    return [(own, {"rank": 1 + ordered.searchsorted(sign * own.scores[:, 0])}) for own in held]


def _header(model: Model, kept: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Beside kept columns the prediction has the target's name. No name comes twice."""
    header, steps = list(kept), model.preprocessing
    # One class predicts 1 or −1, which are not the target's labels.
    target = steps.target if header and steps and model.task != "one_class" else None
    for name in (target or "prediction", *columns):
        while name in header:
            name = f"predicted_{name}"
        header.append(name)
    return header


def _columns(model: Model, scores: Array, extras: Extras) -> dict[str, Array]:
    classes = [] if model.classes is None else list(map(label_text, model.classes.tolist()))
    columns: dict[str, Array] = {}
    if model.interval is not None:
        columns |= zip(("lower", "upper"), model.limits(scores).T, strict=True)
    if extras.probabilities:
        names = [f"probability_{name}" for name in classes]
        columns |= zip(names, model.probabilities(scores).T, strict=True)
    if extras.scores and len(classes) > 2:
        names = [f"score_{name}" for name in classes]
        columns |= zip(names, model.merits(scores).T, strict=True)
    elif extras.scores and scores.shape[1]:
        columns["score"] = scores[:, 0]
    return columns


def csv_cell(label: str) -> str:
    """An apostrophe stops a spreadsheet from evaluating it, and quotes from splitting it, also
    in the locales that split at semicolons."""
    text = "'" + label if _FORMULA.match(label) else label
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
