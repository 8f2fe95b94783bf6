"""Plots and the HTML report. They need the `plot` extra."""

from maxmargin.messages import missing_extra

try:
    import jinja2  # noqa: F401
    import matplotlib  # noqa: F401
except ImportError as error:
    raise missing_extra("Plots and reports need", "plot") from error
