"""The steps from raw data to the matrix that a model scores, as plain frozen data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from maxmargin.compute.arrays import Array, Matrix, dense, is_sparse

# With more features than this for each column of the table, sparse storage is the smaller by far.
SPARSE_FEATURES_PER_COLUMN = 20


@dataclass(frozen=True)
class NumberColumn:
    """One feature: (value − center) × factor, where a missing value is `fill`."""

    name: str
    fill: float
    center: float = 0.0
    factor: float = 1.0

    @property
    def width(self) -> int:
        return 1


@dataclass(frozen=True)
class CategoryColumn:
    """One feature a category: 1 for the cell's and 0 for the rest, so all 0 for an unseen one.

    Categories are keys as `cells.category_key` makes them: in lower case, without stray
    spaces. The category "" stands for missing cells.
    """

    name: str
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def positions(self, keys: list[str]) -> Array:
        """Each key's place among the categories, or −1."""
        places = {category: place for place, category in enumerate(self.categories)}
        # Whether "None" is a category or a gap depends on which program read the file.
        for key, twin in (("", "none"), ("none", "")):
            places.setdefault(key, places.get(twin, -1))
        return np.array([places.get(key, -1) for key in keys], np.intp)


@dataclass(frozen=True, eq=False)
class Scaling:
    """(X − center) × factor, by column. Sparse data stays sparse if every center is 0."""

    center: Array
    factor: Array

    def transform(self, raw: Any) -> Matrix:
        X = raw if is_sparse(raw) else np.asarray(raw, float)
        if X.ndim != 2 or X.shape[1] != len(self.factor):
            raise ValueError(f"X has shape {X.shape}, but the model has {len(self.factor)} columns")
        if is_sparse(X) and not self.center.any():
            X = csr_matrix(X, dtype=float, copy=True)
            X.sum_duplicates()
            X.data *= self.factor[X.indices]
            return X
        scaled = dense(X).astype(float, copy=not is_sparse(X))
        scaled -= self.center
        scaled *= self.factor
        return scaled


Column = NumberColumn | CategoryColumn


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Either the `columns` of a table, whose features stand side by side in that order, or the
    `scaling` of a matrix."""

    columns: tuple[Column, ...] = ()
    scaling: Scaling | None = None
    #: The name of the table's column that held the labels.
    target: str | None = None
    #: The user's own words for "missing", as keys.
    missing: tuple[str, ...] = ()

    @property
    def n_features(self) -> int:
        """The width of what `transform` returns."""
        return len(self.scaling.factor) if self.scaling else sum(c.width for c in self.columns)

    def feature_names(self) -> tuple[str, ...] | None:
        """Such as "age" and "island=biscoe". None for a matrix."""
        names: list[str] = []
        for column in self.columns:
            if isinstance(column, NumberColumn):
                names.append(column.name)
            else:
                names += [f"{column.name}={key or '(missing)'}" for key in column.categories]
        return tuple(names) or None

    def transform(self, raw: Any) -> Matrix:
        """Float64 features from a Polars or pandas frame, or from a matrix for `scaling`."""
        with np.errstate(over="ignore", invalid="ignore"):
            X = self.scaling.transform(raw) if self.scaling else self._encode(raw)
        if not np.isfinite(X.data if is_sparse(X) else X).all():
            raise ValueError("the data holds NaN or infinity, or numbers that overflow when scaled")
        return X

    def _encode(self, raw: Any) -> Matrix:
        # Only tables wait for Polars.
        from maxmargin.model.preprocessing import cells, column_stacks, frames, numbers

        series = frames.select(raw, [column.name for column in self.columns])
        # A cell sets one feature at most, so the result is built as sparse rows of equal length.
        shape = (len(series[0]), len(series))
        values, features = np.empty(shape, order="F"), np.empty(shape, np.int32, order="F")
        starts = np.cumsum([0, *(column.width for column in self.columns)])
        features[:], numeric = starts[:-1], []
        for j, column in enumerate(self.columns):
            if isinstance(column, NumberColumn):
                numeric.append((j, (column.fill, column.center, column.factor)))
                continue
            keys, codes = cells.categories(series[j], self.missing)
            places = column.positions(keys)[codes]
            values[:, j] = places >= 0
            features[:, j] += np.maximum(places, 0)
        for span in column_stacks.stack_spans(len(numeric), shape[0]):
            stack, figures = zip(*numeric[span], strict=True)
            fill, center, factor = np.array(figures).T
            given = numbers.number_matrix([series[j] for j in stack], self.missing)
            values[:, stack] = (np.where(np.isnan(given), fill, given) - center) * factor
        row_starts, width = np.arange(shape[0] + 1) * shape[1], int(starts[-1])
        X = csr_matrix((values.ravel(), features.ravel(), row_starts), (shape[0], width))
        return X if width > SPARSE_FEATURES_PER_COLUMN * shape[1] else X.toarray()

    def to_dict(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        if self.scaling:
            return {"scaling": {key: array.tolist() for key, array in vars(self.scaling).items()}}
        columns = [
            {"kind": "number", **vars(column)}
            if isinstance(column, NumberColumn)
            else {"kind": "category", "name": column.name, "categories": list(column.categories)}
            for column in self.columns
        ]
        return {"columns": columns, "target": self.target, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Preprocessing":
        """The inverse of `to_dict`. Raises ValueError for anything that it cannot have made."""
        try:
            if "scaling" in stored:
                center, factor = (_numbers(stored["scaling"][key]) for key in ("center", "factor"))
                _require(len(center) == len(factor), "its centers and factors differ in number")
                return cls(scaling=Scaling(np.array(center), np.array(factor)))
            columns = tuple(map(_column, stored["columns"]))
            _require(bool(_words([column.name for column in columns])), "it has no columns")
            target = stored["target"]
            _require(target is None or isinstance(target, str), "its target is not text")
            return cls(columns, None, target, _words(stored["missing"]))
        except KeyError as error:
            raise ValueError(f"the preprocessing is damaged: it lacks {error}") from None
        except (TypeError, OverflowError, ValueError) as error:
            raise ValueError(f"the preprocessing is damaged: {error}") from None


def _column(stored: Mapping[str, Any]) -> Column:
    if stored["kind"] == "number":
        figures = _numbers([stored["fill"], stored["center"], stored["factor"]])
        return NumberColumn(stored["name"], *figures)
    _require(stored["kind"] == "category", f"{stored['kind']!r} is not a kind of column")
    column = CategoryColumn(stored["name"], _words(stored["categories"]))
    _require(column.width > 0, f"column {column.name!r} has no categories")
    return column


def _numbers(items: Any) -> list[float]:
    are_numbers = isinstance(items, list) and all(type(item) in (int, float) for item in items)
    _require(are_numbers and all(map(math.isfinite, items)), "expected finite numbers")
    return [float(item) for item in items]


def _words(items: Any) -> tuple[str, ...]:
    is_text = isinstance(items, list) and all(isinstance(item, str) for item in items)
    _require(is_text, "expected a list of text")
    _require(len(set(items)) == len(items), "a name is repeated")
    return tuple(items)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
