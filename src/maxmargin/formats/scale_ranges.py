"""The range files of svm-scale: an optional block for the labels, then one for the features.

y                    x
lower upper          lower upper
minimum maximum      index minimum maximum
                     ...
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.formats.streams import PathLike, atomic_write, display_name, open_bytes
from maxmargin.formats.text import as_utf8


@dataclass(frozen=True)
class Ranges:
    """Feature indices[i] is mapped from [minima[i], maxima[i]] onto [lower, upper]."""

    lower: float
    upper: float
    indices: Array
    minima: Array
    maxima: Array

    def only(self, chosen: Array) -> "Ranges":
        arrays = self.indices[chosen], self.minima[chosen], self.maxima[chosen]
        return Ranges(self.lower, self.upper, *arrays)


def write_ranges(path: PathLike, features: Ranges, labels: Ranges | None) -> None:
    lines: list[list[float] | str] = []
    if labels is not None:
        lines += ["y", [labels.lower, labels.upper], [labels.minima[0], labels.maxima[0]]]
    lines += ["x", [features.lower, features.upper]]
    lines += np.column_stack([features.indices, features.minima, features.maxima]).tolist()
    with atomic_write(path) as file:
        for line in lines:
            words = [line] if isinstance(line, str) else [f"{number:.17g}" for number in line]
            file.write(f"{' '.join(words)}\n".encode())


def read_ranges(path: PathLike) -> tuple[Ranges, Ranges | None]:
    """The features' ranges, and the labels' if the file has them."""
    name = display_name(path)
    with open_bytes(path) as stream:
        numbered = enumerate(as_utf8(stream.read()).splitlines(), 1)
    lines = [(number, line.split()) for number, line in numbered if line.strip()]

    def numbers(position: int, meaning: str) -> list[float]:
        if position >= len(lines):
            raise ValueError(f"{name} is cut short: expected {meaning}")
        number, words = lines[position]
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) != len(meaning.split()) or not all(map(math.isfinite, values)):
            raise ValueError(f"{name}, line {number}: expected the numbers {meaning}")
        return values

    labels, start = None, 0
    if lines and lines[0][1] == [b"y"]:
        (lower, upper), (least, most) = numbers(1, "lower upper"), numbers(2, "minimum maximum")
        labels, start = Ranges(lower, upper, np.zeros(1), np.array([least]), np.array([most])), 3
    if start >= len(lines) or lines[start][1] != [b"x"]:
        raise ValueError(f"{name} is not a range file: it lacks the line 'x'")
    lower, upper = numbers(start + 1, "lower upper")
    rows = [numbers(at, "index minimum maximum") for at in range(start + 2, len(lines))]
    indices, minima, maxima = np.reshape(rows, (-1, 3)).T
    is_wrong = (np.diff(indices, prepend=-1) <= 0) | (indices % 1 != 0) | (indices >= 2**31)
    if is_wrong.any():
        number = lines[start + 2 + int(is_wrong.argmax())][0]
        raise ValueError(f"{name}, line {number}: indices must be whole, increasing and below 2^31")
    return Ranges(lower, upper, indices.astype(np.int64), minima, maxima), labels
