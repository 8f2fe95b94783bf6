"""Where each subproblem of a long fit has got to. Any start leads to the same optimum, so a fit
that resumes is an ordinary warm start."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.solvers.candidate import Candidate
from maxmargin.solvers.certificate import Certificate
from maxmargin.solvers.control import Control
from maxmargin.solvers.problem import Solution
from maxmargin.training.subproblems import Subproblem

# Between writes, the fit runs for this long, and for this many times as long as a write takes.
LEAST_SECONDS, RUN_PER_WRITE = 1.0, 30


class Snapshot(NamedTuple):
    """One subproblem's latest candidate."""

    #: The subproblem's rows that have a multiplier, and those multipliers.
    rows: Array
    coefficients: Array
    offsets: Array
    #: Empty for a kernel.
    weights: Array


Snapshots = Mapping[int, Snapshot]


class Checkpoint:
    """Each subproblem's snapshot, written out as often as costs the fit little."""

    def __init__(self, snapshots: Snapshots, write: Callable[[Snapshots], None]) -> None:
        self._snapshots, self._write = dict(snapshots), write
        self._lock, self._due, self._is_written = threading.Lock(), 0.0, True

    def start(self, index: int, subproblem: Subproblem) -> Solution | None:
        if (snapshot := self._snapshots.get(index)) is None:
            return None
        coefficients = np.zeros(len(subproblem.rows))
        coefficients[snapshot.rows] = snapshot.coefficients
        weights = snapshot.weights if len(snapshot.weights) else None
        return Solution(coefficients, snapshot.offsets, Certificate("stopped"), weights)

    def watching(self, index: int, subproblem: Subproblem, control: Control) -> Control:
        def keep(candidate: Candidate) -> None:
            by_row = candidate.beta.reshape(-1, len(subproblem.rows)).sum(axis=0)
            rows = np.flatnonzero(by_row)
            weights = np.zeros(0) if candidate.weights is None else candidate.weights.copy()
            with self._lock:
                self._snapshots[index] = Snapshot(rows, by_row[rows], candidate.offsets, weights)
                self._is_written = False
                if time.monotonic() >= self._due:
                    self.flush()

        return replace(control, keep=keep)

    def flush(self) -> None:
        if not self._is_written:
            started = time.monotonic()
            self._write(self._snapshots)
            ended, self._is_written = time.monotonic(), True
            self._due = ended + max(LEAST_SECONDS, RUN_PER_WRITE * (ended - started))
