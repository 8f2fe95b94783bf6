"""Preprocessing learned from training rows, and from nothing else."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from maxmargin.compute.arrays import Array, Matrix, is_sparse
from maxmargin.compute.moments import ColumnMoments, Scale
from maxmargin.model.preprocessing.steps import (
    CategoryColumn,
    Column,
    NumberColumn,
    Preprocessing,
    Scaling,
)

if TYPE_CHECKING:
    import polars as pl


# Centring fills in a sparse matrix's zeros. That is accepted up to 128 MB, or beyond it while
# the dense matrix takes no more than some five times the memory of the sparse one.
SMALL_DENSE_ENTRIES = 1 << 24
DENSE_ENTRIES_PER_STORED = 8


def learn_columns(
    frame: "pl.DataFrame", scale: Scale, target: str | None = None, missing: Sequence[str] = ()
) -> Preprocessing:
    """Numeric columns are filled with their median and scaled; the others become categories."""
    from maxmargin.model.preprocessing import (  # only tables wait for Polars
        column_stacks as column_blocks,
    )
    from maxmargin.model.preprocessing import frames

    series, names = frame.get_columns(), frame.columns
    learned: dict[int, Column] = {}
    for block in column_blocks.blocks(series):
        if series[block[0]].dtype.is_numeric():
            figures = _number_figures(
                frames.number_matrix([series[j] for j in block], missing), scale
            )
            learned |= {
                j: NumberColumn(names[j], *own) for j, own in zip(block, figures, strict=True)
            }
            continue
        for j in block:
            keys, _ = frames.categories(series[j], missing)
            learned[j] = CategoryColumn(names[j], tuple(sorted(set(keys))))
    return Preprocessing(tuple(learned[j] for j in range(len(names))), None, target, tuple(missing))


def learn_scaling(X: Matrix, scale: Scale) -> Preprocessing | None:
    """Absent entries count as zeros. A matrix that `stays_sparse` is divided but not centred."""
    if scale == "none":
        return None
    center, factor = ColumnMoments.of(X).center_and_factor(scale)
    return Preprocessing(scaling=Scaling(0 * center if stays_sparse(X) else center, factor))


def stays_sparse(X: Matrix) -> bool:
    return is_sparse(X) and is_worth_keeping_sparse(int(X.shape[0]) * int(X.shape[1]), int(X.nnz))


def is_worth_keeping_sparse(entries: int, stored: int) -> bool:
    return entries > max(SMALL_DENSE_ENTRIES, DENSE_ENTRIES_PER_STORED * stored)


def _number_figures(values: Array, scale: Scale) -> Iterator[tuple[float, float, float]]:
    """Each column's fill, center and factor."""
    is_missing = np.isnan(values)
    halves = np.where(is_missing.all(axis=0), 0, values / 2)  # against overflow
    fill = 2 * (np.nanmedian if is_missing.any() else np.median)(halves, axis=0)
    center, factor = ColumnMoments.of(np.where(is_missing, fill, values)).center_and_factor(scale)
    return zip(fill.tolist(), center.tolist(), factor.tolist(), strict=True)
