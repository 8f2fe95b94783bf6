"""Ctrl-C and SIGTERM. Both unwind the command as a `KeyboardInterrupt`, so that it cleans up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from maxmargin.workflow.signals import handled_by, handled_signals

# Time to get out of the callback or the destructor in which an interrupt was lost.
SECONDS_TO_RESEND = 0.02


@contextmanager
def interruptible(received: list[int]) -> Iterator[None]:
    """Either signal interrupts the block, and is added to `received`."""

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def resend() -> None:
        if sys.unraisablehook is on_lost_exception:  # the block has not ended
            signal.raise_signal(received[0])

    def on_lost_exception(lost: Any) -> None:
        """Python drops what is raised in a callback from C, as Numba's compiler makes."""
        if not received:
            earlier_hook(lost)
        elif isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(SECONDS_TO_RESEND, resend).start()

    earlier_hook = sys.unraisablehook
    with handled_by(interrupt):
        try:
            sys.unraisablehook = on_lost_exception
            yield
        finally:
            sys.unraisablehook = earlier_hook


def ignore_stop_signals() -> None:
    """For a program that is ending anyway: Python's exit handlers would print a traceback."""
    for number in handled_signals():
        signal.signal(number, signal.SIG_IGN)
