"""How fast `SVCCV` searches a grid, beside `GridSearchCV(sklearn.svm.SVC())` on the same cores.

    python benchmarks/search.py svmguide1.train.svm splice.train.svm
    python benchmarks/search.py usps.train.svm --every 23

Columns are scaled to [-1, 1]. The grid is that of Hsu, Chang and Lin's practical guide, in steps of
4, on five shuffled stratified folds. Both times include the final fit. Our compiled loops are
loaded and the peer's worker processes are started beforehand. With `--every N`, the peer makes one
fit in N, and its time is scaled up from those.
"""

import argparse
import statistics
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold, cross_val_score
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from maxmargin import SVCCV, read_svmlight

# The most by which the two best scores may differ.
AGREEMENT = 0.002
WARM_UP_ROWS = 3100


def seconds(search, X, y):
    started = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - started


def sampled_seconds(grid, folds, X, y, jobs, every):
    fits = list(product(ParameterGrid(grid), folds.split(X, y)))
    score, some = delayed(cross_val_score), fits[every // 2 :: every]
    started = time.perf_counter()
    Parallel(jobs)(score(SVC(**point), X, y, cv=[split]) for point, split in some)
    return (time.perf_counter() - started) * len(fits) / len(some)


def compare(path, Cs, gammas, jobs, repeats, every):
    X, y = read_svmlight(path)
    X = MinMaxScaler((-1, 1)).fit_transform(X.toarray())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    ours = SVCCV(Cs=Cs, gammas=gammas, cv=folds, n_jobs=jobs)
    theirs = GridSearchCV(SVC(), {"C": Cs, "gamma": gammas}, cv=folds, n_jobs=jobs)
    ours.fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    GridSearchCV(SVC(), {"C": [1, 2]}, n_jobs=jobs).fit(np.eye(20), np.arange(20) % 2)

    # Ours runs on either side of the peer's one long run, so that a drift in speed hits both.
    times = [seconds(ours, X, y) for _ in range(repeats)]
    if every > 1:
        their_time = sampled_seconds(theirs.param_grid, folds, X, y, jobs, every)
        our_time = statistics.median(times + [seconds(ours, X, y) for _ in range(repeats)])
        figures = f"about {their_time:.0f} s: {their_time / our_time:.1f} times as fast"
        return f"{our_time:.1f} s, best score {ours.best_score_:.4f}; GridSearchCV {figures}"
    their_time = seconds(theirs, X, y)
    our_time = statistics.median(times + [seconds(ours, X, y) for _ in range(repeats)])
    differences = ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"]
    if abs(ours.best_score_ - theirs.best_score_) > AGREEMENT:
        raise SystemExit(f"the best scores disagree: {ours.best_score_}, {theirs.best_score_}")
    return (
        f"{len(differences)} points in {our_time:.2f} s, GridSearchCV {their_time:.1f} s: "
        f"{their_time / our_time:.1f} times as fast; best scores {ours.best_score_:.4f} and "
        f"{theirs.best_score_:.4f}; largest difference at any point {abs(differences).max():.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--log2c", nargs=2, type=int, default=(-5, 15), metavar=("FIRST", "LAST"))
    parser.add_argument("--log2g", nargs=2, type=int, default=(-15, 3), metavar=("FIRST", "LAST"))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2, help="of ours, before and after the peer")
    parser.add_argument("--every", type=int, default=1, help="best if it has no factor 2, 5 or 11")
    arguments = parser.parse_args()
    Cs, gammas = (2.0 ** np.arange(a, b + 1, 2) for a, b in (arguments.log2c, arguments.log2g))
    warnings.filterwarnings("ignore", ".*edge of the grid")
    for file in arguments.files:
        result = compare(file, Cs, gammas, arguments.jobs, arguments.repeats, arguments.every)
        print(f"{file.name}: {result}", flush=True)


if __name__ == "__main__":
    main()
