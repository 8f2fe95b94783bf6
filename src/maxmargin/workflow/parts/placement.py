"""Opens the data of `train`: in this process where it fits, and otherwise on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from maxmargin.cli.console import each_note_once, say
from maxmargin.data.files import Source, read_data
from maxmargin.data.training_data import TrainingData
from maxmargin.formats.parts import part_paths
from maxmargin.formats.tables.options import TableOptions
from maxmargin.workflow.parts.cluster import cluster_client
from maxmargin.workflow.parts.memory_limit import (
    LIBRARIES,
    SMALLEST_WORKER,
    Shares,
    default_memory_limit,
    megabytes,
    memory_in_bytes,
    shares_of,
)
from maxmargin.workflow.parts.partitions import Piece, memory_in_one_process, pieces_of


@contextmanager
def opened(
    path: str,
    options: TableOptions,
    understand: Callable[[Source], TrainingData],
    target: str | None,
    memory_limit: str | None,
    scheduler: str | None,
    jobs: int | None,
    landmarks: int | None,
    in_memory_flag: str | None,
) -> Iterator[TrainingData]:
    """`in_memory_flag` is a flag of this command that does not work on a cluster."""
    if scheduler is not None and memory_limit is not None:
        raise ValueError("--memory-limit is for local workers; those of --scheduler have their own")
    limit = default_memory_limit() if memory_limit is None else memory_in_bytes(memory_limit)
    paths = part_paths(path)
    if paths is None and (scheduler is not None or memory_limit is not None):
        if path == "-" or (Path(path).exists() and not Path(path).is_file()):
            raise ValueError("--memory-limit and --scheduler need files, not a pipe")
        paths = [path]
    if paths and Path(path).is_dir() and "=" in str(Path(paths[0]).parent.relative_to(path)):
        say("note", f"{path}: a column that stands only in its folders' names is not read")
    pieces = pieces_of(paths or [], landmarks or 0)
    data = memory_in_one_process(pieces)
    # Below its own least needs, a worker would save nothing.
    if scheduler is None and data <= min(limit, max(limit, SMALLEST_WORKER) - LIBRARIES):
        if memory_limit is not None and LIBRARIES + data > limit:
            say("warning", f"the libraries take up to {megabytes(LIBRARIES)} of --memory-limit")
        yield understand(read_data(path, options, zero_based=True))
        return
    if in_memory_flag:
        cure = "leave out --scheduler" if scheduler else "raise --memory-limit"
        raise ValueError(f"{in_memory_flag} needs the data in one process; use --test, or {cure}")
    from maxmargin.workflow.parts.training_data import load_training_parts

    largest = max(pieces, key=lambda piece: piece.worker_memory, default=Piece(path, 0))
    where: str | Shares | None = scheduler
    if where is None:
        where = shares_of(int(limit), largest.path, largest.worker_memory, jobs)
    with cluster_client(where) as client:
        with each_note_once():
            parts = load_training_parts(client, path, pieces, target, options, understand)
        if not isinstance(where, str):
            where.check_room(len(parts) * (2 if parts.task == "regression" else 1))
        yield parts
