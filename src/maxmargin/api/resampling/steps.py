"""The steps of a pipeline before its estimator, fitted on one fold without the labels."""

from typing import Any, NoReturn

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from maxmargin.compute.arrays import Array, is_sparse
from maxmargin.estimators.core.pipelines import SCALERS


class UnshareableError(Exception):
    """The fits cannot be made as batches, and are left to scikit-learn's own loop."""


def split_pipeline(model: Any) -> tuple[Any, Any]:
    """Its earlier steps, or None, and its last."""
    if type(model) is not Pipeline:
        return None, model
    return model[:-1] if len(model) > 1 else None, model[-1]


def is_columnwise(steps: Any) -> bool:
    """Whether what they make of a column does not depend on the other columns."""
    return steps is None or all(type(step) in SCALERS for _, step in steps.steps)


def transformed(steps: Any, X: Any, y: Any, trained: Array, held_out: Array) -> Any:
    """The training rows and then the held-out ones, through steps that saw only the first."""
    fitted, labels = clone(steps), _Untouchable(y)
    blocks = [fitted.fit_transform(_safe_indexing(X, trained), labels)]
    if labels.touched:
        raise UnshareableError
    blocks.append(fitted.transform(_safe_indexing(X, held_out)))
    return scipy.sparse.vstack(blocks, "csr") if is_sparse(blocks[0]) else np.concatenate(blocks)


class _Untouchable:
    """Stands for y. Nothing declares whether a step reads it, but one that does trips here."""

    touched = False

    def __init__(self, y: Any) -> None:
        #: No permutation changes it. By it a `TableEncoder` sees that no column can be y's copy.
        self.name = getattr(y, "name", None)

    def _trip(self, *arguments: Any, **settings: Any) -> NoReturn:
        self.touched = True
        raise UnshareableError

    __getattr__ = __len__ = __iter__ = __getitem__ = __bool__ = __reduce_ex__ = _trip
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _trip
    __hash__ = object.__hash__
