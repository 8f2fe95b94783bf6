"""Dask's worker processes for tests, forked from one that has loaded the libraries.

Each would otherwise take four seconds to import them, and so would each restart.
"""

import dask
from distributed.utils import get_mp_context

PRELOADED = ["dask.array", "distributed", "maxmargin.estimators.search.classes"]


def forked_workers():
    settings = dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    get_mp_context().set_forkserver_preload(PRELOADED)
    return settings
