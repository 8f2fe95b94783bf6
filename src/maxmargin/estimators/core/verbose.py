"""What `verbose=True` shows on standard error."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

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
def counting_bar(total: int, title: str) -> Iterator[Callable[[float], None]]:
    """It is told how many more are done."""
    with _bar(title) as bar:
        job = bar.add_task("", total=total)
        yield partial(bar.advance, job)
        bar.update(job, completed=total)  # fractions may add up to a little less


@contextmanager
def search_bar(fits: int, title: str = "Searching") -> Iterator[Watcher]:
    """It is told the share that is done."""
    with _bar(title) as bar:
        job = bar.add_task("", total=fits)
        yield lambda share: bar.update(job, completed=round(share * fits))


def _bar(title: str) -> Any:
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    # Rich would send all that is printed meanwhile to standard error.
    stderr = console.Console(stderr=True)
    return progress.Progress(title, *columns, console=stderr, redirect_stdout=False)
