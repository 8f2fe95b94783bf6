"""`maxmargin evaluate`."""

from maxmargin.cli import options as shared
from maxmargin.cli.console import show, show_json, spoken_notes
from maxmargin.formats.tables.options import TableOptions


@shared.with_option_groups(reading=shared.table_options)
def evaluate(
    *,
    model: shared.ModelPath,
    data: shared.DataPath,
    target: shared.Labels = None,
    json: shared.Json = False,
    jobs: shared.Jobs = None,
    reading: TableOptions,
) -> None:
    """Compare a model's predictions with the data's labels."""
    from maxmargin.cli.summary import metric_lines
    from maxmargin.formats.models.files import read_model
    from maxmargin.formats.streams import display_name
    from maxmargin.workflow.evaluate import evaluate

    scores = evaluate(read_model(model), data, reading, target, jobs, spoken_notes()).scores
    if json:
        show_json(scores)
    else:
        show(metric_lines(display_name(data), scores))
