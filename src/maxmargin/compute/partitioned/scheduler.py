"""The scheduler's end of `cluster`. These run there, where the state of the workers is current."""

import asyncio
from collections.abc import Iterable
from typing import Any


async def relay(request: bytes, parcels: dict[str, bytes], dask_scheduler: Any) -> list[Any]:
    """The answers of those workers that are still there; a failure is no answer.

    Each gets the request, and the parcel for its address.
    `Client.run` would connect afresh each time, and try for half a minute at a worker that left.
    """
    present = [address for address in parcels if address in dask_scheduler.workers]
    calls = (
        dask_scheduler.rpc(address).maxmargin_round(request=request, parcel=parcels[address])
        for address in present
    )
    answers = await asyncio.gather(*calls, return_exceptions=True)
    return [answer for answer in answers if isinstance(answer, bytes)]


def workers_to_use(inputs: list[Any], dask_scheduler: Any) -> list[str] | None:
    """All but those that are full of other work and hold none of these keys. None leaves it open.

    Dask would queue a task behind that work, however long it takes.
    """
    tasks = _unfinished(inputs, dask_scheduler)
    holders = {worker for task in tasks for worker in task.who_has or [task.processing_on]}
    workers = list(dask_scheduler.workers.values())
    usable = [
        each.address
        for each in workers
        if each in holders or len(each.processing) - len(each.long_running) < each.nthreads
    ]
    # Rows that are yet to be read had better wait than all crowd onto a few workers.
    enough = 1 if inputs else len(workers) / 2
    return usable if enough <= len(usable) < len(workers) else None


def waits_on_paused_worker(keys: list[Any], dask_scheduler: Any) -> bool:
    """Whether these tasks need a worker that Dask has paused."""
    paused = {each for each in dask_scheduler.workers.values() if each.status.name == "paused"}
    if paused and not dask_scheduler.running:
        return True
    return any(task.processing_on in paused for task in _unfinished(keys, dask_scheduler))


def _unfinished(keys: Iterable[Any], scheduler: Any) -> set[Any]:
    """The tasks of these keys, and all that they still wait for."""
    found, fresh = set(), {scheduler.tasks[key] for key in keys if key in scheduler.tasks}
    while fresh:
        found |= fresh
        fresh = {earlier for task in fresh for earlier in task.waiting_on or ()} - found
    return found
