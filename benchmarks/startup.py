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
import time, numpy as np, scipy.sparse
from maxmargin import SVC, LinearSVC
random = np.random.default_rng(0)
normal = lambda *shape: random.normal(size=shape)
X = {1}
y = X @ normal(X.shape[1])
y, model = y + 0.3 * y.std() * normal(len(y)) > np.median(y), {0}
start = time.perf_counter()
model.fit(X, y)
fitted = time.perf_counter()
model.predict(X)
print(fitted - start, time.perf_counter() - fitted)
"""
CASES = [
    ("SVC()", "normal(200, 4)"),
    ("SVC()", "normal(3000, 10)"),
    ("SVC(gamma=30)", "normal(8000, 3)"),
    ("SVC()", "normal(3000, 100)"),
    ("SVC()", "random.integers(256, size=(3000, 400))"),
    ("SVC()", "scipy.sparse.random(3000, 20000, 0.005, 'csr', rng=random)"),
    ("LinearSVC()", "normal(3000, 10)"),
    ("LinearSVC()", "normal(100, 5000)"),
    ("LinearSVC(loss='hinge')", "normal(20000, 300)"),
]


def first_use(estimator, data):
    """Seconds to fit and to predict, with an empty cache and then with a warm one."""
    command = [sys.executable, "-c", FIRST_FIT.format(estimator, data)]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        outputs = [subprocess.check_output(command, env=environment) for _ in range(2)]
    return list(map(float, b" ".join(outputs).split()))


def main():
    print("| First use | Fit, s | Predict, s | Both, from a warm cache, s |\n|---|---|---|---|")
    for estimator, data in CASES:
        turns = [first_use(estimator, data) for _ in range(3)]
        fit, predict, *warm = map(statistics.median, zip(*turns, strict=True))
        figures = f"{fit:.1f} | {predict:.1f} | {sum(warm):.2f}"
        print(f"| `{estimator}` on `{data}` | {figures} |", flush=True)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.check_output([Path(sys.executable).with_name("maxmargin"), "--help"])
        times.append(time.perf_counter() - start)
    print(f"\n`maxmargin --help`: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
