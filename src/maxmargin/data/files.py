"""The files that a command names: data of either kind, and a place to write."""

import math
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO, TypeAlias, Union

import numpy as np
import scipy.sparse

from maxmargin.cli.console import say
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.formats.detect import HEAD_BYTES, detect_format
from maxmargin.formats.models.native import MAGIC
from maxmargin.formats.parts import part_paths
from maxmargin.formats.streams import check_writable, display_name, format_suffix, open_bytes, peek
from maxmargin.formats.svmlight.read import svmlight_batches
from maxmargin.formats.tables.options import TableOptions
from maxmargin.model.support import zero_padded

if TYPE_CHECKING:
    from maxmargin.formats.tables.table import Table


class LibsvmData(NamedTuple):
    name: str
    X: Matrix
    y: Array


Source: TypeAlias = Union["Table", LibsvmData]


def read_data(path: str, options: TableOptions, zero_based: bool) -> Source:
    """A file; or the files of a folder or a glob, one after another."""
    sources = list(read_batches(path, options, zero_based, math.inf))
    return join(sources, path) if part_paths(path) else sources[0]


def read_batches(
    path: str, options: TableOptions, zero_based: bool, size: float, finite_labels: bool = True
) -> Iterator[Source]:
    """As `read_data`, about `size` bytes at a time where the format allows."""
    is_empty = True
    for part in part_paths(path) or [path]:
        for batch in read_part(part, options, zero_based, size, finite_labels):
            is_empty = False
            yield with_notes(batch)
    if is_empty:
        raise ValueError(f"{display_name(path)} holds no rows")


def read_part(
    path: str, options: TableOptions, zero_based: bool, size: float, finite_labels: bool = True
) -> Iterator[Source]:
    """One file's batches. An empty file has none."""
    name = display_name(path)
    with open_bytes(path) as source:
        head, stream = peek(source, HEAD_BYTES)
        if not head:
            return
        if head.startswith((MAGIC, b"svm_type ", b"solver_type ")):
            raise ValueError(f"{name} is a model, where a data file should be")
        format = detect_format(head, format_suffix(path))
        if format == "libsvm" and options == TableOptions():
            for X, y in svmlight_batches(stream, name, None, zero_based, size, finite_labels):
                yield LibsvmData(name, X, y)
            return
        if format == "libsvm" and not (options.delimiter or options.header_line is not None):
            raise ValueError(f"{name} is LIBSVM text, which takes no options for reading a table")
        # Only tables wait for Polars.
        from maxmargin.formats.tables.delimited_batches import delimited_batches
        from maxmargin.formats.tables.parquet import parquet_spans, read_parquet_rows
        from maxmargin.formats.tables.read import parse_table

        if is_parquet_file(path):
            yield from (read_parquet_rows(path, rows) for rows in parquet_spans(path, size / 8))
        elif format == "delimited" and size < math.inf and b"\0" not in head:  # not UTF-16
            yield from delimited_batches(stream, name, options, int(size))
        else:
            yield parse_table(stream, format, name, options)


def is_parquet_file(path: str) -> bool:
    """Whether it can be read from anywhere within: not a pipe, nor compressed as a whole."""
    if path == "-" or not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"PAR1"


def join(sources: list[Source], name: str) -> Source:
    texts = [source for source in sources if isinstance(source, LibsvmData)]
    tables = [source for source in sources if not isinstance(source, LibsvmData)]
    if texts and tables:
        raise ValueError(f"{texts[0].name} is LIBSVM text, but {tables[0].name} is a table")
    if tables:
        from maxmargin.formats.tables.joined import joined

        return joined(tables, name)
    width = max(text.X.shape[1] for text in texts)
    X = scipy.sparse.vstack([zero_padded(text.X, width) for text in texts], format="csr")
    return LibsvmData(name, X, np.concatenate([text.y for text in texts]))


def with_notes(source: Source) -> Source:
    for note in () if isinstance(source, LibsvmData) else source.notes:
        say("note", f"{source.name}: {note}")
    return source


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
        # Resolved as `atomic_write` resolves it, for which "absent/../a" is "a".
        found = [
            Path(os.path.realpath(file)).stat()
            if isinstance(file, str)
            else os.fstat(file.fileno())
            for file in (one, other)
        ]
    except (OSError, ValueError):  # no such file, or a stream that is none
        return False
    return stat.S_ISREG(found[0].st_mode) and os.path.samestat(*found)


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
