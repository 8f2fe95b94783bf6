"""Exact Shapley values against SHAP's `KernelExplainer` at its defaults; and on real data.

    python -m benchmarks.explain [--ours]

Every case explains 100 rows against 50 background rows. `KernelExplainer` takes the rows one at a
time, so where it calls scikit-learn's model it is timed on a tenth of them.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np

import maxmargin as mm
from benchmarks import datasets
from benchmarks.measure import median_seconds

ROWS, BACKGROUND, COLUMNS, VECTORS = 100, 50, 30, 1000
SLOW_PEER_ROWS = 10


def made_up(kernel):
    """With ε = 0 and a small C, every training row is a support vector."""
    random = np.random.default_rng(0)
    X = random.normal(size=(VECTORS + ROWS + BACKGROUND, COLUMNS))
    y = np.sin(X[:, :10]).sum(axis=1) + X[:, 10] * X[:, 11] + random.normal(size=len(X))
    X = np.abs(X) if kernel == "chi2" else X
    model = mm.SVR(kernel=kernel, epsilon=0).fit(X[:VECTORS], y[:VECTORS])
    return model, X[VECTORS:-BACKGROUND], X[-BACKGROUND:]


def fingerprints():
    X = np.random.default_rng(0).random((VECTORS + ROWS + BACKGROUND, 2048)) < 50 / 2048
    model = mm.SVR(kernel="tanimoto", epsilon=0).fit(X[:VECTORS], X[:VECTORS, :200].sum(axis=1))
    return model, X[VECTORS:-BACKGROUND], X[-BACKGROUND:]


def real(data, **settings):
    model = mm.SVC(decision_function_shape="ovo", **settings).fit(data.X, data.y)
    return model, data.X_test[:ROWS], data.X_test[-BACKGROUND:]


CASES = {
    **{kernel: partial(made_up, kernel) for kernel in ("rbf", "laplacian", "chi2", "poly")},
    "tanimoto": fingerprints,
    "usps, 45 pairs": lambda: real(datasets.svmlight("usps")),
    "a9a, sparse": lambda: real(datasets.svmlight("a9a", dense=False)),
    "imdb_tfidf, sparse": lambda: real(datasets.imdb_sample()),
}


def ours():
    print("| Case | Columns | Support vectors | Seconds | One thread | MB | Sum's error |")
    for name, build in CASES.items():
        model, X, background = build()
        tracemalloc.start()
        mm.explain(model, X[:1], background)
        tracemalloc.reset_peak()
        found = mm.explain(model, X, background)
        megabytes = (tracemalloc.get_traced_memory()[1] - found.values.nbytes) / 1e6
        tracemalloc.stop()
        times = [
            median_seconds(partial(mm.explain, model, X, background, n_jobs=n))[0]
            for n in (None, 1)
        ]
        scores = getattr(model, "decision_function", model.predict)(X)
        error = np.abs(found.values.sum(axis=1) + found.base_values - scores).max()
        print(
            f"| {name} | {X.shape[1]:,} | {len(model.support_):,} | {times[0]:.3g} | "
            f"{times[1]:.3g} | {megabytes:.0f} | {error:.0e} |",
            flush=True,
        )


def against_shap():
    import shap

    model, X, background = made_up("rbf")
    mm.explain(model, X[:1], background)
    print("| KernelExplainer calls | Its seconds | Ours | Ratio | Its largest and mean error |")
    peers = ("scikit-learn's model", mm.to_sklearn(model), SLOW_PEER_ROWS), ("ours", model, ROWS)
    for name, peer, count in peers:
        seconds, found = median_seconds(lambda: mm.explain(model, X, background))
        start = time.perf_counter()
        sampled = shap.KernelExplainer(peer.predict, background).shap_values(X[:count], silent=True)
        theirs = (time.perf_counter() - start) * ROWS / count
        errors = np.abs(sampled - found.values[:count]) / np.abs(found.values).mean()
        print(
            f"| {name} | {theirs:.3g} | {seconds:.3g} | {theirs / seconds:,.0f} | "
            f"{errors.max():.0%} and {errors.mean():.0%} of the mean value |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours", action="store_true", help="Leave SHAP out.")
    if not parser.parse_args().ours:
        against_shap()
    ours()
