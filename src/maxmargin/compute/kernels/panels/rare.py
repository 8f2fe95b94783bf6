"""The rare features of wide sparse rows, such as most words of a text.

A line of a panel would be nearly all zeros for them. So a strip lists, for each, the columns that
have it, and a row adds to those alone. The common features stay in the panels.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.distances.column import column_overlap
from maxmargin.compute.kernels.panels.sweep import Entries
from maxmargin.compute.scratch import Scratch
from maxmargin.compute.simd import prefetch

# Following a list costs as much for one column as a panel's line does for this many.
COLUMNS_A_STEP = 12
# A row's lists are fetched this many entries early.
LOOK_AHEAD = 6


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Which features are common."""

    #: If set, the features in use, which then go by their places in it. Hashing leaves most unused.
    used: Array | None
    #: For each feature, its number among the common ones, or −1.
    places: Array

    @classmethod
    def of(cls, entries: Entries, width: int) -> "Vocabulary | None":
        """None if most are, since the panels might as well have them all."""
        starts, features, _ = entries
        if width > len(features):
            used, counts = np.unique(features, return_counts=True)
        else:
            used, counts = None, np.bincount(features, minlength=width)
        is_common = np.append(COLUMNS_A_STEP * counts >= max(len(starts) - 1, 1), False)
        if 2 * np.count_nonzero(is_common) > width:
            return None
        return cls(used, np.where(is_common, is_common.cumsum(dtype=np.int32) - 1, -1))

    @property
    def n_common(self) -> int:
        return int(self.places.max()) + 1

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        """The common entries and the rare ones. All the unused features become the last."""
        starts, features, values = entries
        if self.used is not None:
            places = self.used.searchsorted(features)
            is_used = np.append(self.used, 0)[places] == features
            features = np.where(is_used, places, len(self.used)).astype(np.uint32)
        ends, parted = np.zeros((2, len(starts)), np.uint64), np.empty_like(features)
        moved = np.empty_like(values)
        _split(starts, features, values, self.places, ends, parted, moved)
        cut, rare_starts = int(ends[0, -1]), ends[1] - ends[0, -1]
        return (ends[0], parted[:cut], moved[:cut]), (rare_starts, parted[cut:], moved[cut:])

    def lists(self, rare: Entries, columns: Array, scratch: Scratch) -> Entries:
        """These rows' entries, transposed."""
        starts, features, values = rare
        size = int((starts[columns + 1] - starts[columns]).sum())
        list_starts = scratch.array("list starts", (len(self.places) + 2,), np.uint32)
        members, entries = np.empty(size, np.uint16), np.empty(size, np.intp)
        list_starts[:] = 0
        _transpose(starts, features, columns, list_starts, members, entries)
        return list_starts, members, values[entries]


@compiled
def _split(
    starts: Array,
    features: Array,
    values: Array,
    places: Array,
    ends: Array,
    parted: Array,
    moved: Array,
) -> None:
    common = rare = 0
    for feature in features:
        rare += places[feature] >= 0
    ends[1, 0] = rare
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = places[features[entry]]
            at = common if place >= 0 else rare
            parted[at], moved[at] = place if place >= 0 else features[entry], values[entry]
            common, rare = common + (place >= 0), rare + (place < 0)
        ends[0, row + 1], ends[1, row + 1] = common, rare


@compiled
def _transpose(
    starts: Array,
    features: Array,
    columns: Array,
    list_starts: Array,
    members: Array,
    entries: Array,
) -> None:
    counts, ends, total = list_starts[2:], list_starts[1:], 0
    for column in columns:
        for entry in range(starts[column], starts[column + 1]):
            counts[features[entry]] += 1
    for feature in range(len(counts)):
        total += counts[feature]
        counts[feature] = total
    for k in range(len(columns)):
        for entry in range(starts[columns[k]], starts[columns[k] + 1]):
            at = ends[features[entry]]
            members[at], entries[at], ends[features[entry]] = k, entry, at + 1


@compiled
def rare_products(
    rare: Entries, rows: Array, lists: Entries, distance: int | None, out: Array
) -> None:
    """Each row's inner products or overlaps with a strip's columns, over the rare features."""
    starts, features, values = rare
    list_starts, members, weights = lists
    ends = list_starts[1:]
    for k in range(len(rows)):
        line, end = out[k], starts[rows[k] + 1]
        for t in range(len(line)):
            line[t] = 0
        for entry in range(starts[rows[k]], end):
            prefetch(list_starts, features[entry])
        for entry in range(starts[rows[k]], end):
            coming = list_starts[features[min(entry + np.uint64(LOOK_AHEAD), end - np.uint64(1))]]
            prefetch(members, coming)
            prefetch(weights, coming)
            value = values[entry]
            for at in range(list_starts[features[entry]], ends[features[entry]]):
                if distance is None:
                    line[members[at]] += value * weights[at]
                else:
                    line[members[at]] += column_overlap(value, weights[at], distance)
