"""Partitions loaded onto a Dask cluster's workers, and rounds of calls to those that hold any.

Loading is ordinary Dask tasks. A round is one message to each such worker, since a solver needs
hundreds of rounds, and a task for each partition would cost several times as much.
"""

import logging
import pickle
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import distributed

from maxmargin.compute.partitioned.host import Receipt, load
from maxmargin.compute.partitioned.rows import LostShardsError
from maxmargin.compute.partitioned.scheduler import relay, waits_on_paused_worker, workers_to_use

# Workers that keep dying are short of memory, and would go on doing so.
MOST_LOSSES = 5
# The wait for a lost worker to restart, and for a paused one to resume, before giving up.
SECONDS_FOR_A_WORKER, SECONDS_PAUSED = 60, 30

log = logging.getLogger("maxmargin")


class Cluster:
    """The client's hold on one fit's shards: it loads them, calls them, and replaces lost ones."""

    def __init__(
        self, partitions: Sequence[Any], unpack: Callable[[int, Any], Any], sources: list[Any]
    ) -> None:
        """`partitions` are delayed values, cut from the collections in `sources`. On a worker,
        `unpack` makes each into a shard's rows."""
        try:
            self._client: Any = distributed.get_client()
        except ValueError:
            raise ValueError(
                "Training on Dask data needs a cluster. Create a dask.distributed.Client first; "
                "Client() starts workers on this machine."
            ) from None
        self._partitions, self._unpack = partitions, unpack
        self._inputs = [future.key for future in distributed.futures_of(sources)]
        self._loads: dict[int, Any] = {}
        # Dask repeats a dead worker's loads unasked. A shard made so has lost its solver's state,
        # so rounds name shards by stamp, and it counts as missing.
        self._receipts: dict[int, Receipt] = {}
        self.rounds = self.bytes_moved = self.losses = 0

    def open(self) -> list[Any]:
        """Load the partitions, and return their descriptions."""
        return self._load(range(len(self._partitions)))

    def close(self) -> None:
        for future in self._loads.values():
            future.release()
        log.info("%d rounds moved %d bytes", self.rounds, self.bytes_moved)

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        merge: Any = None,
        own: Sequence[Any] = (),
    ) -> list[Any]:
        """`function(shard, *arguments)` for each shard, in order; or merged, one for each worker.

        `own` may have a first argument for each shard, which goes to its worker alone.
        If a worker has gone, its partitions are loaded again, and `LostShardsError` is raised.
        """
        addresses, stamps = zip(*self._receipts.values(), strict=True)
        request = pickle.dumps((stamps, function, arguments, merge))
        parcels: dict[str, dict[int, Any]] = {address: {} for address in sorted(addresses)}
        for index, argument in enumerate(own):
            parcels[self._receipts[index].address][index] = argument
        packed = {address: pickle.dumps(parcel) for address, parcel in parcels.items()}
        answers = self._client.run_on_scheduler(relay, request, packed)
        self.bytes_moved += sum(map(len, packed.values()))
        self.rounds += 1
        replies: dict[int, Any] = {}
        found, errors = set(), []
        for answer in answers:
            self.bytes_moved += len(request) + len(answer)
            answer = pickle.loads(answer)
            if isinstance(answer, BaseException):
                errors.append(answer)
                continue
            found.update(answer[0])
            replies.update(zip(*answer, strict=False))
        if errors:
            raise errors[0]
        if lost := sorted(self._loads.keys() - found):
            self._replace(lost)
            raise LostShardsError
        return [replies[index] for index in sorted(replies)]

    def _replace(self, lost: list[int]) -> None:
        addresses = {self._receipts[index].address for index in lost}
        log.warning("A worker was lost; loading %d partitions again.", len(lost))
        for index in lost:
            self._loads[index].release()
        self._load(lost)
        # Asked only now, when the scheduler has had time to learn why they went.
        self.losses += not all(map(self._left_by_plan, addresses))
        if self.losses > MOST_LOSSES:
            raise _short_of_memory()

    def _left_by_plan(self, address: str) -> bool:
        """Whether the worker was retired or closed, as when a cluster is scaled down."""
        events = (event for _, event in self._client.get_events(address) if isinstance(event, dict))
        return any(e.get("expected") or e.get("action") == "closing-worker" for e in events)

    def _load(self, indices: Sequence[int]) -> list[Any]:
        """A shard stays on the worker that computed its partition."""
        client = self._client
        if not client.nthreads():
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        where = placement(client, self._inputs)
        partitions = client.compute([self._partitions[index] for index in indices], **where)
        for index in indices:
            name = f"maxmargin-shard-{uuid.uuid4().hex}"
            # It runs before further reads, and is the partition's last user, so none piles up.
            self._loads[index] = client.submit(
                load, name, index, partitions.pop(0), self._unpack, key=name, priority=1, **where
            )
        loaded = gathered(client, [self._loads[index] for index in indices])
        self._receipts.update(zip(indices, (receipt for receipt, _ in loaded), strict=True))
        return [description for _, description in loaded]


def placement(client: Any, inputs: list[Any]) -> dict[str, Any]:
    """The options that keep tasks off workers that are busy with other work."""
    workers = client.run_on_scheduler(workers_to_use, inputs)
    return {"workers": workers, "allow_other_workers": True} if workers else {}


def gathered(client: Any, futures: list[Any]) -> list[Any]:
    """Dask pauses a worker near its memory limit, for ever if it has nothing left to spill."""
    keys = [future.key for future in futures]
    done = stuck = 0
    while stuck < SECONDS_PAUSED and not any(future.status == "error" for future in futures):
        with suppress(TimeoutError):
            distributed.wait(futures, timeout=1)
            break
        before, done = done, sum(future.done() for future in futures)
        is_stuck = done == before and client.run_on_scheduler(waits_on_paused_worker, keys)
        stuck = stuck + 1 if is_stuck else 0
    with suppress(distributed.KilledWorker):
        if stuck < SECONDS_PAUSED:
            return list(client.gather(futures))
    raise _short_of_memory()


def _short_of_memory() -> MemoryError:
    return MemoryError(
        "The cluster's workers keep dying or pausing, most likely at their memory limit. "
        "Raise the limit, or use smaller partitions."
    )
