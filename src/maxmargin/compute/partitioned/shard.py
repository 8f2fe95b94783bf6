"""One partition, as a worker holds it: in memory while there is room, and otherwise in a file."""

import mmap
import pickle
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.threads import Workers

Step = Callable[[Matrix], Matrix]


class Shard:
    """A partition's rows, labels and weights on its worker, with what a solver keeps there."""

    def __init__(
        self, index: int, rows: tuple[Matrix, Array | None, Array], room: "Room", workers: Workers
    ) -> None:
        X, self.y, self.sample_weights = rows
        self.index, self.workers, self._room = index, workers, room
        self._kept: dict[str, _Kept] = {}
        self.X = self.keep("rows", X)
        #: What a solver carries from one call to the next. It dies with the worker.
        self.state: Any = None
        #: Tells this shard from any other that was loaded from the same partition.
        self.stamp = uuid.uuid4().bytes

    def keep(self, name: str, X: Matrix) -> Matrix:
        """X, or a mapped copy of it, in place of whatever had this name."""
        self._kept.pop(name, None)
        self._kept[name] = _Kept(X, self._room)
        return self._kept[name].matrix

    def derived(self, name: str, steps: Sequence[Step]) -> Matrix:
        """The rows after these steps, which are taken only once."""
        if name in self._kept:
            return self._kept[name].matrix
        X = self.X
        for step in steps:
            X = step(X)
        return X if np.may_share_memory(_values(X), _values(self.X)) else self.keep(name, X)

    def rest(self) -> None:
        """Mapped pages count against the worker's limit until they are handed back."""
        for kept in self._kept.values():
            if kept.pages is not None and hasattr(mmap, "MADV_DONTNEED"):
                kept.pages.madvise(mmap.MADV_DONTNEED)


@dataclass
class Room:
    """Rows stay in memory while the process is within `limit` bytes. Later ones go to `folder`."""

    limit: float
    used: Callable[[], int]
    folder: str


class _Kept:
    """Dask's own spilling would write a block again after each pass; a map is written once."""

    def __init__(self, X: Matrix, room: Room) -> None:
        self.matrix = X
        self.pages: mmap.mmap | None = None
        if _values(X).size == 0 or room.used() <= room.limit:
            return
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(X, protocol=5, buffer_callback=buffers.append)
        with tempfile.TemporaryFile(dir=room.folder) as file:
            edges = []
            for buffer in buffers:
                file.write(bytes(-file.tell() % mmap.PAGESIZE))
                edges += [file.tell(), file.tell() + file.write(buffer.raw())]
            file.flush()
            self.pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        views = [memoryview(self.pages)[start:end] for start, end in pairwise(edges)][::2]
        self.matrix = pickle.loads(skeleton, buffers=views)


def _values(X: Matrix) -> Array:
    return np.asarray(X.data if is_sparse(X) else X)
