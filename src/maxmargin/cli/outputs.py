"""Checks on the files that a command will write, before it does any work."""

import os
import stat
import sys
from pathlib import Path
from typing import TextIO

from maxmargin.formats.parts import part_paths
from maxmargin.formats.streams import check_writable


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse, before the work, a path that cannot be written or that would destroy an input."""
    written = sys.stdout if path == "-" else path
    for other in (part for given in inputs if given for part in part_paths(given) or [given]):
        if is_same_file(written, sys.stdin if other == "-" else other):
            name = other if path == "-" else path
            raise ValueError(f"{name} is also an input of this command; write to another file")
    check_writable(path)


def is_same_file(one: str | TextIO, other: str | TextIO) -> bool:
    """Whether both are one regular file, by whatever name, link or redirection."""
    try:
        found = [_status(one), _status(other)]
    except (OSError, ValueError):  # no such file, or a stream that is none
        return False
    return stat.S_ISREG(found[0].st_mode) and os.path.samestat(*found)


def _status(file: str | TextIO) -> os.stat_result:
    """A path is resolved as `atomic_write` resolves it, for which "absent/../a" is "a"."""
    return Path(os.path.realpath(file)).stat() if isinstance(file, str) else os.fstat(file.fileno())


def check_checkpoint(
    path: str, output: str | None, data: str, test: str | None, tuned: bool
) -> None:
    if tuned:
        raise ValueError("--checkpoint saves one fit, so it does not go with --tune")
    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        raise ValueError(f"--checkpoint needs a file, which {path} is not")
    if output is not None and Path(path).resolve() == Path(output).resolve():
        raise ValueError("--checkpoint and -o name the same file")
    if Path(data).is_dir() and Path(path).resolve().is_relative_to(Path(data).resolve()):
        raise ValueError(f"the checkpoint would be read as a part of {data}; put it elsewhere")
    check_output(path, data, test)
