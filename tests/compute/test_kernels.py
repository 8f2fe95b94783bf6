"""Each way of computing kernel values, against the definition."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.integers import rows as integer_rows
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.simd import IS_X86, has_feature
from maxmargin.compute.threads import Workers, team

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
    [
        (1100, 5, 1, "Panel"),
        (700, 200, 0.1, "Panel"),
        (300, 1500, 0.02, "Panel"),
        (1100, 90, 1, "Blas"),
        (1, 3, 1, "Panel"),
    ],
)
def test_values_and_products(kernel, sparse, n, d, density, route, monkeypatch):
    monkeypatch.setattr(integer_rows, "MOST_COLUMNS", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    wrap = scipy.sparse.csr_array if sparse else np.asarray
    exact, expected = kernel_matrix(kernel, wrap(X)), by_definition(kernel, X, X)
    assert n == 1 or type(exact).__name__.startswith(route)
    np.testing.assert_allclose(exact.diagonal, expected.diagonal(), atol=1e-13)
    rows, columns = random.permutation(n), random.permutation(n)[: 1 + n // 3]
    weights = random.normal(size=(2, n))
    with team(2) as workers:
        for matrix, error in [(exact, 1e-13), (exact.in_float32(workers), 2e-5)]:
            block = np.zeros((n, len(columns) + 2), matrix.dtype)
            matrix.block(rows, columns, block, workers, start=1)
            np.testing.assert_allclose(block[:, 1:-1], expected[rows][:, columns], error, error)
            assert not block[:, [0, -1]].any()
            for w in (weights, weights[0]):
                product = matrix.product(rows, w, columns, workers)
                np.testing.assert_allclose(product, w @ expected[rows][:, columns], 0, 100 * error)
        symmetric = exact.symmetric_product(rows, weights[0], workers)
        np.testing.assert_allclose(symmetric, expected[rows][:, rows] @ weights[0], atol=1e-11)
        new = exact.against(X[:7] + 0.5, workers).product(
            rows, weights[0], np.arange(min(n, 7)), workers
        )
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


def text(n, width):
    """Words by Zipf's law, so that some are common and most are rare."""
    random = np.random.default_rng(0)
    words = (random.zipf(1.2, (n, 40)) * 7919 % width).ravel()
    rows = np.arange(n).repeat(40)
    return scipy.sparse.csr_array((random.random(len(words)), (rows, words)), (n, width))


def clusters(n):
    random = np.random.default_rng(0)
    return 8 * random.normal(size=(n, 3)) + 60 * np.eye(3)[random.integers(3, size=n)]


def with_a_far_row(X):
    X[5] *= 30
    return X


NORMAL = np.random.default_rng(1).normal(size=(900, 131))
PIXELS = np.random.default_rng(1).integers(256, size=(900, 131)) / 255
#: Rows for each way in which cheap arithmetic steers.
STEERED = {
    "short": NORMAL[:, :7],
    "sparse": NORMAL * (PIXELS < 0.1),
    "rounded": NORMAL,
    "far row": with_a_far_row(NORMAL.copy()),
    "grid": PIXELS,
    "long": np.random.default_rng(1).normal(size=(200, 4100)) / 8,
    "text": text(900, 3000),
    "pruned": clusters(6100),
}


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("name", STEERED)
def test_steering_stays_within_its_bound(kernel, name):
    X, random = STEERED[name], np.random.default_rng(0)
    columns, rows = np.arange(X.shape[0]), random.permutation(X.shape[0])[:150]
    dense = X.toarray() if name == "text" else X
    true = by_definition(kernel, dense[rows], dense)
    lengths = np.sqrt(1 + np.abs(kernel_matrix(kernel, X).diagonal))
    with team(3) as workers:
        single = kernel_matrix(kernel, X).in_float32(workers)
        assert single.dtype == np.float32
        for weights in (random.normal(size=150), np.ones(150), np.eye(150)[0]):
            total, bound = single.bounded_product(rows, weights, columns, workers)
            assert (np.abs(total - weights @ true) <= bound).all()
            assert (bound <= 1.01 * single.errors(rows, np.abs(weights), columns)).all()
            # It is no mere infinity: it proves two digits of the most that the terms could be.
            assert np.median(bound / lengths) < 0.01 * np.abs(weights) @ lengths[rows]


needs_integers = pytest.mark.skipif(
    not IS_X86, reason="only x86 multiplies 16-bit integers quickly"
)


@needs_integers
def test_a_far_row_spoils_no_other():
    every, values = np.arange(6, 300), np.empty((2, 294, 294), np.float32)
    for name, out in zip(("rounded", "far row"), values, strict=True):
        single = kernel_matrix(KERNELS[0], STEERED[name]).in_float32(Workers())
        assert type(single).__name__ == "IntegerKernel"
        single.block(every, every, out, Workers())
    expected = by_definition(KERNELS[0], NORMAL[every], NORMAL[every])
    assert np.abs(values - expected).max() < 1e-5


@needs_integers
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(
    ("X", "route"),
    [
        (PIXELS, "Grid"),
        (np.rint(PIXELS * 4).astype(np.uint8), "Grid"),
        (NORMAL.round(2), "Grid"),
        (np.rint(PIXELS[:, :130] * 255) - 100, "Grid"),
        (PIXELS.astype(np.float32), "Blas"),
        (PIXELS + 1e-12 * (np.arange(900) == 451)[:, None], "Blas"),
        (np.where(np.arange(900)[:, None] == 451, 20.0, PIXELS), "Blas"),
    ],
    ids=[
        "pixels",
        "counts",
        "decimals",
        "signed",
        "float32",
        "one row off",
        "one row would overflow",
    ],
)
def test_rows_on_a_grid_are_exact_in_integers(kernel, X, route):
    kernel = replace(kernel, gamma=kernel.gamma / max(X.var(), 1))
    matrix, every, true = kernel_matrix(kernel, X), np.arange(900), X.astype(float)
    assert type(matrix).__name__.startswith(route)
    weights = np.random.default_rng(0).normal(size=(3, 900))
    with team(2) as workers:
        for new in (
            true[:70],
            true[:70] + 1e-3,
            2 * true[:70] - true[70:140],
            400 * true[:2] + true[2],
        ):
            expected, columns = by_definition(kernel, true, new), every[: len(new)]
            against, size = matrix.against(new, workers), np.abs(expected).max() + 1
            for w in (weights, weights[0]):
                product = against.product(every, w, columns, workers)
                np.testing.assert_allclose(product, w @ expected, atol=1e-11 * size)
        symmetric = matrix.symmetric_product(every, weights[0], workers)
    expected = by_definition(kernel, true, true)
    np.testing.assert_allclose(
        symmetric, expected @ weights[0], atol=1e-11 * np.abs(expected).max()
    )


@pytest.mark.skipif(not has_feature("avx512vnni"), reason="this processor cannot multiply bytes")
def test_pixels_take_a_byte_each():
    pixels, decimals = (kernel_matrix(KERNELS[0], X) for X in (PIXELS, NORMAL.round(2)))
    assert (pixels._width, decimals._width) == (33, 66)


@pytest.mark.parametrize("width", [3000, 1 << 30])
def test_common_and_rare_words_add_up(width):
    whole = text(2600, width)
    X, new, rows = whole[:2300], whole[2300:], np.arange(2300)
    weights, kernel = np.random.default_rng(0).normal(size=2300), Kernel("poly", 0.1, 2, 1.0)
    _, places = np.unique(whole.indices, return_inverse=True)
    narrow = scipy.sparse.csr_array((whole.data, places, whole.indptr))
    expected = weights @ (0.1 * (narrow[:2300] @ narrow.T).toarray() + 1) ** 2
    with team(2) as workers:
        matrix = kernel_matrix(kernel, X)
        own = matrix.symmetric_product(rows, weights, workers)
        others = matrix.against(new, workers).product(rows, weights, rows[:300], workers)
    np.testing.assert_allclose(np.append(own, others), expected, atol=1e-9)


def test_far_panels_are_skipped_at_no_cost_in_float64():
    X, kernel, random = clusters(9000), Kernel("rbf", 0.1), np.random.default_rng(0)
    matrix, rows, weights = (
        kernel_matrix(kernel, X),
        random.permutation(9000)[:1500],
        random.random(1500),
    )
    columns = np.append(random.permutation(9000), [3, 3])
    with team(1) as one, team(5) as five:
        total = matrix.product(rows, weights, columns, one)
        np.testing.assert_array_equal(total, matrix.product(rows, weights, columns, five))
        alone = matrix.product(rows[:1], np.ones(1), columns, one)
    np.testing.assert_allclose(
        total, weights @ by_definition(kernel, X[rows], X[columns]), 0, 1e-11
    )
    assert np.mean(alone == 0) > 0.5
    assert by_definition(kernel, X[rows[:1]], X[columns])[0, alone == 0].max() < 2.0**-64
