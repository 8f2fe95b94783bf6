"""What `verbose=True` shows on standard error."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from maxmargin.selection.search import Watcher
from maxmargin.solvers.control import Observer, Progress

# Rounds can take microseconds, and a person must be able to read along.
SECONDS_BETWEEN_LINES = 0.5


def gap_lines() -> Observer:
    """Prints the gap of one fit as it falls."""
    last = -math.inf

    def show(progress: Progress) -> None:
        nonlocal last
        if progress.seconds - last >= SECONDS_BETWEEN_LINES:
            last, line = progress.seconds, f"{progress.seconds:8.2f} s  gap {progress.gap:.1e}"
            if progress.problems > 1:
                line += f"  {progress.problems_done} of {progress.problems} problems solved"
            print(line, file=sys.stderr, flush=True)

    return show


@contextmanager
def search_bar(fits: int, title: str = "Searching") -> Iterator[Watcher]:
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(title, *columns, console=console.Console(stderr=True)) as bar:
        job = bar.add_task("", total=fits)
        yield lambda share: bar.update(job, completed=round(share * fits))
