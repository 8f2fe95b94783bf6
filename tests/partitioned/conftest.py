from functools import partial

import dask
import pytest
from distributed import Client, LocalCluster

from tests.cli.conftest import maxmargin  # noqa: F401
from tests.forking import forked_workers

# By default Dask retires a worker for good if it is down 15 s after a loss, even in mid-restart.
KEEP_RESTARTING_WORKERS = {"distributed.deploy.lost-worker-timeout": "365d"}


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    cluster = partial(
        LocalCluster,
        n_workers=2,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("workers")),
    )
    with (
        dask.config.set(KEEP_RESTARTING_WORKERS),
        forked_workers(),
        cluster() as started,
        Client(started) as client,
    ):
        yield client
