"""Progress, from the solvers' threads to whoever watches the fit."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from maxmargin.solvers.control import Control, Progress


class Reporter:
    """Tells the control's observer of the fit's progress, one call at a time."""

    def __init__(self, control: Control) -> None:
        self._observer, self._lock = control.observer, threading.Lock()
        self._start, self._tol = time.monotonic(), control.tol
        self._gap, self._done, self._expected = 1.0, 0, 0

    def watching(self, control: Control) -> Control:
        return replace(control, report=self._tell) if self._observer else control

    def expect(self, problems: int) -> None:
        self._expected += problems

    def finish(self, problems: int, gap: Callable[[], float] | None = None) -> None:
        if self._observer and problems:
            self._tell(gap() if gap else self._gap, problems)

    def _tell(self, gap: float, finished: int = 0) -> None:
        with self._lock:
            self._gap, self._done = gap, self._done + finished
            if self._observer:
                seconds = time.monotonic() - self._start
                self._observer(Progress(seconds, gap, self._tol, self._done, self._expected))
