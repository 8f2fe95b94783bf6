"""The command line as the originals read it, and errors as one line.

Their grammar is not argparse's: options end at the first word without a dash, a value may start
with a dash, -h is not help, and -w has a label glued to it.
"""

import math
import sys
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from maxmargin.cli.console import FAILED, INTERRUPTED, abandon_output, with_flags
from maxmargin.messages import cause


class UsageError(ValueError):
    """The command line is malformed, so the usage text helps."""


@dataclass
class Arguments:
    """The words after each option's letter, the class weights, and the files."""

    options: dict[str, Sequence[str]] = field(default_factory=dict)
    class_weights: dict[int, float] = field(default_factory=dict)
    files: Sequence[str] = ()

    def __contains__(self, letter: str) -> bool:
        return letter in self.options

    def number(self, letter: str, default: float, position: int = 0) -> float:
        if letter not in self:
            return default
        return _number(self.options[letter][position], f"-{letter}")

    def positive(self, letter: str, default: float) -> float:
        if (number := self.number(letter, default)) <= 0:
            raise ValueError(f"-{letter} must be above 0, not {number:g}")
        return number

    def not_negative(self, letter: str, default: float) -> float:
        if (number := self.number(letter, default)) < 0:
            raise ValueError(f"-{letter} must be 0 or more, not {number:g}")
        return number

    def integer(self, letter: str, default: int, least: int) -> int:
        number = self.number(letter, default)
        if number % 1 or not least <= number < 2**31:
            raise ValueError(f"-{letter} must be a whole number from {least} up, not {number:g}")
        return int(number)

    def choice(self, letter: str, default: int, choices: Collection[int]) -> int:
        if (number := self.number(letter, default)) not in choices:
            raise ValueError(
                f"-{letter} must be one of {', '.join(map(str, choices))}, not {number:g}"
            )
        return int(number)

    def say(self, line: str) -> None:
        """Print a line that -q silences."""
        if "q" not in self:
            print(line)


@dataclass(frozen=True)
class Command:
    """One stand-in's usage and grammar."""

    name: str
    usage: str
    #: How many values each option takes.
    options: Mapping[str, int]
    file_counts: Collection[int]

    def run(self, action: Callable[[Arguments], None], words: Sequence[str] | None) -> int:
        """Return the exit status."""
        words = sys.argv[1:] if words is None else words
        if not words or words[0] == "--help":
            print(f"Usage: {self.name} {self.usage}", end="")
            return 0 if words else 1
        try:
            with warnings.catch_warnings():
                said = cache(warn)  # each fold may give the same warning
                warnings.showwarning = lambda message, *_, **__: said(str(message))
                action(self.parse(words))
            sys.stdout.flush()
        except BrokenPipeError:
            abandon_output()
            return FAILED
        except KeyboardInterrupt:
            return INTERRUPTED
        except (ValueError, OSError, MemoryError) as error:
            print(f"{self.name}: {self._explained(error)}", file=sys.stderr)
            return FAILED
        return 0

    def parse(self, words: Sequence[str]) -> Arguments:
        arguments, at = Arguments(), 0
        while at < len(words) and words[at].startswith("-") and words[at] != "-":
            option, letter = words[at], words[at][1]
            if letter not in self.options or (len(option) > 2 and letter != "w"):
                raise UsageError(f"unknown option {option}")
            values = words[at + 1 : at + 1 + self.options[letter]]
            if len(values) < self.options[letter]:
                raise UsageError(f"{option} lacks a value")
            if letter == "w":
                label = int(_number(option[2:], "the label joined to -w"))
                earlier = arguments.class_weights.get(label, 1.0)
                arguments.class_weights[label] = earlier * _number(values[0], option)
            arguments.options[letter] = values
            at += 1 + len(values)
        arguments.files = words[at:]
        if late := [word for word in arguments.files if word.startswith("-") and word != "-"]:
            raise UsageError(f"options go before the files, but {late[0]} comes after one")
        if len(arguments.files) not in self.file_counts:
            expected = " or ".join(map(str, self.file_counts))
            raise UsageError(f"found {len(arguments.files)} file names, but expected {expected}")
        return arguments

    def _explained(self, error: Exception) -> str:
        hint = f"; see {self.name} --help" if isinstance(error, UsageError) else ""
        return " ".join(with_flags(cause(error)).split()) + hint


def warn(message: object) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def printed(number: float, format: str = "g") -> str:
    """As C's printf, which also shows the sign of NaN."""
    return "-nan" if math.isnan(number) and math.copysign(1, number) < 0 else f"{number:{format}}"


def _number(word: str, what: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if math.isnan(number) or (math.isinf(number) and what != "-c"):  # -c inf is the hard margin
        raise UsageError(f"{what} must be a number, not {word!r}")
    return number
