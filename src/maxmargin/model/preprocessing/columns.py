"""The kinds of a table's column, each with what was learned of it, as plain frozen data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from maxmargin.compute.arrays import Array

#: The features of each of a date's cycles.
CYCLES = {
    "day": ("sin", "cos"),
    "week": ("mon", "tue", "wed", "thu", "fri", "sat", "sun"),
    "year": ("sin", "cos"),
}
#: In which a date's day, month and year may stand.
DATE_ORDERS = "dmy", "mdy", "ymd"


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

    def feature_names(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True)
class CategoryColumn:
    """One feature a category: 1 for the cell's and 0 for the rest, so all 0 for an unseen one.

    Categories are keys as `cells.keys_of` makes them: in lower case and without stray spaces,
    but for those that are `kept`. The category "" stands for missing cells.
    """

    name: str
    categories: tuple[str, ...]
    #: Spellings that are values of their own, such as "A" beside "a", or a declared "NA".
    kept: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories)

    @cached_property
    def places(self) -> dict[str, int]:
        return {category: place for place, category in enumerate(self.categories)}

    def positions(self, keys: list[str]) -> Array:
        """Each key's place among the categories, or −1."""
        # Whether "None" is a category or a gap depends on which program read the file.
        twins = {"": self.places.get("none", -1), "none": self.places.get("", -1)}
        return np.array([self.places.get(key, twins.get(key, -1)) for key in keys], np.intp)

    def feature_names(self) -> list[str]:
        return [f"{self.name}={key or '(missing)'}" for key in self.categories]


@dataclass(frozen=True)
class TextColumn:
    """One feature a word: (1 + ln count) × idf, in a row that is then scaled to length 1."""

    name: str
    words: tuple[str, ...] = ()
    idf: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self.words)

    @cached_property
    def places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def feature_names(self) -> list[str]:
        return [f"{self.name}:{word}" for word in self.words]


@dataclass(frozen=True)
class DateColumn:
    """The trend, which is a `NumberColumn` of the seconds since 1970; then each of the `cycles`."""

    name: str
    fill: float = 0.0
    center: float = 0.0
    factor: float = 1.0
    cycles: tuple[str, ...] = ()
    #: One of `DATE_ORDERS`, if the training table needed one.
    order: str | None = None

    @property
    def width(self) -> int:
        return len(self.feature_names())

    def feature_names(self) -> list[str]:
        parts = (f"{cycle}_{part}" for cycle in self.cycles for part in CYCLES[cycle])
        return [f"{self.name}:{part}" for part in ("trend", *parts)]


Column = NumberColumn | CategoryColumn | TextColumn | DateColumn
#: Each one's name, in the model file and as a column's role.
KINDS: dict[type, Literal["number", "category", "text", "date"]] = {
    NumberColumn: "number",
    CategoryColumn: "category",
    TextColumn: "text",
    DateColumn: "date",
}
