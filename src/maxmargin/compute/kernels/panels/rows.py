"""Expanded rows (see `expansion`), compressed."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.kernels.expansion import Expansion
from maxmargin.compute.kernels.panels.rare import Vocabulary
from maxmargin.compute.kernels.panels.sweep import Entries, Operand


@dataclass(frozen=True, eq=False)
class PanelRows:
    """The entries that go into panels, and any others."""

    operand: Operand
    rare: Entries | None
    squared_norms: Array

    @classmethod
    def of(
        cls, expansion: Expansion, compressed: tuple[Array, ...], vocabulary: Vocabulary | None
    ) -> "PanelRows":
        starts, features, values, squared_norms = compressed
        entries = starts, features, values
        common, rare = vocabulary.split(entries) if vocabulary else (entries, None)
        return cls((*common, expansion.biases(squared_norms)), rare, squared_norms)

    def in_float32(self) -> "PanelRows":
        starts, features, values, biases = self.operand
        rare = self.rare and (*self.rare[:2], self.rare[2].astype(np.float32))
        operand = starts, features, values.astype(np.float32), biases.astype(np.float32)
        return replace(self, operand=operand, rare=rare)

    @property
    def lengths(self) -> Array:
        return np.asarray(np.diff(self.operand[0] + (self.rare[0] if self.rare else 0)))
