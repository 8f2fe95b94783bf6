"""χ² is defined, and positive semidefinite, only where no entry is negative."""

from collections.abc import Sequence

import numpy as np

from maxmargin.compute.arrays import Matrix, is_sparse
from maxmargin.compute.kernels.kernel import Kernel


class NegativeEntryError(ValueError):
    """Its arguments are the kernel, the column's position and the columns' names, if any."""

    def __str__(self) -> str:
        kernel, column, names = self.args
        name = f"{column} (counted from 0)" if names is None else repr(str(names[column]))
        return (
            f"The {kernel.name} kernel takes no negative entries, but column {name} has one. "
            "Scale the columns without centring them, or take another kernel."
        )


def negative_column(X: Matrix) -> int | None:
    """The first that holds a negative entry."""
    values = X.data if is_sparse(X) else X
    if values.dtype.kind in "bu" or not values.min(initial=0) < 0:
        return None
    return int(X.indices[values < 0].min() if is_sparse(X) else np.argmax(X.min(axis=0) < 0))


def check_entries(kernel: Kernel, X: Matrix, names: Sequence[object] | None = None) -> None:
    if not kernel.family.takes_negatives and (column := negative_column(X)) is not None:
        raise NegativeEntryError(kernel, column, names)
