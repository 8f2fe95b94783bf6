"""Each way of computing kernel values, against the definition."""

import numpy as np
import pytest
import scipy.sparse

from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import team

KERNELS = [Kernel("rbf", 0.02), Kernel("poly", 0.02, 3, 1.0), Kernel("sigmoid", 0.02, coef0=-0.5)]


def by_definition(kernel, A, B):
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * np.array([((B - row) ** 2).sum(axis=1) for row in A]))
    inner = kernel.gamma * A @ B.T + kernel.coef0
    return np.tanh(inner) if kernel.name == "sigmoid" else inner**kernel.degree


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "density", "route"),
    [(1100, 5, 1, "Panel"), (300, 1500, 0.02, "Panel"), (1100, 90, 1, "Blas"), (1, 3, 1, "Panel")],
)
def test_values_and_products(kernel, sparse, n, d, density, route):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    wrap = scipy.sparse.csr_array if sparse else np.asarray
    exact, expected = kernel_matrix(kernel, wrap(X)), by_definition(kernel, X, X)
    assert n == 1 or type(exact).__name__.startswith(route)
    np.testing.assert_allclose(exact.diagonal, expected.diagonal(), atol=1e-13)
    rows, columns = random.permutation(n), random.permutation(n)[: 1 + n // 3]
    weights = random.normal(size=(2, n))
    with team(2) as workers:
        for matrix, error in [(exact, 1e-13), (exact.in_float32(), 2e-5)]:
            block = np.zeros((n, len(columns) + 2), matrix.dtype)
            matrix.block(rows, columns, block, workers, start=1)
            np.testing.assert_allclose(block[:, 1:-1], expected[rows][:, columns], error, error)
            assert not block[:, [0, -1]].any()
            for w in (weights, weights[0]):
                product = matrix.product(rows, w, columns, workers)
                np.testing.assert_allclose(product, w @ expected[rows][:, columns], 0, 100 * error)
        symmetric = exact.symmetric_product(rows, weights[0], workers)
        np.testing.assert_allclose(symmetric, expected[rows][:, rows] @ weights[0], atol=1e-11)
        new = exact.against(X[:7] + 0.5).product(rows, weights[0], np.arange(min(n, 7)), workers)
    np.testing.assert_allclose(
        new, by_definition(kernel, X[:7] + 0.5, X[rows]) @ weights[0], atol=1e-11
    )


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_far_clusters_lose_no_digits(wrap):
    X = np.random.default_rng(0).normal(size=(40, 3))
    X[20:, :2] += 1e7
    kernel, every, values = Kernel("rbf", 1.0), np.arange(40), np.empty((40, 40))
    with team() as workers:
        kernel_matrix(kernel, wrap(X)).block(every, every, values, workers)
    np.testing.assert_allclose(values, by_definition(kernel, X, X), atol=1e-14)
