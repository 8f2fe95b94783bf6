"""A bar that follows the duality gap down to the tolerance."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from maxmargin.estimators.core.verbose import search_bar
from maxmargin.solvers.control import Observer, Progress
from maxmargin.workflow.fitting import Bars


def terminal_bars() -> Bars:
    """Bars are for a terminal only."""
    return Bars(_gap_bar, search_bar) if sys.stderr.isatty() else Bars()


@contextmanager
def _gap_bar(title: str) -> Iterator[Observer]:
    from rich import console, progress

    columns = (title, progress.BarColumn(), progress.TimeElapsedColumn(), "{task.description}")
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        job = bar.add_task("starting", total=None)

        def update(state: Progress) -> None:
            bar.update(job, total=1, completed=_share_done(state), description=_words(state))

        yield update


def _share_done(state: Progress) -> float:
    """The gap starts near 1 and falls about geometrically, so its logarithm tracks time."""
    within = 0.0
    if 0 < state.tol < 1 and state.gap < 1:
        within = math.log(max(state.gap, state.tol)) / math.log(state.tol)
    # Rich stops the clock at 1, and the last check of the optimality conditions is still to come.
    return min((state.problems_done + within) / state.problems, 0.99)


def _words(state: Progress) -> str:
    words = f"gap {state.gap:.1e}, tol {state.tol:g}"
    if state.problems > 1:
        words += f"  {state.problems_done} of {state.problems} problems"
    return words
