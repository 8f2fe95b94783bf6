"""`maxmargin report`."""

from pathlib import Path
from typing import Annotated

from maxmargin.cli import options as shared
from maxmargin.cli.console import say, spoken_notes
from maxmargin.cli.options import option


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
    from maxmargin.cli.outputs import check_output
    from maxmargin.formats.models.files import read_model
    from maxmargin.formats.streams import atomic_write, display_name
    from maxmargin.report.findings import Subject
    from maxmargin.report.page import page
    from maxmargin.workflow.evaluate import evaluate

    if not 0 < delta < 1:
        raise ValueError(f"--delta must lie between 0 and 1; got {delta:g}")
    check_output(output, model, data)
    reading = shared.table_options(delimiter, decimal, encoding, header_line, sheet, missing)
    evaluation = evaluate(read_model(model), data, reading, target, jobs, spoken_notes())
    subject = Subject.of(evaluation, *(Path(display_name(path)).name for path in (model, data)))
    text = page(subject, delta, refit, jobs)
    with atomic_write(output) as file:
        file.write(text.encode("utf-8", "replace"))
    if output != "-":
        say("note", f"wrote {output}")
