"""Which spellings of a category or a class are values of their own, and which are slips."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from maxmargin.model.preprocessing.cells import (
    MISSING_CATEGORY,
    category_key,
    distinct,
    keys_of,
    tidy,
)

Case = Literal["keep", "fold"]

# A letter case is meant if it has this many rows, and this share of the commonest one's. One typist
# of several, with a habit of their own, stays below it.
MEANT_ROWS = 3
MEANT_SHARE = 0.3
# Each program has its own case for these, and none means anything by it.
CASELESS = "true", "false", "yes", "no"


class Spellings(NamedTuple):
    """What becomes of the cells whose key alone would not say what they are."""

    #: As `cells.keys_of` takes them.
    kept: tuple[str, ...]
    #: Those of them that only their share of the rows tells apart.
    guessed: tuple[str, ...]
    #: Each slip, and the spelling that it is taken for.
    merged: dict[str, str]


def spellings_in(
    column: pl.Series,
    missing: Sequence[str],
    declared: Sequence[str],
    case: Case | None,
    gaps: Collection[str] = MISSING_CATEGORY,
) -> Spellings:
    """`missing` are the user's words for a gap, and `gaps` the usual ones."""
    cells, codes = distinct(column)
    listed = dict.fromkeys(map(tidy, declared), 0)
    counts = Counter(listed)
    for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
        counts[tidy(cell)] += count
    # Commonest first, and then by the alphabet, so that the order of the rows decides nothing.
    ranked = sorted(filter(None, counts), key=lambda spelling: (-counts[spelling], spelling))
    alike = defaultdict(list)
    for spelling in ranked:
        alike[category_key(spelling)].append(spelling)

    kept: list[str] = []
    guessed: list[str] = []
    for key, spellings in alike.items():
        meant = [spelling for spelling in spellings if spelling in listed]
        if key in missing or (len(spellings) == 1 and key not in gaps):
            continue
        if key in gaps:
            kept += meant
        elif len(meant) > 1 or case == "keep":
            kept += meant if len(meant) > 1 else spellings
        elif (
            case is None
            and key not in CASELESS
            and len(meant := _common_cases(spellings, counts)) > 1
        ):
            kept += meant
            guessed += meant
    names, merged = {spelling: spelling for spelling in kept}, {}
    for spelling, key in zip(ranked, keys_of(ranked, missing, kept, gaps), strict=True):
        if key and names.setdefault(key, spelling) != spelling:
            merged[spelling] = names[key]
    return Spellings(tuple(kept), tuple(guessed), merged)


def _common_cases(spellings: list[str], counts: Counter[str]) -> list[str]:
    """Only letter case counts: "1.0" beside "1", or "no." beside "No", is another habit."""
    first, least = spellings[0], max(MEANT_ROWS, MEANT_SHARE * counts[spellings[0]])
    return [each for each in spellings if each.lower() == first.lower() and counts[each] >= least]
