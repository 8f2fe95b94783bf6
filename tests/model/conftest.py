from tests.cli.conftest import maxmargin  # noqa: F401
