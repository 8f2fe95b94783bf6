"""How every command ends when it cannot go on."""

import os
import sys

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def abandon_output() -> None:
    """After a broken pipe, as under `| head`, of which Python would complain again on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
