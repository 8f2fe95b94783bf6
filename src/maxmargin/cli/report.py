"""`maxmargin report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from maxmargin.cli import options as shared
from maxmargin.cli.console import say
from maxmargin.cli.options import option

if TYPE_CHECKING:
    from maxmargin.compute.arrays import Array
    from maxmargin.formats.tables.options import TableOptions
    from maxmargin.formats.tables.table import Table
    from maxmargin.model.model import Model


def report(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[
        str, option(None, "The page to write; - for a pipe.", "--output", "-o", metavar="FILE.html")
    ],
    target: Annotated[
        str | None,
        option(None, "The column of true labels, if not the one in training.", metavar="COLUMN"),
    ] = None,
    delta: Annotated[
        float, option(None, "The chance that a bound fails; 0.05 by default.", metavar="P")
    ] = 0.05,
    refit: Annotated[
        bool,
        option(
            None, "Also plot the error against C and the rows, by refitting on DATA.", "--refit"
        ),
    ] = False,
    jobs: shared.Jobs = None,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header_line: shared.HeaderLine = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
) -> None:
    """Write one HTML page on a model: its scores, margins, bounds and suspicious rows."""
    import numpy as np

    from maxmargin.cli.summary import settings_of
    from maxmargin.data.files import LibsvmData, check_output, read_data
    from maxmargin.data.model_data import prepare_for_model, reads_index_0
    from maxmargin.formats.models.files import read_model
    from maxmargin.formats.streams import atomic_write, display_name
    from maxmargin.report.findings import Subject
    from maxmargin.report.page import page
    from maxmargin.workflow.metrics import metrics, predictions_of

    if not 0 < delta < 1:
        raise ValueError(f"--delta must lie between 0 and 1; got {delta:g}")
    check_output(output, model, data)
    reading = shared.table_options(delimiter, decimal, encoding, header_line, sheet, missing)
    fitted = read_model(model)
    source = read_data(data, reading, reads_index_0(fitted))
    rows = prepare_for_model(fitted, source, reading, labelled=True, target=target)
    predictions = predictions_of(rows.model, rows.X, jobs)
    place_word, places = "row", np.arange(1, rows.X.shape[0] + 1)
    if not isinstance(source, LibsvmData):
        place_word, places = source.line_word, source.lines
        if len(places) != rows.X.shape[0]:
            places = places[_has_target(fitted, source, reading, target)]
    subject = Subject(
        model=rows.model,
        model_name=Path(display_name(model)).name,
        settings=settings_of(fitted),
        data_name=Path(display_name(data)).name,
        X=rows.X,
        y=rows.y,
        codes=_class_positions(fitted, rows.y),
        predicted=predictions.labels,
        scores=metrics(predictions, rows.y),
        places=places,
        place_word=place_word,
    )
    text = page(subject, delta, refit, jobs)
    with atomic_write(output) as file:
        file.write(text.encode("utf-8", "replace"))
    if output != "-":
        say("note", f"wrote {output}")


def _has_target(
    model: "Model", table: "Table", options: "TableOptions", target: str | None
) -> "Array":
    """The rows that were kept, so that a suspect is named by its true line."""
    from maxmargin.data.labels import read_targets
    from maxmargin.data.numbers import NumberReader
    from maxmargin.model.preprocessing.steps import Preprocessing

    steps = model.preprocessing or Preprocessing()
    name = table.find([target or steps.target or table.default_target or ""])[0]
    reader = NumberReader(table, options.decimal, options.missing + steps.missing)
    return read_targets(reader, name, model.classes is None or model.classes.dtype.kind in "iuf")[1]


def _class_positions(model: "Model", y: "Array | None") -> "Array | None":
    """Each label's position among the model's classes, or −1."""
    from maxmargin.workflow.metrics import positions

    if model.classes is None or y is None:
        return None
    places = positions(y, model.classes.tolist())
    places[places >= len(model.classes)] = -1
    return places
