"""The players of the game: the user's columns, each of which may have become several features."""

from typing import NamedTuple

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.model.model import Model
from maxmargin.model.preprocessing.columns import TextColumn
from maxmargin.model.preprocessing.steps import Preprocessing


class NoClosedFormError(ValueError):
    """The model has no exact Shapley values that we can compute."""


class Players(NamedTuple):
    names: tuple[str, ...]
    #: For each feature, its column's position in `names`. A column may own none.
    owners: Array
    #: For each feature, the word that it counts, or "".
    words: Array

    @classmethod
    def one_each(cls, names: tuple[str, ...]) -> "Players":
        return cls(names, np.arange(len(names)), np.full(len(names), "", object))

    @classmethod
    def of_table(cls, steps: Preprocessing) -> "Players":
        each = (c.words if isinstance(c, TextColumn) else ("",) * c.width for c in steps.columns)
        words = np.array([word for own in each for word in own], object)
        return cls(tuple(column.name for column in steps.columns), steps.feature_columns(), words)

    @classmethod
    def of(cls, model: Model, prefix: str = "x", first: int = 0) -> "Players":
        """Columns without names are numbered from `first`, after the prefix."""
        if model.preprocessing and model.preprocessing.columns:
            return cls.of_table(model.preprocessing)
        numbered = (f"{prefix}{first + j}" for j in range(model.n_features))
        return cls.one_each(model.feature_names or tuple(numbered))

    @classmethod
    def of_file(cls, model: Model, width: int) -> "Players":
        """Numbered as LIBSVM text numbers them. Rows that are wider than the model end in one
        column for all that training never saw."""
        known = cls.of(model, "feature ", int(not model.zero_based))
        is_wider = width > model.n_features
        return cls.one_each((*known.names, "(unseen features)")) if is_wider else known

    def of_features(self, features: Array) -> "Players":
        """For new features, each made from the one at that position."""
        return Players(self.names, self.owners[features], self.words[features])
