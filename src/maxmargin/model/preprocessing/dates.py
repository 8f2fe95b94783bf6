"""Cells to dates, and dates to features: the trend, and the cycles of day, week and year."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin.compute.arrays import Array
from maxmargin.model.preprocessing.cells import MISSING_NUMBER, as_text
from maxmargin.model.preprocessing.columns import DateColumn

SECONDS_A_DAY = 86_400
# The Gregorian calendar's mean, by which a date keeps its place in the year to within a day.
DAYS_A_YEAR = 365.2425
# Day 0, 1 January 1970, was a Thursday.
FIRST_WEEKDAY = 3

_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<date>.+?)"
    r"(?:(?:t|,? )(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ENDINGS = r"^(\d+)\.0$|(\d)(?:st|nd|rd|th)\b|([a-z]{3})[a-z]+"
# By the shape of a date, once dashes alone divide it. `strptime` would read "05" as a year, too.
_FORMATS = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{8}": "%Y%m%d",
    r"\d{4}-[a-z]+-\d\d?": "%Y-%b-%d",
    r"\d\d?-[a-z]+-\d{4}": "%d-%b-%Y",
    r"\d\d?-[a-z]+-\d\d": "%d-%b-%y",
    r"[a-z]+-\d\d?-\d{4}": "%b-%d-%Y",
    r"[a-z]+-\d\d?-\d\d": "%b-%d-%y",
    r"\d\d?[a-z]+\d{4}": "%d%b%Y",
    r"\d{4}": "%Y",
}
_SHORT, _LONG = r"\d\d?-\d\d?-\d\d", r"\d\d?-\d\d?-\d{4}"
#: The dates that can be read in more than one order.
ORDERS = {
    "dmy": {_LONG: "%d-%m-%Y", _SHORT: "%d-%m-%y"},
    "mdy": {_LONG: "%m-%d-%Y", _SHORT: "%m-%d-%y"},
    "ymd": {_SHORT: "%y-%m-%d"},
}
_YEAR, _MONTH = r"((?:19|20)\d\d)", r"(0?[1-9]|1[0-2])"
# As in 31012021 and 012021. No date that starts with its year ends so.
_UNDIVIDED = {
    rf"^([0-3]?\d)([0-3]\d){_YEAR}$": "${1}-${2}-${3}",
    rf"^{_MONTH}{_YEAR}$": "${1}-${2}",
}
# As in 202403311405, where the minutes and the seconds may be left out.
_COMPACT = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)t?([0-2]\d)([0-5]\d)?([0-5]\d)?(?:z|\.0)?$"
# Unix time since 2001, by its digits: how many of its units make a second.
_UNIX_UNITS = {r"^\d{10}$": 1, r"^\d{13}$": 1000}


class DateError(ValueError):
    """A cell that cannot be read as a date. A file's reader says where, in its own words."""

    def __init__(self, column: pl.Series, row: int, problem: str) -> None:
        self.row, self.problem = row, f"{str(column[row])[:60]!r} {problem}"
        super().__init__(f"column {column.name!r}, row {row} (from 0): {self.problem}")


class AmbiguousDateError(DateError):
    """Nothing says in which order its day, month and year stand."""


class Dates(NamedTuple):
    """A column read as dates."""

    #: Seconds since 1970 by the clock as it is written, whatever its zone. NaN where missing.
    clock: Array
    #: The seconds by which that clock is ahead of UTC.
    offset: Array
    #: The one of `ORDERS` that was given, or that the cells show. None if none was needed.
    order: str | None


def read_dates(column: pl.Series, order: str | None, missing: Sequence[str]) -> Dates:
    if column.dtype in (pl.Date, pl.Datetime) and not getattr(column.dtype, "time_zone", None):
        seconds = (column.dt.epoch("us") / 1e6).to_numpy()
        return Dates(seconds, np.zeros(len(column)), order)
    parts, date, is_gap = _divided(column, missing)
    seconds = _midnights(date, _FORMATS)
    for shape, units in _UNIX_UNITS.items():
        unix = date.set(~date.str.contains(shape).fill_null(False), None).cast(pl.Float64)
        seconds = np.fmin(seconds, unix.to_numpy() / units)
    is_open = date.str.contains(f"^(?:{_SHORT}|{_LONG})$").fill_null(False).to_numpy()
    if is_open.any():
        order = order or _evident_order(column, date, is_open)
        seconds = np.fmin(seconds, _midnights(date, ORDERS[order]))
    if (is_fault := np.isnan(seconds) & ~is_gap.to_numpy()).any():
        row = int(is_fault.argmax())
        how = f" in the order {order}" * bool(is_open[row])
        raise DateError(column, row, f"is not a date{how}; write it as 2024-12-31, or blank it")
    _check_century(column, seconds, ~date.str.contains(r"\d{4}").fill_null(True).to_numpy())

    def number(name: str) -> Array:
        return parts[name].cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    def holds(name: str, sign: str) -> Array:
        return parts[name].eq_missing(sign).to_numpy()

    is_pm, hours = holds("half", "p"), number("hour")
    hours = np.where(is_pm | holds("half", "a"), hours % 12 + 12 * is_pm, hours)
    offset = 3600 * number("zone_hour") + 60 * number("zone_minute")
    clock = seconds + 3600 * hours + 60 * number("minute") + number("second")
    return Dates(clock, np.where(holds("sign", "-"), -offset, offset), order)


def are_dates(cells: Sequence[str]) -> tuple[Array, Array]:
    """Which cells are dates in some order, and which of those are written with their day."""
    parts, date, _ = _divided(pl.Series(cells, dtype=pl.String), ())
    found = np.any([~np.isnan(_midnights(date, each)) for each in (_FORMATS, *ORDERS.values())], 0)
    has_day = parts["date"].str.count_matches(r"\d+|[a-z]{3,}").fill_null(0).to_numpy() > 2
    return found, found & has_day


def passes_for_numbers(column: pl.Series) -> bool:
    """Whether it holds dates that would be out of order as numbers, as 12.2015 and 01.2016 are."""
    text = as_text(column).drop_nulls()
    if text.str.contains(rf"^{_YEAR}\.{_MONTH}$").all():  # or else years with a fraction
        return bool(text.str.contains(r"\.1[0-2]$").any())
    return any(text.str.contains(shape).all() for shape in (rf"^{_MONTH}\.{_YEAR}$", *_UNDIVIDED))


def _divided(
    column: pl.Series, missing: Sequence[str]
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The groups of `_PARTS`, the date with dashes alone between its parts, and the gaps."""
    text = as_text(column).str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    is_gap = text.str.strip_chars_end(".").is_in([*MISSING_NUMBER, *missing, "nat"]).fill_null(True)
    text = text.set(is_gap, None)
    if text.str.contains(_COMPACT).all():  # a few that look so are Unix time, by chance
        text = text.str.replace(_COMPACT, "${1} ${2}:${3}:${4}").str.replace("::$", ":00")
    parts = text.str.strip_chars_end(":").str.extract_groups(_PARTS).struct.unnest()
    # Without an integer's ".0", an ordinal's ending, and a month's letters after its third.
    date = parts["date"].str.replace_all(_ENDINGS, "$1$2$3")
    date = date.str.replace_all(r"[-/., 年月日]+", "-").str.strip_chars_end("-")
    for shape, divided in _UNDIVIDED.items():
        date = date.str.replace(shape, divided)
    # A month, as in 3/2024 or 2024-03, stands for its first day.
    date = date.str.replace(r"^([a-z]+|\d\d?)-(\d{4})$", "${2}-${1}")
    date = date.str.replace(r"^(\d{4}-(?:[a-z]+|\d\d?))$", "${1}-1")
    return parts, date, is_gap


def _check_century(column: pl.Series, seconds: Array, is_short: Array) -> None:
    """Two digits stand for 1970 to 2069. That is wrong if it cuts through the run of the dates."""
    ordered = np.sort(seconds[is_short])
    century = 100 * DAYS_A_YEAR * SECONDS_A_DAY
    if len(ordered) > 1 and np.diff(ordered).max() > ordered[0] + century - ordered[-1]:
        row = int(np.where(is_short, seconds, -np.inf).argmax())
        problem = "would be after 2000, far from the other dates; write the years with four digits"
        raise DateError(column, row, problem)


def _midnights(date: pl.Series, formats: dict[str, str]) -> Array:
    """In seconds since 1970. NaN where no format fits."""
    seconds = np.full(len(date), np.nan)
    for shape, format in formats.items():
        fits = date.str.contains(f"^{shape}$").fill_null(False)
        if fits.any():
            days = date.filter(fits).str.to_date(format, strict=False)
            seconds[fits.to_numpy()] = days.dt.epoch("s").cast(pl.Float64).to_numpy()
    return seconds


def _evident_order(column: pl.Series, date: pl.Series, is_open: Array) -> str:
    """The one in which most of the cells are dates."""
    date = date.filter(pl.Series(is_open))
    read = {order: _midnights(date, formats) for order, formats in ORDERS.items()}
    # Nearly every 25/03/23 could start with its year. That is rare, and it would scatter the dates.
    spans = {order: np.fmax.reduce(days) - np.fmin.reduce(days) for order, days in read.items()}
    if spans["ymd"] >= np.fmin(spans["dmy"], spans["mdy"]):
        del read["ymd"]
    faults = {order: int(np.isnan(days).sum()) for order, days in read.items()}
    best, *others = (order for order in read if faults[order] == min(faults.values()))
    if others and not faults[best]:
        # Even if 01/01 reads alike both ways, later rows will not.
        differs = (read[best] != read[others[0]]).argmax()
        problem = f"can be read as {' or as '.join([best, *others])}"
        raise AmbiguousDateError(column, int(np.flatnonzero(is_open)[differs]), problem)
    return best


def cycles_shown(clock: Array) -> tuple[str, ...]:
    """Those along which the dates move. The weekday of a month's first or last day is noise."""
    clock = clock[~np.isnan(clock)]
    days = np.unique(clock // SECONDS_A_DAY).astype(np.int64).astype("M8[D]")

    def varies(values: Array) -> bool:
        return bool((values != values[:1]).any())

    def place(dates: Array, unit: str) -> Array:
        return np.asarray(dates - dates.astype(f"M8[{unit}]"))

    shown = {
        "day": varies(clock % SECONDS_A_DAY),
        "week": varies(days.astype(np.int64) % 7)
        and all(varies(place(days + k, "M")) for k in (0, 1)),
        "year": all(varies(place(days + k, "Y")) for k in (0, 1)),
    }
    return tuple(cycle for cycle, is_shown in shown.items() if is_shown)


def date_features(column: DateColumn, clock: Array) -> Array:
    """A missing date has the usual trend, and no place in any cycle."""
    is_known = ~np.isnan(clock)
    seconds = np.where(is_known, clock, column.fill)
    days = seconds / SECONDS_A_DAY
    features = [(seconds - column.center) * column.factor]
    for cycle in column.cycles:
        if cycle == "week":  # a weekend is a step, and no wave
            waves = [(days // 1 + FIRST_WEEKDAY) % 7 == weekday for weekday in range(7)]
        else:
            angle = 2 * np.pi * ((days if cycle == "day" else days / DAYS_A_YEAR) % 1)
            waves = [np.sin(angle), np.cos(angle)]
        features += [wave * is_known for wave in waves]
    return np.column_stack(features)
