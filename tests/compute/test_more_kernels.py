"""Each way of computing the Laplacian, χ² and Tanimoto kernels, against other code."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

from maxmargin.compute.kernels.choice import kernel_matrix
from maxmargin.compute.kernels.gram import gram_of
from maxmargin.compute.kernels.kernel import Kernel
from maxmargin.compute.threads import Workers, team
from tests.solvers.oracles import dense, tanimoto

NAMES = "laplacian", "chi2", "tanimoto"


def by_others(kernel, A, B):
    A, B = dense(A).astype(float), dense(B).astype(float)
    if kernel.name == "tanimoto":
        return tanimoto(A, B)
    return {"laplacian": laplacian_kernel, "chi2": chi2_kernel}[kernel.name](
        A, B, gamma=kernel.gamma
    )


def rows_of(name, n, d, density):
    """With two empty rows, and with both signs where the kernel takes them."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    X[1:3] = 0
    return np.abs(X) if name == "chi2" else X


def whole(matrix, n):
    values = np.empty((n, n), matrix.dtype)
    matrix.block(np.arange(n), np.arange(n), values, Workers())
    return values


def assert_right(kernel, X, new):
    """Blocks and products, in float64 and within float32's bound, and against new rows."""
    random, n = np.random.default_rng(0), X.shape[0]
    rows, columns = random.permutation(n)[:101], random.permutation(n)
    exact, expected = kernel_matrix(kernel, X), by_others(kernel, X[rows], X[columns])
    weights = random.normal(size=(2, len(rows)))
    assert_array_equal(exact.diagonal, np.ones(n))
    with team(2) as workers:
        single = exact.in_float32(workers)
        assert single.dtype == np.float32
        for matrix, error in [(exact, 1e-13), (single, 2e-4)]:
            block = np.zeros((len(rows), n + 2), matrix.dtype)
            matrix.block(rows, columns, block, workers, start=1)
            assert_allclose(block[:, 1:-1], expected, 0, error)
            assert not block[:, [0, -1]].any()
            for w in (weights, weights[0]):
                assert_allclose(
                    matrix.product(rows, w, columns, workers), w @ expected, 0, 100 * error
                )
        for w in (weights[0], np.ones(len(rows)), np.eye(len(rows))[0]):
            total, bound = single.bounded_product(rows, w, columns, workers)
            assert (np.abs(total - w @ expected) <= bound).all()
            assert bound.max() < 0.01 * np.abs(w).sum()
        every = random.normal(size=n)
        symmetric = exact.symmetric_product(columns, every, workers)[columns.argsort()][rows]
        assert_allclose(symmetric, expected @ every, 0, 1e-11)
        for Z in (new, scipy.sparse.csr_array(new)):
            found = exact.against(Z, workers).product(
                rows, weights[0], np.arange(len(new)), workers
            )
            assert_allclose(found, by_others(kernel, new, X[rows]) @ weights[0], 0, 1e-11)
    return type(exact).__name__


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, np.asfortranarray])
@pytest.mark.parametrize(
    ("n", "d", "density", "route"),
    [
        (1100, 5, 1, "Distance"),
        (150, 131, 1, "Distance"),
        (300, 200, 0.1, "Panel"),
        (130, 1100, 0.02, "Panel"),
    ],
    ids=["short", "long", "sparse", "wide"],
)
def test_values_and_products(name, wrap, n, d, density, route):
    X = rows_of(name, n, d, density)
    taken = assert_right(Kernel(name, 1 / (d * density)), wrap(X), X[:7] + X[7:14] / 2)
    assert taken.startswith("Tanimoto" if name == "tanimoto" else route)


@pytest.mark.parametrize("wrap", [np.bool_, np.uint8, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "density"), [(1100, 7, 0.5), (300, 600, 0.05), (120, 600, 0.9)])
def test_bits_are_counted(wrap, n, d, density):
    """The last has counts beyond a byte's."""
    X = rows_of("chi2", n, d, density) > 0
    X[3] = True
    for new in (X[:9], 2.5 * X[:9]):
        assert assert_right(Kernel("tanimoto"), wrap(X), new) == "BitKernel"


def test_one_count_among_bits_is_noticed():
    X = (rows_of("chi2", 600, 500, 0.05) > 0).astype(np.uint8)
    X[-1, -1] = 2
    assert assert_right(Kernel("tanimoto"), X, X[:5]) == "TanimotoKernel"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bits", [False, True])
def test_stored_zeros_are_zeros(name, bits):
    X = scipy.sparse.csr_array(rows_of("chi2", 60, 40, 0.2))
    X.data = np.sign(X.data) if bits else X.data
    X.data[::3] = 0
    assert_allclose(
        whole(kernel_matrix(Kernel(name), X), 60), by_others(Kernel(name), X, X), 0, 1e-13
    )


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_far_clusters_lose_no_digits(name, wrap):
    X, kernel = rows_of(name, 40, 30, 0.2), Kernel(name)
    X[30:, :2] += 1e12
    assert_allclose(whole(kernel_matrix(kernel, wrap(X)), 40), by_others(kernel, X, X), 0, 1e-14)
    assert not gram_of(kernel, wrap(X), Workers()).serves(kernel.gamma)


@pytest.mark.parametrize("width", [6, 100])
def test_tanimoto_keeps_the_digits_of_short_rows(width):
    X = np.rint(3 * rows_of("tanimoto", 200, width, 1))
    X[100:] *= 1e-30
    matrix = kernel_matrix(Kernel("tanimoto"), X)
    assert_allclose(whole(matrix, 200), tanimoto(X, X), 0, 1e-14)
    assert matrix.in_float32(Workers()) is matrix


@pytest.mark.parametrize("width", [1, 2, 20])
def test_tanimoto_is_definite_with_empty_rows_and_both_signs(width):
    values = whole(kernel_matrix(Kernel("tanimoto"), rows_of("tanimoto", 150, width, 0.7)), 150)
    assert values[1, 2] == 1
    assert values.min() < 0
    assert np.linalg.eigvalsh(values)[0] > -1e-12
