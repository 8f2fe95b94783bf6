"""A table's columns matched to those that a model was trained on."""

import numpy as np
import polars as pl

from maxmargin.cli.console import counted, say
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.data.numbers import NumberReader
from maxmargin.data.training_table import labelled_rows
from maxmargin.formats.tables.options import TableOptions
from maxmargin.formats.tables.table import Table
from maxmargin.model.labels import label_text
from maxmargin.model.model import Model
from maxmargin.model.preprocessing.column_stacks import frame_of
from maxmargin.model.preprocessing.frames import categories, category_key, find_column, listed
from maxmargin.model.preprocessing.steps import CategoryColumn, Preprocessing


def table_for_model(
    model: Model, table: Table, options: TableOptions, labelled: bool, target: str | None
) -> tuple[Matrix, Array | None]:
    steps = model.preprocessing or Preprocessing()
    reader = NumberReader(table, options.decimal, options.missing + steps.missing)
    if target is not None:
        target = table.find([target])[0]
    elif steps.target is not None and labelled and model.task != "one_class":
        target = table.find([steps.target])[0]
    else:
        target = find_column(steps.target or "", table.frame.columns) or table.default_target
    y = None
    if labelled:
        reader, y = _targets(model, reader, target)
    if steps.columns:
        return steps.transform(_named_columns(steps, reader)), y
    X = _plain_numbers(model, reader, target)
    return steps.transform(X) if steps.scaling else X, y


def _targets(
    model: Model, reader: NumberReader, target: str | None
) -> tuple[NumberReader, Array | None]:
    if model.task == "one_class":
        values = None if target is None else reader.read(target).values
        return reader, values if values is not None and (np.abs(values) == 1).all() else None
    if target is None:
        raise ValueError(
            f"name the column of true labels with --target; {reader.table.name} has "
            f"{listed(reader.table.frame.columns)}"
        )
    if model.classes is None or model.classes.dtype.kind in "iuf":
        return labelled_rows(reader, target, as_numbers=True)
    reader, y = labelled_rows(reader, target, as_numbers=False)
    spellings = {category_key(name): name for name in map(label_text, model.classes.tolist())}
    labels, codes = np.unique(y, return_inverse=True)
    known = set(model.classes.tolist())
    respelled = [x if x in known else spellings.get(category_key(x), x) for x in labels.tolist()]
    return reader, np.array(respelled)[codes]


def _named_columns(steps: Preprocessing, reader: NumberReader) -> pl.DataFrame:
    table = reader.table
    columns: dict[str, Array | pl.Series] = {}
    for column, name in zip(
        steps.columns, table.find([c.name for c in steps.columns]), strict=True
    ):
        if not isinstance(column, CategoryColumn):
            columns[column.name] = reader.numbers(name)
            continue
        cells = table.columns[name]
        keys, codes = categories(cells, reader.missing)
        places = column.positions(keys).tolist()
        unseen = [place < 0 and key != "" for place, key in zip(places, keys, strict=True)]
        if any(unseen):
            is_unseen = np.array(unseen)[codes]
            row = int(is_unseen.argmax())
            say(
                "note",
                f"{table.where(row, name)}: {cells[row]!r} was not seen in training, "
                f"so it counts as none of the categories ({counted(is_unseen.sum(), 'such cell')})",
            )
        if "" in keys and reader.missing != steps.missing:  # words that the model does not know
            cells = pl.Series(keys).gather(codes)
        columns[column.name] = cells.alias(column.name)
    return frame_of(columns)


def _plain_numbers(model: Model, reader: NumberReader, target: str | None) -> Array:
    """For a model that was trained on a matrix: by name if it kept names, else by position."""
    table = reader.table
    if model.feature_names is not None:
        names = table.find(model.feature_names)
    elif len(names := [n for n in table.frame.columns if n != target]) != model.n_features:
        raise ValueError(
            f"the model has {counted(model.n_features, 'unnamed column')}, but {table.name} has "
            f"{len(names):,}; if one of them holds the labels, name it with --target"
        )
    X = np.column_stack([reader.numbers(name) for name in names])
    for row, j in np.argwhere(np.isnan(X))[:1]:
        raise ValueError(
            f"{table.where(row, names[j])}: the value is missing, and this model, "
            "which was not trained on a table, has no value to put in its place"
        )
    return X
