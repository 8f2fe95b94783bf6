"""What a first use costs: compiling, loading compiled code, and `--help`.

python -m benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIRST_FIT = """
import time, numpy as np
from maxmargin import {0} as Model
X = np.random.default_rng(0).normal(size={1})
start = time.perf_counter()
model = Model().fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 0)
fitted = time.perf_counter()
model.predict(X)
print(fitted - start, time.perf_counter() - fitted)
"""
CASES = [
    ("SVC", (200, 4)),
    ("SVC", (3000, 10)),
    ("SVC", (3000, 100)),
    ("LinearSVC", (3000, 10)),
    ("LinearSVC", (100, 5000)),
]


def first_use(estimator, shape):
    """Seconds to fit and to predict, with an empty cache and then with a warm one."""
    command = [sys.executable, "-c", FIRST_FIT.format(estimator, shape)]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        outputs = [subprocess.check_output(command, env=environment) for _ in range(2)]
    return list(map(float, b" ".join(outputs).split()))


def main():
    print("| First use | Fit, s | Predict, s | Both, from a warm cache, s |\n|---|---|---|---|")
    for estimator, shape in CASES:
        turns = [first_use(estimator, shape) for _ in range(3)]
        fit, predict, *warm = map(statistics.median, zip(*turns, strict=True))
        figures = f"{fit:.1f} | {predict:.1f} | {sum(warm):.2f}"
        print(f"| `{estimator}`, {shape[0]} × {shape[1]} | {figures} |", flush=True)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.check_output([Path(sys.executable).with_name("maxmargin"), "--help"])
        times.append(time.perf_counter() - start)
    print(f"\n`maxmargin --help`: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
