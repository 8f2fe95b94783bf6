"""Large fits: time, memory, and a cluster's rounds and bytes.

    python benchmarks/scaling.py COVTYPE.svm [CASE ...]

Each case runs in a process of its own, on local workers with one thread each. Memory is the peak of
the resident sizes of that process and all its workers, added up. Times include loading the rows
onto the workers, but not starting them or compiling.
"""

import json
import logging
import logging.handlers
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import maxmargin as mm

COVTYPE = {"C": 10, "gamma": 8, "max_time": 270}
TRAIN_ROWS = 522_911  # nine tenths; the rest are for testing
BLOCK_ROWS = 20_000

# The data, its rows, the estimator, the workers, and each one's memory limit.
CASES = {
    "covtype-exact": ("covtype", TRAIN_ROWS, mm.SVC(**COVTYPE), 2, "700MB"),
    "covtype-tenth": ("covtype", TRAIN_ROWS // 10, mm.SVC(**COVTYPE), 2, "700MB"),
    "covtype-approximate": ("covtype", TRAIN_ROWS, mm.ApproximateSVC(**COVTYPE), 2, "700MB"),
    "kernel-one-worker": ("covtype", 60_000, mm.SVC(**COVTYPE, n_jobs=1), 1, None),
    "kernel-two-workers": ("covtype", 60_000, mm.SVC(**COVTYPE, n_jobs=1), 2, None),
    "larger-one-worker": ("covtype", 160_000, mm.SVC(**COVTYPE, n_jobs=1), 1, None),
    "larger-two-workers": ("covtype", 160_000, mm.SVC(**COVTYPE, n_jobs=1), 2, None),
    "linear-past-memory": ("normal", 1_800_000, mm.LinearSVC(max_time=60), 2, "700MB"),
    "linear-tenth": ("normal", 180_000, mm.LinearSVC(max_time=60), 2, "700MB"),
    "linear-one-worker": ("normal", 1_800_000, mm.LinearSVC(max_time=60), 1, None),
    "linear-two-workers": ("normal", 1_800_000, mm.LinearSVC(max_time=60), 2, None),
}


def prepare_covtype(path, folder):
    """Class 2 against the rest, shuffled, and scaled to [0, 1]."""
    X, y = mm.read_svmlight(path)
    order = np.random.default_rng(0).permutation(len(y))
    X = X[order].toarray()
    np.save(folder / "X.npy", (X - X.min(axis=0)) / np.ptp(X, axis=0))
    np.save(folder / "y.npy", y[order] == 2)


def covtype_rows(folder, start, end):
    return tuple(np.array(np.load(folder / name, "r")[start:end]) for name in ("X.npy", "y.npy"))


def normal_rows(folder, start, end):
    """200 columns, and noisy labels from one hyperplane."""
    random = np.random.default_rng(start)
    X = random.standard_normal((end - start, 200))
    return X, X[:, :16].sum(axis=1) + 2 * random.standard_normal(end - start) > 0


def as_dask(read, folder, n):
    import dask
    import dask.array as da

    count, width = 2 * -(-n // (2 * BLOCK_ROWS)), read(folder, 0, 1)[0].shape[1]
    edges = [(n * k // count, n * (k + 1) // count) for k in range(count)]
    parts = [(dask.delayed(read)(folder, start, end), end - start) for start, end in edges]
    X = da.concatenate([da.from_delayed(part[0], (size, width), float) for part, size in parts])
    return X, da.concatenate([da.from_delayed(part[1], (size,), bool) for part, size in parts])


def local_client(workers, limit):
    from distributed import Client

    return Client(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=limit,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )


def run(name, folder):
    data, n, estimator, workers, limit = CASES[name]
    read = covtype_rows if data == "covtype" else normal_rows
    log = logging.handlers.BufferingHandler(100)
    logging.getLogger("maxmargin").addHandler(log)
    logging.getLogger("maxmargin").setLevel(logging.INFO)
    with local_client(workers, limit):
        for size in (4000, n):  # the first fit loads the compiled code
            X, y = as_dask(read, folder, size)
            started = time.perf_counter()
            estimator.fit(X, y)
            seconds = time.perf_counter() - started
    certificate, support = estimator.certificate_, getattr(estimator, "support_", ())
    X_test, y_test = read(folder, *((TRAIN_ROWS, None) if data == "covtype" else (n, n + 20_000)))
    rounds, moved = log.buffer[-1].args
    return {
        "rows": n,
        "data MB": round(X.nbytes / 1e6),
        "seconds": round(seconds, 1),
        "status": certificate.status,
        "gap": float(f"{certificate.relative_gap:.1e}"),
        "objective": round(certificate.primal, 1),
        "steps": certificate.iterations,
        "vectors": len(support),
        "accuracy": round(estimator.score(X_test, y_test), 4),
        "rounds": rounds,
        "moved MB": round(moved / 1e6, 1),
        "workers lost": sum(record.levelno == logging.WARNING for record in log.buffer),
    }


def measure(name, folder):
    child = psutil.Popen([sys.executable, __file__, "--case", name, folder], stdout=subprocess.PIPE)
    peak = 0
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children(True)]))
        time.sleep(0.1)
    return json.loads(child.stdout.read() or "{}") | {"peak MB": round(peak / 1e6)}


def main(covtype, *names):
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        prepare_covtype(covtype, Path(folder))
        for name in names or CASES:
            results[name] = measure(name, folder)
            print(
                name,
                *(f"{key} {value}" for key, value in results[name].items()),
                sep=", ",
                flush=True,
            )
    for kind in ("linear", "kernel", "larger"):
        one, two = (results.get(f"{kind}-{count}") for count in ("one-worker", "two-workers"))
        if one and two:
            print(f"{kind}: two workers are {one['seconds'] / two['seconds']:.2f} times as fast")


if __name__ == "__main__":
    if sys.argv[1] == "--case":
        print(json.dumps(run(sys.argv[2], Path(sys.argv[3]))))
    else:
        main(*sys.argv[1:])
