"""The time and the peak memory that a long CSV file takes, at two lengths. Linux only.

    python benchmarks/tables.py [--rows 1000000] [--columns 30] [--decimals N]

Each job runs in a process of its own, after a small one has filled the compiler's cache.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

#: What each job imports, and what it then does with `path`.
JOBS = {
    "read_table": ("from maxmargin import read_table", "read_table(path)"),
    "train": (
        "from maxmargin.cli.main import main; import maxmargin.workflow.train, polars",
        "assert not main(['train', path, '--target', 'y', '--kernel', 'linear'])",
    ),
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path)"),
}
PROGRAM = """
import re, sys, time
def peak(): return re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
path = sys.argv[1]
{}
before, started = peak(), time.perf_counter()
{}
print(time.perf_counter() - started, before, peak())
"""
WARM_UP_ROWS = 20_000


def write_table(path, rows, columns, decimals):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = np.where(X[:, 0] + X[:, -1] + random.normal(size=rows) > 0, "yes", "no")
    pl.DataFrame(X, orient="row").with_columns(y=y).write_csv(path, float_precision=decimals)


def run(job, path):
    """Seconds; and the peak in MB after the imports, and at the end."""
    command = [sys.executable, "-c", PROGRAM.format(*JOBS[job]), path]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    seconds, before, peak = map(float, output.split()[-3:])
    return seconds, before * 1024 / 1e6, peak * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--decimals", type=int, help="all of a float64's digits by default")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, WARM_UP_ROWS, given.columns, given.decimals)
        for job in given.jobs:
            run(job, path)
        for rows in (given.rows // 10, given.rows):
            write_table(path, rows, given.columns, given.decimals)
            matrix = 8 * rows * given.columns / 1e6
            print(
                f"{rows:,} rows: {path.stat().st_size / 1e6:.0f} MB of text, {matrix:.0f} of matrix"
            )
            turns = [[run(job, path) for job in given.jobs] for _ in range(given.repeats)]
            for job, runs in zip(given.jobs, zip(*turns, strict=True), strict=True):
                seconds, before, peak = map(statistics.median, zip(*runs, strict=True))
                print(
                    f"  {job}: {seconds:.1f} s; peak {peak:.0f} MB, {peak / matrix:.1f} times the "
                    f"matrix, or {(peak - before) / matrix:.1f} beyond the imports",
                    flush=True,
                )


if __name__ == "__main__":
    main()
