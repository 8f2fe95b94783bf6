"""The float32 kernel product's speed, as a share of this machine's matrix-product rate.

python -m benchmarks.kernel_rate

The product is credited with 2 d operations a value, as if it were a dense matrix product. So the
exponential counts against it, and skipping zeros can take it past 100%.
"""

import numpy as np

from benchmarks.cases import BINARY
from benchmarks.measure import median_seconds
from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers, team

SIDE, ROWS = 4096, 4000


def main():
    square = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    peak = 2 * SIDE**3 / median_seconds(lambda: square @ square)[0]
    print(f"Matrix product: {peak / 1e9:.0f} GFLOP/s\n")
    print("| Data | Columns | Values a second, billions | Share |\n|---|---|---|---|")
    for case in BINARY:
        data = case.load()
        matrix = kernel_matrix(Kernel("rbf", case.parameters["gamma"]), data.X).in_float32(
            Workers()
        )
        n, d = data.X.shape
        rate = n * ROWS / product_seconds(matrix, n)
        print(f"| {case.name} | {d} | {rate / 1e9:.2f} | {2 * d * rate / peak:.0%} |")


def product_seconds(matrix, n):
    with team() as workers:
        arguments = np.arange(ROWS), np.ones(ROWS), np.arange(n), workers
        return median_seconds(lambda: matrix.product(*arguments))[0]


if __name__ == "__main__":
    main()
