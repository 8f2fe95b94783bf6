from tests.analysis.conftest import _close_figures, maxmargin  # noqa: F401
