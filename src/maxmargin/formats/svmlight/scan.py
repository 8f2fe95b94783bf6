"""The compiled reader for blocks of ordinary LIBSVM text.

It accepts a subset of the grammar in `line`, and gives up on any other block. So it
holds no error messages, and can never accept what the grammar refuses.
"""

# ruff: noqa: SIM109  (`byte in (a, b)` would compile to a loop)

from typing import Any

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"\t\n #+-.09:"
_UPPER_E, _LOWER_E, _Q, _I, _D, _N, _A = b"Eeqidna"
# Set in a lower-case ASCII letter, and clear in its capital.
_LOWER_CASE = 0x20

# These powers of ten and integers are exact in float64, so one product or quotient of them is
# correctly rounded (Clinger's fast path). Python's float() takes every other number.
_POWERS = np.array([float(10**power) for power in range(23)])
_EXACT_INTEGERS = 2**53
# Digits stop accumulating here, before an int64 can overflow.
_SATURATED = 10**17


def scan_lines(
    lines: bytes, base: int, n_features: int, finite_labels: bool
) -> tuple[Array, Array, Array] | None:
    """Every label and value in file order, the column of each (−1 for a label), and where the
    labels are. None if a line needs the full grammar. The block ends with a newline."""
    text = np.frombuffer(lines, np.uint8)
    capacity = len(lines) // 2 + 1  # a number and its separator take two bytes
    numbers, columns = np.empty(capacity), np.empty(capacity, np.int32)
    inexact = np.empty(len(lines), np.uint8)
    count, inexact_bytes = _scan(text, base, n_features, _POWERS, numbers, columns, inexact)
    if count < 0:
        return None
    numbers, columns = numbers[:count], columns[:count]
    if inexact_bytes:
        words = inexact[:inexact_bytes].tobytes().split()
        parsed = np.fromiter(map(float, words), float, len(words))
        is_inexact = np.isnan(numbers)
        may_be_nan = (columns[is_inexact] < 0) & (not finite_labels)
        if not (np.isfinite(parsed) | (np.isnan(parsed) & may_be_nan)).all():
            return None
        numbers[is_inexact] = parsed
    return numbers, columns, columns < 0


@compiled
def _scan(
    text: Array,
    base: int,
    n_features: int,
    powers: Array,
    numbers: Array,
    columns: Array,
    inexact: Array,
) -> tuple[Any, Any]:
    """Numbers that need float() are left as NaN, and their text is copied to `inexact`."""
    at = count = inexact_bytes = 0
    words_in_line = 0
    while at < len(text):
        byte = text[at]
        if byte == _SPACE or byte == _TAB:
            at += 1
            continue
        if byte == _NEWLINE:
            at += 1
            words_in_line = 0
            continue
        if byte == _HASH:
            while text[at] != _NEWLINE:
                at += 1
            continue

        column = -1
        words_in_line += 1
        if words_in_line > 1:
            if byte == _Q and words_in_line == 2:
                if text[at + 1] != _I or text[at + 2] != _D or text[at + 3] != _COLON:
                    return -1, 0
                at += 4
                while _ZERO <= text[at] <= _NINE:
                    at += 1
                if text[at] > _SPACE:
                    return -1, 0
                continue
            start, column = at, 0
            while _ZERO <= text[at] <= _NINE and column < _SATURATED:
                column = 10 * column + (text[at] - _ZERO)
                at += 1
            column -= base
            if at == start or text[at] != _COLON or column < 0 or column >= n_features:
                return -1, 0
            at += 1

        start = at
        negative = text[at] == _MINUS
        at += negative or text[at] == _PLUS
        unsigned = at
        mantissa = digits = 0
        point = -1
        while True:
            byte = text[at]
            if _ZERO <= byte <= _NINE:
                if mantissa < _SATURATED:
                    mantissa = 10 * mantissa + (byte - _ZERO)
                digits += 1
            elif byte == _POINT and point < 0:
                point = digits
            else:
                break
            at += 1
        exponent = 0
        if byte == _LOWER_E or byte == _UPPER_E:
            at += 1
            sign = -1 if text[at] == _MINUS else 1
            at += sign < 0 or text[at] == _PLUS
            if not _ZERO <= text[at] <= _NINE:
                return -1, 0
            while _ZERO <= text[at] <= _NINE and -_SATURATED < exponent < _SATURATED:
                exponent = 10 * exponent + sign * (text[at] - _ZERO)
                at += 1
            byte = text[at]
        elif at == unsigned and (byte | _LOWER_CASE) == _N:
            if (text[at + 1] | _LOWER_CASE) != _A or (text[at + 2] | _LOWER_CASE) != _N:
                return -1, 0
            at, digits, mantissa = at + 3, 1, _SATURATED  # "nan", which is left to float()
            byte = text[at]
        if digits == 0 or not (byte == _SPACE or byte == _NEWLINE or byte == _TAB or byte == _HASH):
            return -1, 0

        if point >= 0:
            exponent -= digits - point
        if mantissa <= _EXACT_INTEGERS and -len(powers) < exponent < len(powers):
            number = mantissa / powers[-exponent] if exponent < 0 else mantissa * powers[exponent]
            numbers[count] = -number if negative else number
        else:
            numbers[count] = np.nan
            while start < at:
                inexact[inexact_bytes] = text[start]
                inexact_bytes += 1
                start += 1
            inexact[inexact_bytes] = _SPACE
            inexact_bytes += 1
        columns[count] = column
        count += 1
    return count, inexact_bytes
