"""A training file, read and understood but not yet imputed, encoded or scaled."""

import hashlib
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_matrix

from maxmargin.cli.console import say
from maxmargin.compute.arrays import Array
from maxmargin.compute.moments import Scale
from maxmargin.data.files import LibsvmData, Source
from maxmargin.data.tasks import as_classes, infer_task
from maxmargin.formats.tables.options import TableOptions
from maxmargin.model.model import Task
from maxmargin.model.preprocessing.learn import learn_columns, learn_scaling, stays_sparse
from maxmargin.model.preprocessing.steps import Preprocessing

if TYPE_CHECKING:
    from maxmargin.data.roles import Decision

#: Training keeps several vectors with one number a column; at this width each takes 1 GB.
MAX_TRAINING_COLUMNS = 1 << 27


@dataclass(frozen=True)
class ColumnChoices:
    """What the user says about a table's columns. Each field is the flag of the same name."""

    target: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class TrainingData:
    name: str
    task: Task
    #: A Polars frame of the columns to learn from, or a sparse matrix.
    raw: Any
    #: None for one class.
    y: Array | None
    scale: Scale
    weights: Array | None = None
    zero_based: bool = False
    #: For a table: its target column, the user's words for "missing", and each column's fate.
    target: str | None = None
    missing: tuple[str, ...] = ()
    decisions: tuple["Decision", ...] = ()

    def __len__(self) -> int:
        return int(self.raw.shape[0])

    def rows(self, chosen: Array) -> "TrainingData":
        y, weights = (None if part is None else part[chosen] for part in (self.y, self.weights))
        return replace(self, raw=self.raw[chosen], y=y, weights=weights)

    def learn_preprocessing(self) -> Preprocessing | None:
        if self.decisions:
            return learn_columns(self.raw, self.scale, self.target, self.missing)
        return learn_scaling(self.raw, self.scale)

    def for_fit(self, steps: Preprocessing | None) -> tuple[Any, Any, Any]:
        """X, y and the sample weights."""
        return steps.transform(self.raw) if steps else self.raw, self.y, self.weights

    def digest(self) -> str:
        raw, digest = self.raw, hashlib.sha256(repr((self.raw.shape, self.missing)).encode())
        arrays = [raw.hash_rows()] if self.decisions else [raw.data, raw.indices, raw.indptr]
        for array in (*arrays, self.y, self.weights):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def training_data(
    source: Source,
    options: TableOptions,
    choices: ColumnChoices,
    task: Task | None,
    scale: Scale | None,
    zero_based: bool,
) -> TrainingData:
    """`source` counts columns from 0. `task` and `scale` follow from it where they are None."""
    if isinstance(source, LibsvmData):
        for field in fields(choices):
            if getattr(choices, field.name):
                raise ValueError(f"--{field.name} is for tables, but {source.name} is LIBSVM text")
        data = _from_libsvm(source, task, scale or "none", zero_based)
    elif zero_based:
        raise ValueError(f"--zero-based is for LIBSVM text, but {source.name} is a table")
    else:
        from maxmargin.data.training_table import from_table  # only tables wait for Polars

        data = from_table(source, options, choices, task, scale or "standard")
    if data.task != "classification" or data.y is None:
        return data
    y = as_classes(data.y)
    if (y == y[0]).all():
        raise ValueError(
            f"{data.name} has only one class, {y[0].item()!r}; classification needs two or more. "
            "To learn what is typical of these rows, use --task one-class"
        )
    return replace(data, y=y)


def _from_libsvm(
    source: LibsvmData, task: Task | None, scale: Scale, zero_based: bool
) -> TrainingData:
    name, X, y = source
    if not X.nnz:
        raise ValueError(f"{name} has labels but no index:value entries")
    if X.shape[1] - 1 > MAX_TRAINING_COLUMNS:
        raise ValueError(
            f"{name} has index {X.shape[1] - 1:,}, past the limit of {MAX_TRAINING_COLUMNS:,} for "
            "training; number its columns without gaps"
        )
    if not zero_based and X.indices.min() == 0:
        say("note", f"{name} has index 0, so this model counts columns from 0")
    elif not zero_based:
        X = csr_matrix((X.data, X.indices - 1, X.indptr), shape=(X.shape[0], X.shape[1] - 1))
    if scale != "none" and stays_sparse(X):
        say("note", "the columns are scaled but not centred, so that the data stays sparse")
    task = task or infer_task(y, f"the label of {name}", numbers_name_classes=True)
    labels: Array | None = None if task == "one_class" else np.asarray(y)
    return TrainingData(name, task, X, labels, scale, zero_based=X is source.X)
