"""The support vectors of a model and their coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.threads import team
from maxmargin.compute.used_columns import is_mostly_empty, narrowed

# Weights with fewer nonzeros than this share are worth the slower product of a sparse matrix.
SPARSE_WEIGHTS = 0.1
# BLAS multiplies by this many zeros in the time that a sparse product takes for one entry.
DENSE_MIXTURE = 8


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """The one-vs-one problems in order: (0, 1), (0, 2), …, (1, 2), …."""
    return list(combinations(range(n_classes), 2))


@cache
def pair_members(n_classes: int) -> tuple[Array, Array]:
    """`class_pairs` as two arrays: each pair's earlier class, and its later one."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


@cache
def pair_signs(n_classes: int) -> Matrix:
    """One row a class and one column a pair: −1 for its earlier class, and +1 for its later."""
    members = np.column_stack(pair_members(n_classes))
    signs = np.tile(np.array([-1, 1], np.int16), len(members))
    starts, shape = 2 * np.arange(len(members) + 1), (n_classes, len(members))
    return csc_array((signs, members.ravel(), starts), shape)


@cache
def pairs_by_first(n_classes: int) -> list[slice]:
    """Where each class's pairs with the later classes lie among `class_pairs`."""
    ends = np.cumsum([0, *range(n_classes - 1, -1, -1)]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def zero_padded(rows: Matrix, n_columns: int) -> Matrix:
    """The same rows, with zeros on the right up to `n_columns`."""
    shape = (rows.shape[0], n_columns)
    if is_sparse(rows):
        return type(rows)((rows.data, rows.indices, rows.indptr), shape=shape)
    padded = np.zeros(shape, rows.dtype)
    padded[:, : rows.shape[1]] = rows
    return padded


def combinations_of(X: Matrix, starts: Array, rows: Array, coefficients: Array) -> Matrix:
    """Σ coefficient × X[row], over each list of rows. Sparse, if X is and they are mostly zeros."""
    count, (n, width) = len(starts) - 1, X.shape
    if count * n <= DENSE_MIXTURE * len(rows) and not is_mostly_empty(X):
        mixture = np.zeros((count, n))
        mixture[np.arange(count).repeat(starts[1:] - starts[:-1]), rows] = coefficients
        with team(1):  # BLAS's sums must not depend on its threads
            return np.ascontiguousarray(mixture @ X)
    mixture = csr_array((coefficients, rows, starts), shape=(count, n))
    if not is_sparse(X):
        return mixture @ X
    columns, narrow = narrowed(X)
    sums = (mixture @ narrow).sorted_indices()
    weights = csr_array((sums.data, columns[sums.indices], sums.indptr), shape=(count, width))
    return weights if weights.nnz < SPARSE_WEIGHTS * count * width else weights.toarray()


@dataclass(frozen=True, eq=False)
class Support:
    """Problem p scores Σ coefficient × K(vector, x) + intercept[p].

    Ordinarily `coefficients` has one row a problem. One-vs-one is packed, since a vector takes
    part only in its own class's pairs: vectors are grouped by class, `counts` gives the groups'
    sizes, and for the pair i < j, class i's coefficients are in row j − 1 and class j's in row i.
    They are y·α with y = +1 for class j. With two classes both layouts are the same.
    """

    #: Positions in the training data, from 0. None if an imported model does not record them.
    indices: Array | None
    #: None for a precomputed kernel, and for linear models that do not keep their rows.
    vectors: Matrix | None
    coefficients: Array
    #: Set if and only if the layout is one-vs-one.
    counts: Array | None = None

    def __len__(self) -> int:
        return int(self.coefficients.shape[1])

    def regrouped(self, moved: Array, coefficients: Array, counts: Array) -> "Support":
        """The vectors at these positions, in a new one-vs-one layout."""
        indices, vectors = (v if v is None else v[moved] for v in (self.indices, self.vectors))
        return Support(indices, vectors, coefficients, counts)

    def class_spans(self) -> list[slice]:
        """Where each class's vectors lie, in the one-vs-one layout."""
        assert self.counts is not None
        ends = np.cumsum(self.counts)
        return [slice(end - count, end) for end, count in zip(ends, self.counts, strict=True)]

    def linear_weights(self, problems: Array | None = None) -> Matrix:
        """Each problem's Σ coefficient × vector. Sparse, if they would be mostly zeros."""
        assert self.vectors is not None
        mixture = self.unpacked(problems)
        return combinations_of(self.vectors, mixture.indptr, mixture.indices, mixture.data)

    def unpacked(self, problems: Array | None = None) -> Matrix:
        """The coefficients as CSR, with a row for each problem and a column for each vector."""
        by_problem = list(self.by_problem(problems))
        positions, values = map(np.concatenate, zip(*by_problem, strict=True))
        starts = np.cumsum([0, *(len(own) for own, _ in by_problem)])
        return csr_array((values, positions, starts), shape=(len(by_problem), len(self)))

    def by_problem(self, problems: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """For each problem, or each of these, the positions among the vectors that may take part,
        and their coefficients."""
        positions, chosen = np.arange(len(self)), slice(None) if problems is None else problems
        if self.counts is None:
            yield from ((positions, row) for row in self.coefficients[chosen])
            return
        spans = self.class_spans()
        first, second = (members[chosen].tolist() for members in pair_members(len(spans)))
        for i, j in zip(first, second, strict=True):
            lines = self.coefficients[j - 1, spans[i]], self.coefficients[i, spans[j]]
            yield np.concatenate([positions[spans[i]], positions[spans[j]]]), np.concatenate(lines)
