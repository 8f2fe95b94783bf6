"""Jobs of many small problems, beside scikit-learn's estimators in scikit-learn's loops.

    python -m benchmarks.batches [WORD ...]

Words choose the jobs whose names hold them. The peer is timed with each `n_jobs` that it takes, and
its best counts. Ours runs before and after it, and the median counts. The news20 job needs
multi-core LIBLINEAR (see `peers/liblinear.py`), and those of MNE need mne.
"""

import argparse
import statistics
import time
import warnings
from functools import partial
from importlib.util import find_spec

import joblib
import numpy as np
from sklearn import model_selection, svm
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.multiclass import OneVsRestClassifier

import maxmargin as mm
from benchmarks import datasets
from benchmarks.peers import liblinear

CORES = joblib.cpu_count()
# A job is repeated until it has taken this long.
SECONDS = 1.0


def wide(rows=100, columns=5000):
    """As in brain decoding: two classes, and a weak signal in a few of many columns."""
    y = np.arange(rows) % 2
    X = np.random.default_rng(0).normal(size=(rows, columns))
    X[:, :50] += 0.5 * y[:, None]
    return X, y


def embeddings(classes, rows, seed=0):
    """Unit vectors around a centre for each class."""
    centres, y = np.random.default_rng(0).normal(size=(classes, 384)), np.arange(rows) % classes
    X = 0.25 * centres[y] + np.random.default_rng(seed + 1).normal(size=(rows, 384)) + 0.5
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def with_each_n_jobs(call):
    return [partial(call, n_jobs=count) for count in (CORES, 1)]


def permutations(kernel):
    X, y = wide()

    def run(library, test, **more):
        return test(library.SVC(kernel=kernel), X, y, cv=5, n_permutations=1000, **more)[1]

    theirs = partial(run, svm, model_selection.permutation_test_score)
    return partial(run, mm, mm.permutation_test_score), with_each_n_jobs(theirs)


def leave_one_out(kernel):
    data, cv = wide(), model_selection.LeaveOneOut()
    theirs = partial(model_selection.cross_val_score, svm.SVC(kernel=kernel), *data, cv=cv)
    return partial(mm.cross_val_score, mm.SVC(kernel=kernel), *data, cv=cv), with_each_n_jobs(
        theirs
    )


def subsets(kernel):
    (X, y), random = wide(), np.random.default_rng(1)
    lists = [random.choice(X.shape[1], 30, replace=False) for _ in range(2000)]

    def theirs(n_jobs):
        score, model = joblib.delayed(model_selection.cross_val_score), svm.SVC(kernel=kernel)
        return np.mean(joblib.Parallel(n_jobs)(score(model, X[:, own], y) for own in lists), axis=1)

    return partial(mm.subset_scores, mm.SVC(kernel=kernel), X, y, lists), with_each_n_jobs(theirs)


def many_classes(classes, kernel, method):
    (X, y), new = embeddings(classes, 5 * classes), embeddings(classes, 500, seed=1)[0]
    models = [library.SVC(kernel=kernel) for library in (mm, svm)]
    if method == "fit":
        ours, theirs = (partial(model.fit, X, y) for model in models)
    else:
        ours, theirs = (partial(model.fit(X, y).predict, new) for model in models)
    return ours, [theirs]


def one_vs_rest():
    X, y = embeddings(100, 20_000)
    wrapped = OneVsRestClassifier(svm.LinearSVC(), n_jobs=CORES)
    return partial(mm.LinearSVC().fit, X, y), [
        partial(m.fit, X, y) for m in (wrapped, svm.LinearSVC())
    ]


def news20():
    data = datasets.svmlight("news20_tfidf", dense=False)
    theirs = [liblinear.training(data.X, data.y, f"-s {s}", on_all_cores=True) for s in (1, 2)]
    return partial(mm.LinearSVC().fit, data.X, data.y), theirs


def dropped_in(wrap, data, estimator, method="fit", **parameters):
    """The same wrapper around our estimator and around theirs."""

    def call(library):
        model = wrap(getattr(library, estimator)(**parameters))
        return partial(getattr(model if method == "fit" else model.fit(*data), method), *data)

    return call(mm), [call(svm)]


def in_time(name, method, estimator, **parameters):
    import mne.decoding

    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 64, 40)) + 0.2 * y[:, None, None]
    wrap = partial(getattr(mne.decoding, name), verbose=False)
    return dropped_in(wrap, (X, y), estimator, method, **parameters)


def jobs():
    for kernel in ("linear", "rbf"):
        yield f"1,000 permutations, {kernel}", partial(permutations, kernel)
        yield f"Leave-one-out, {kernel}", partial(leave_one_out, kernel)
        yield f"2,000 subsets, {kernel}", partial(subsets, kernel)
    for classes, kernel in [(100, "rbf"), (300, "rbf"), (1000, "rbf"), (300, "linear")]:
        for method in ("fit", "predict"):
            name = f"SVC, {classes:,} classes, {kernel}, {method}"
            yield name, partial(many_classes, classes, kernel, method)
    yield "LinearSVC, 100 classes", one_vs_rest
    if liblinear.multicore():
        yield "LinearSVC, news20", news20

    grid = {"C": [0.1, 1, 10], "gamma": [0.01, 0.03, 0.1]}
    wrappers = {
        "RFE": (partial(RFE, n_features_to_select=10, step=10), wide(100, 1000)),
        "BaggingClassifier": (partial(BaggingClassifier, n_estimators=50), wide(200, 60)),
    }
    models = {"SVC": {"kernel": "linear"}, "LinearSVC": {}}
    for estimator, parameters in models.items():
        for name, wrapper in wrappers.items():
            yield f"{name}, {estimator}", partial(dropped_in, *wrapper, estimator, **parameters)
        for name in ("SlidingEstimator", "GeneralizingEstimator") if find_spec("mne") else ():
            for method in ("fit", "score"):
                job = partial(in_time, name, method, estimator, **parameters)
                yield f"{name}.{method}, {estimator}", job
    search = partial(model_selection.GridSearchCV, param_grid=grid)
    yield "GridSearchCV, SVC", partial(dropped_in, search, wide(200, 60), "SVC")


def timed(call):
    times = []
    while sum(times) < SECONDS:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return times, result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    joblib.Parallel(CORES)(
        joblib.delayed(svm.SVC)() for _ in range(2 * CORES)
    )  # starts its workers
    print("| Job | Ours, s | Peer, s | Ratio | Results that differ |\n|---|---|---|---|---|")
    for name, prepare in jobs():
        if arguments.words and not any(word in name for word in arguments.words):
            continue
        ours, peers = prepare()
        ours()
        before, found = timed(ours)
        turns = [([np.nan], None)] if arguments.alone else list(map(timed, peers))
        our_time = statistics.median(before + timed(ours)[0])
        their_time, expected = min(statistics.median(times) for times, _ in turns), turns[0][1]
        differ = f"{np.mean(found != expected):.1%}" if isinstance(expected, np.ndarray) else ""
        figures = f"{our_time:.3g} | {their_time:.3g} | {their_time / our_time:.3g} | {differ}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
