"""Rules of the source's shape that no linter knows. `make lint` checks the layers and circles."""

import ast
import re

import typer

from maxmargin.cli.console import with_flags
from maxmargin.cli.main import app
from maxmargin.compute import jit
from tests.data import ROOT

SOURCE = ROOT / "src" / "maxmargin"
LIBRARY = [path for path in SOURCE.rglob("*.py") if "cli" not in path.relative_to(SOURCE).parts]
MOST_MODULES = 15


def messages(path):
    """Its strings, other than docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (
        node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
    )
    return [node.value for node in constants if isinstance(node.value, str)]


def test_the_library_names_no_flag():
    assert [text for path in LIBRARY for text in messages(path) if re.search("--[a-z]", text)] == []


def test_every_option_that_a_message_names_becomes_a_real_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for each in command.params for flag in each.opts}
    paths = [
        p
        for name in ("formats", "data", "workflow", "reporting")
        for p in (SOURCE / name).rglob("*.py")
    ]
    named = {
        name
        for path in paths
        for text in messages(path)
        for name in re.findall(r"`(\w+)[=`]", text)
    }
    assert len(named) > 15
    assert {with_flags(f"`{name}`") for name in named} <= flags


def test_a_users_own_text_is_not_taken_for_an_option():
    assert (
        with_flags("column '`target`': use `header_line=0`")
        == "column '`target`': use --header-line 0"
    )


def test_no_folder_is_a_heap():
    sizes = {
        init.parent.name: len(list(init.parent.glob("*.py"))) - 1
        for init in SOURCE.rglob("__init__.py")
    }
    assert {name: size for name, size in sizes.items() if size > MOST_MODULES} == {}


def test_the_sources_that_invalidate_the_compile_cache_are_where_it_looks():
    assert all((SOURCE / "compute" / name).exists() for name in jit._SHARED_SOURCES)
