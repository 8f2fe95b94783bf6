"""What `explain` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin.analysis.shapley.words import Words
from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse
from maxmargin.messages import counted, listed
from maxmargin.model.batches import rows_in

# The columns that `print` shows.
LISTED_COLUMNS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Exact Shapley values: `values.sum(axis=1) + base_values` is each row's score.

    Attributes
    ----------
    values : array of shape (rows, columns), or (rows, columns, scores)
        How far each column moves the score from its base value.
    base_values : array of shape (rows,), or (rows, scores)
        The mean score of the background.
    feature_names : list of str
        The columns.
    output_names : list of str
        The scores. "a vs b" is higher the more that the model favours a.
    background : str
        Which rows the explanation compares with.
    """

    values: Array
    base_values: Array
    feature_names: list[str]
    output_names: list[str]
    background: str
    #: The rows as the user gave them; and for words, as the model scores them.
    _given: Any = field(kw_only=True)
    _features: Matrix | None = field(kw_only=True)
    _words: Words | None = field(kw_only=True)
    #: What turns the model's scores into those that the user sees.
    _sign: float = field(kw_only=True)

    @cached_property
    def importances(self) -> Array:
        """Each column's mean absolute value, over the rows and the scores."""
        return np.asarray(np.abs(self.values).mean(axis=(0, 2)[: self.values.ndim - 1]))

    def top_words(
        self, row: int | None = None, *, output: int | str | None = None, count: int = 20
    ) -> list[tuple[str, float]]:
        """For a linear model of text, the words that weigh most, the largest in size first.

        Parameters
        ----------
        row : int, optional
            Without it, the model's words with their weights. With it, that row's words with their
            Shapley values.
        output : int or str, optional
            One of `output_names`, or its position. It is needed if there are several.
        count : int, default 20
        """
        if self._words is None:
            raise ValueError("Only a linear model with a column of text has weights for words.")
        score = output_place(self, output)
        if row is None:
            return self._words.heaviest(score, self._sign, count)
        return self._words.in_row(self._features, _one(self, row).start, score, self._sign, count)

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for SHAP's plots. It needs the package `shap`."""
        import shap

        return shap.Explanation(
            self.values,
            self.base_values,
            data=cells_of(self),
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim == 3 else None,
        )

    def __repr__(self) -> str:
        several = len(self.output_names) > 1
        scores = counted(len(self.output_names), "score") if several else repr(self.output_names[0])
        order = np.argsort(-self.importances, kind="stable")
        shown = [(self.feature_names[j], self.importances[j]) for j in order[:LISTED_COLUMNS]]
        width, more = max(len(name) for name, _ in shown), len(order) - len(shown)
        lines = [
            f"Shapley values of {scores} on {counted(len(self.values), 'row')}, "
            f"compared with {self.background}.",
            "Mean size, by column:",
            *(f"  {name:<{width}}  {size:.4g}" for name, size in shown),
        ]
        return "\n".join(lines + [f"  and {more:,} more"] * bool(more))


def output_place(found: Explanation, output: int | str | None) -> int:
    names = found.output_names
    if output is None and len(names) == 1:
        return 0
    if output in names:
        return names.index(output)
    if output in range(-len(names), len(names)):
        return range(len(names))[output]  # type: ignore[index]
    raise ValueError(f"output must be one of {listed(names)}, or its position; got {output!r}.")


def cells_of(found: Explanation, row: int | None = None) -> Array:
    """The user's own values, of shape (rows, columns)."""
    given = found._given if row is None else rows_in(found._given, _one(found, row))  # noqa: SLF001
    if is_sparse(given):
        return dense(given)
    cells = (
        given.to_numpy()
        if hasattr(given, "to_numpy")
        else np.asarray(given, getattr(given, "dtype", object))
    )
    return np.asarray(cells.reshape(len(cells), -1))


def _one(found: Explanation, row: int) -> slice:
    count = len(found.values)
    if row not in range(-count, count):
        raise IndexError(f"row must be a position among the {counted(count, 'row')}; got {row!r}.")
    return slice(row % count, row % count + 1)
