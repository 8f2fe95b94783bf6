"""A cluster that has other work, and that grows and shrinks."""

import dask.array as da
import pytest
from distributed import Client, Event, LocalCluster
from sklearn.exceptions import ConvergenceWarning

import maxmargin as mm
from maxmargin.compute.partitioned import cluster as rounds
from tests.data import noisy
from tests.observing import observe
from tests.partitioned.watching import shards_held, wait_until

X, y = noisy(900, 4)


def occupy(name):
    """Whether it was let go before its time ran out."""
    Event(f"{name} began").set()
    return Event(name).wait(20)


@pytest.mark.parametrize("estimator", [mm.LinearSVC, mm.SVC])
@pytest.mark.parametrize("is_persisted", [True, False])
def test_a_fit_does_not_wait_for_a_worker_without_rows(client, request, estimator, is_persisted):
    holder, other = client.nthreads()
    rows = da.from_array(X, chunks=(300, 4)) + 0
    rows = client.persist(rows, workers=[holder]) if is_persisted else rows
    name = request.node.name
    unrelated = client.submit(occupy, name, workers=[other])
    assert Event(f"{name} began").wait(20)
    assert estimator().fit(rows, y).certificate_.converged
    Event(name).set()
    assert unrelated.result()


def test_max_time_holds_while_other_work_fills_the_workers_with_rows(client):
    def crowd(_):
        if not unrelated:
            for address in client.nthreads():
                unrelated.append(client.submit(occupy, address, workers=[address]))
                assert Event(f"{address} began").wait(20)

    unrelated, model = [], mm.LinearSVC(loss="hinge", tol=1e-12, max_time=0.02)
    with observe(crowd), pytest.warns(ConvergenceWarning):
        model.fit(da.from_array(X, chunks=(300, 4)), y)
    for address in client.nthreads():
        Event(address).set()
    assert client.gather(unrelated) == [True, True]
    assert model.certificate_.limit == "time"
    assert model.certificate_.primal <= len(X) * (1 + 1e-9)  # no worse than w = 0


@pytest.mark.parametrize("way", ["retire", "scale", "crash"])
def test_only_unplanned_losses_count_as_a_want_of_memory(monkeypatch, caplog, way):
    def shrink(_):
        held = client.run(shards_held)
        if len(held) < 3:
            return
        address = max(held, key=held.get)
        [(name, worker)] = (each for each in cluster.workers.items() if each[1].address == address)
        if way == "retire":
            client.retire_workers([address], close_workers=True)
        elif way == "scale":
            cluster.sync(cluster.scale_down, [name])
        else:
            cluster.loop.add_callback(worker.batched_stream.abort)
        wait_until(lambda: address not in client.nthreads())

    monkeypatch.setattr(rounds, "MOST_LOSSES", 0)
    cluster = LocalCluster(
        n_workers=3,
        threads_per_worker=1,
        processes=False,
        memory_limit=0,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    model, rows = mm.LinearSVC(loss="hinge", tol=1e-7), da.from_array(X, chunks=(150, 4))
    with cluster, Client(cluster) as client, observe(shrink):
        if way == "crash":
            with pytest.raises(MemoryError):
                model.fit(rows, y)
        else:
            assert model.fit(rows, y).certificate_.converged
    assert "A worker was lost" in caplog.text
