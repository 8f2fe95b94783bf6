"""Handling Ctrl-C and SIGTERM for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For a short step that must not be left half done. A signal takes effect after it."""
    received: list[int] = []
    try:
        with handled_by(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    earlier = {number: signal.getsignal(number) for number in handled_signals()}
    try:
        for number in earlier:
            signal.signal(number, handler)
        yield
    finally:
        for number, each in earlier.items():
            if signal.getsignal(number) is handler:
                signal.signal(number, each)


def handled_signals() -> list[signal.Signals]:
    """Only the main thread has handlers, and a shell's background job ignores Ctrl-C on purpose."""
    if threading.current_thread() is not threading.main_thread():
        return []
    return [each for each in STOP_SIGNALS if signal.getsignal(each) not in (signal.SIG_IGN, None)]
