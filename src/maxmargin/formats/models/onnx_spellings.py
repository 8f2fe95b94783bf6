"""Regular expressions for the cells that `cells.category_key` turns into a given key.

ONNX has no operator that folds text as Python does, and RE2's own case folding is another rule
(it joins "s" with "ſ", and parts "İ" from its lower case). So each letter's spellings are listed.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise, permutations

from maxmargin.model.preprocessing.cells import half_width, tidy, without_ending

# A letter's accents can be typed in any order. No script puts more than this many on one.
MOST_ACCENTS = 4


def pattern_of(keys: Iterable[str]) -> str:
    """In RE2, the dialect that ONNX specifies."""
    return f"{_space()}*(?:{'|'.join(map(_one_key, keys))}){_space()}*"


def _one_key(key: str) -> str:
    starts = [i for i, sign in enumerate(key) if not i or not unicodedata.combining(sign)]
    letters = (_letter(key, start, stop) for start, stop in pairwise([*starts, len(key)]))
    stop, zero = _letter(".", 0, 1), _letter("0", 0, 1)
    endings = {".0": f"(?:{stop}{zero}+)?", ".": f"{stop}?"}
    dropped = (form for end, form in endings.items() if without_ending(key + end) == key)
    return "".join([*letters, *dropped])


def _letter(key: str, start: int, stop: int) -> str:
    """One letter with its accents. Its place matters: a capital sigma has two lower cases."""
    before, letter, after = key[:start], key[start:stop], key[stop:]
    gap = f"{_space()}+" * letter.startswith(" ")
    if not (letter := letter.lstrip(" ")):
        return gap
    forms = [
        form
        for form in _candidates(letter)
        if (before + " " * bool(gap) + tidy(half_width(form)) + after).lower() == key
    ]
    return f"{gap}(?:{'|'.join(map(_escaped, forms))})"


@cache
def _candidates(letter: str) -> list[str]:
    """Every character that holds the start of the letter, followed by the accents it lacks."""
    parts = _parts(letter)
    wanted, found = Counter(parts), {letter}
    for first, held in [(parts[0], parts[0]), *_characters_by_first_part().get(parts[0], [])]:
        if Counter(held) <= wanted:
            found.update(first + rest for rest in _orders([*(wanted - Counter(held)).elements()]))
    return sorted(found)


def _orders(accents: list[str]) -> Iterator[str]:
    return map("".join, permutations(accents) if len(accents) <= MOST_ACCENTS else [accents])


def _parts(text: str) -> str:
    return unicodedata.normalize("NFD", half_width(text)).lower().replace("ς", "σ")


@cache
def _characters_by_first_part() -> dict[str, list[tuple[str, str]]]:
    table = defaultdict(list)
    for sign in _characters():
        if (parts := _parts(sign)) != sign:
            table[parts[0]].append((sign, parts))
    return dict(table)


@cache
def _space() -> str:
    return f"[{_escaped(''.join(filter(str.isspace, _characters())))}]"


def _characters() -> Iterator[str]:
    """Unicode's first three planes: no later character has a case, parts or is a space."""
    return map(chr, range(3 << 16))


def _escaped(text: str) -> str:
    return "".join(sign if sign.isalnum() else f"\\x{{{ord(sign):x}}}" for sign in text)
