"""`maxmargin evaluate`."""

from typing import Annotated

from maxmargin.cli import options as shared
from maxmargin.cli.console import show, show_json, spoken_notes
from maxmargin.cli.options import option


def evaluate(
    model: shared.ModelPath,
    data: shared.DataPath,
    target: Annotated[
        str | None,
        option(None, "The column of true labels, if not the one in training.", metavar="COLUMN"),
    ] = None,
    json: shared.Json = False,
    jobs: shared.Jobs = None,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header_line: shared.HeaderLine = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
) -> None:
    """Compare a model's predictions with the data's labels."""
    from maxmargin.cli.summary import metric_lines
    from maxmargin.formats.models.files import read_model
    from maxmargin.formats.streams import display_name
    from maxmargin.workflow.evaluate import evaluate

    reading = shared.table_options(delimiter, decimal, encoding, header_line, sheet, missing)
    scores = evaluate(read_model(model), data, reading, target, jobs, spoken_notes()).scores
    if json:
        show_json(scores)
    else:
        show(metric_lines(display_name(data), scores))
