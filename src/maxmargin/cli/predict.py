"""`maxmargin predict`."""

from typing import Annotated

from maxmargin.cli import options as shared
from maxmargin.cli.console import each_note_once
from maxmargin.cli.options import option


def predict(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[
        str, option(None, "Write here, not to standard output.", "-o", "--output", metavar="FILE")
    ] = "-",
    proba: Annotated[bool, option(None, "Add each class's probability.", "--proba")] = False,
    scores: Annotated[bool, option(None, "Add the decision scores.", "--scores")] = False,
    target: Annotated[
        str | None,
        option(
            None, "A column of labels to skip, if the model names no columns.", metavar="COLUMN"
        ),
    ] = None,
    jobs: shared.Jobs = None,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header_line: shared.HeaderLine = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
) -> None:
    """Write one prediction for each row of the data."""
    from maxmargin.data.files import check_output
    from maxmargin.data.model_data import batches_for_model
    from maxmargin.formats.models.files import read_model
    from maxmargin.workflow.predict import write_predictions

    check_output(output, model, data)
    fitted = read_model(model)
    if proba and fitted.calibration is None:
        raise ValueError(
            f"{model} has no class probabilities; train a classifier with --probability"
        )
    reading = shared.table_options(delimiter, decimal, encoding, header_line, sheet, missing)
    batches = batches_for_model(fitted, data, reading, target)
    with each_note_once():
        scored = (part for rows in batches for _, part in rows.model.scored_batches(rows.X, jobs))
        write_predictions(output, fitted, scored, proba, scores)
