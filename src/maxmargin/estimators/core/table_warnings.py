"""What the command line says in notes about a table, as Python's warnings."""

from typing import Any

from maxmargin.model.preprocessing.steps import Preprocessing


class TableWarning(UserWarning):
    """Something was assumed of a data frame's columns, or is doubtful in its cells."""


def doubts_in(steps: Preprocessing | None, X: Any) -> list[str]:
    """Of new rows for a model that was trained on a table."""
    if steps is None or not steps.columns:
        return []
    # Only tables wait for Polars.
    from maxmargin.model.preprocessing.doubts import doubts_about
    from maxmargin.model.preprocessing.frames import each_selected, is_pandas

    series = each_selected(X, [column.name for column in steps.columns])
    return [
        f"column {steps.columns[position].name!r}, row {row} (from 0): {text}"
        for position, row, topic, text in doubts_about(steps, series, is_pandas(X))
        if topic != "blank" or len(X) > 1  # in a lone row, it is an ordinary gap
    ]
