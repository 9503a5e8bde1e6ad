"""Dates, times and durations as people and spreadsheets spell them.

Arrow reads ISO 8601 in bulk. Other spellings are cut into a day, a clock and a zone, of which a long column has few
distinct ones, and `strptime` reads each day once.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array, Bools, Indices
from monge.table.patterns import SPACES, as_mask, groups, matches

ORDERS = "dmy", "mdy", "ymd"
_USUAL_FIRST_YEAR = 1950  # of the hundred that two digits stand for
_NEAR_FUTURE = 10  # years
_DAYS_OF_NANOSECONDS = 100_000  # either side of 1970, that the unit has room for
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:?\d\d)?)?"
BASIC = r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_WORDS_TRIED = 100
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"\d\d(?:\d\d)?"
_APART = f"[-/,{SPACES}]*"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?/\d\d?/{_YEAR}|\d\d?-\d\d?-{_YEAR}",
    r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",  # 1.2.10 is a version
    rf"{_ORDINAL}{_APART}{_MONTH}{_APART}{_YEAR}",
    rf"{_MONTH}{_APART}{_ORDINAL}[-/,{SPACES}]+{_YEAR}",
    rf"\d{{4}}{_APART}{_MONTH}{_APART}\d\d?",
]
TIME = (
    rf"(?i:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>{'|'.join(_DAYS)})"
    rf"(?:(?:T|,?[{SPACES}]+|,? at )(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[{SPACES}]?[ap]\.?m\.?)?)"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-][01]\d(?::?[0-5]\d)?)?)?)"
)
DURATION = (
    r"(?i:(?:(?P<days>-?\d{1,5}) days?,? \+?)?(?P<sign>-?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    rf"(?::(?P<seconds>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?(?:[{SPACES}]?(?P<half>[ap])\.?m\.?)?)"
)


def _distinct(words: pa.Array) -> tuple[pa.Array, Indices]:
    hashed = words.dictionary_encode()
    return hashed.dictionary, hashed.indices.to_numpy()


def _integers(digits: pa.Array) -> Array:
    return np.array(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))


def _coarsest(values: Array) -> Array:
    """The times or durations in whole seconds, or else the coarsest fraction of one that loses nothing."""
    coarse = (values.astype(f"{values.dtype.kind}8[{unit}]") for unit in ("s", "ms", "us"))
    return next((own for own in coarse if (own == values).all()), values)


class Durations:
    """Clock times, as the time since midnight, and spans such as 26:30 or 1 day, 2:30:00."""

    def __init__(self, words: pa.Array) -> None:
        self._words = words

    @cached_property
    def fits(self) -> Bools:
        fits = matches(self._words, DURATION)
        return fits & ~matches(self._words, r"(?i)(1[3-9]|[2-9]\d|\d{3,}):.*m\.?") if fits.any() else fits

    def read(self) -> Array:
        parts = groups(self._words, DURATION)
        days, hours, minutes, seconds = (_integers(parts[name]) for name in ("days", "hours", "minutes", "seconds"))
        hours[matches(parts["half"], ".+")] %= 12
        hours[matches(parts["half"], "[pP]")] += 12
        nanoseconds = _integers(pc.utf8_slice_codeunits(pc.ascii_rpad(parts["fraction"], 9, "0"), 0, 9))
        clock = (3600 * hours + 60 * minutes + seconds) * 10**9 + nanoseconds
        clock[matches(parts["sign"], "-")] *= -1
        return _coarsest(days.astype("m8[D]") + clock.view("m8[ns]"))


def is_basic(words: pa.Array) -> bool:
    """Whether times are in the basic format of ISO 8601, as 20150301T100000Z is."""
    return bool(matches(words[:_WORDS_TRIED], f"{BASIC}.*").any())


def extended(words: pa.Array) -> pa.Array:
    """With the dashes and colons that the basic format leaves out."""
    return pc.replace_substring_regex(words, f"^{BASIC}", r"\1-\2-\3T\4:\5:\6") if is_basic(words) else words


def _read_iso(words: pa.Array) -> pa.Array | None:
    """The words as timestamps, if all are in ISO 8601."""
    if matches(words, ISO).sum() + words.null_count == len(words):
        is_zoned = matches(words.drop_null()[:1], r".*:.*[Z+-].*").any()
        with suppress(pa.ArrowInvalid):  # a day that does not exist, or zones on some cells only
            return words.cast(pa.timestamp("us", "UTC" if is_zoned else None))
    return None


class Times:
    """Dates with or without a clock. An order, such as dmy, says how to read those that start with a small number."""

    def __init__(self, words: pa.Array) -> None:
        self._words = words = extended(words)
        self._iso = _read_iso(words)
        parts = groups(words if self._iso is None else words[:0], TIME)
        self._days, self._clocks, self._zones = (_distinct(parts[name]) for name in ("day", "clock", "zone"))
        self._fields = [re.findall(r"\d+|[a-z]{3,}", day.lower()) for day in self._days[0].to_pylist()]

    @cached_property
    def zoned(self) -> Bools:
        if self._iso is not None:
            return as_mask(self._iso.is_valid()) if self._iso.type.tz else np.zeros(len(self._iso), bool)
        return matches(self._zones[0], ".+")[self._zones[1]]

    def _distinct_days(self, order: str, first_year: int = _USUAL_FIRST_YEAR) -> Array:
        """With NaT where there is no such day."""
        return np.array([_date(*_year_month_day(fields, order), first_year) for fields in self._fields], "M8[D]")

    @cached_property
    def _readings(self) -> dict[str, Array]:
        return {order: self._distinct_days(order) for order in ORDERS}

    def short_years(self, order: str) -> set[int]:
        """The years that are written with two digits."""
        years = [_year_month_day(fields, order)[0] for fields in self._fields]
        return {int(year) for year in years if len(year) == 2}

    @cached_property
    def orders(self) -> list[str]:
        """The orders in which most cells are dates."""
        counts = {order: (~np.isnat(days)).sum() for order, days in self._readings.items()}
        best = [order for order in ORDERS if counts[order] == max(counts.values())]
        if self.open_cell(best) is not None:
            # 24/01/31 is rare, so it is a rival only if its years would lie closer together.
            spans = {order: len(np.unique(self._readings[order].astype("M8[Y]"))) for order in best}
            best = [order for order in best if order != "ymd" or spans[order] < spans[best[0]]]
        return best

    def open_cell(self, orders: list[str]) -> int | None:
        """The first word that these orders read differently."""
        days = np.array([self._readings[order].view(np.int64) for order in orders])
        differs = (days != days[0]).any(axis=0)[self._days[1]]
        return int(differs.argmax()) if differs.any() else None

    def fits_in(self, order: str) -> Bools:
        if self._iso is not None:
            return as_mask(self._iso.is_valid())
        clocks, at = self._clocks
        on_the_clock = Durations(clocks).fits & matches(clocks, r"([01]?\d|2[0-3]):.*|24:00(:00)?")
        fits: Bools = ~np.isnat(self._readings[order])[self._days[1]] & (on_the_clock | matches(clocks, ""))[at]
        return fits

    @cached_property
    def offsets(self) -> Array:
        """The seconds by which each word's clocks are ahead of UTC."""
        zones, places = self._zones
        if self._iso is not None:
            ends = pc.utf8_slice_codeunits(self._words.fill_null("Z"), -len("+01:00"))
            zones, places = _distinct(pc.if_else(pc.ends_with(ends, "Z"), "", ends))
        return 60 * np.array(list(map(_minutes_ahead, zones.to_pylist())), np.int32)[places]

    def read(self, order: str, first_year: int | None = None) -> Array:
        """Days if no cell has a clock. Times with a zone are in UTC. A word that does not fit gives any time."""
        if self._iso is not None:
            times = np.asarray(self._iso.cast(pa.int64()).fill_null(0)).view("M8[us]")
        else:
            days = self._distinct_days(order, first_year) if first_year else self._readings[order]
            days = np.where(np.isnat(days), np.datetime64(0, "D"), days)[self._days[1]]
            clocks = Durations(self._clocks[0]).read()
            if clocks.dtype == "m8[ns]" and np.abs(days.view(np.int64)).max() > _DAYS_OF_NANOSECONDS:
                clocks = clocks.astype("m8[us]")
            times = days + clocks[self._clocks[1]] - self.offsets.astype("m8[s]")
        return _coarsest(times) if pc.any(pc.match_substring(self._words, ":")).as_py() else times.astype("M8[D]")


def likely_first_year(short_years: set[int]) -> int | None:
    """The first of the hundred years in which these two-digit years lie, or None if two centuries would do."""
    years = np.array(sorted(short_years))
    usual = _USUAL_FIRST_YEAR + (years - _USUAL_FIRST_YEAR) % 100
    this_year = date.today().year
    if usual.min() >= 2000:  # 38 to 45 could be births or maturities
        return _USUAL_FIRST_YEAR if usual.max() <= this_year + _NEAR_FUTURE else None
    if usual.max() <= this_year:
        return _USUAL_FIRST_YEAR
    # Years such as 45 and 62 belong together, so the century turns in the longest stretch without any.
    stretches = np.diff(years, prepend=years[-1] - 100)
    longest = stretches.argmax()
    first = int(1900 + years[longest] - (stretches[longest] - 1) // 2)
    last = (first + (years - first) % 100).max()
    return first if last < _USUAL_FIRST_YEAR + 100 else None  # 62 is not 2062 on a guess


def _minutes_ahead(zone: str) -> int:
    digits = re.sub(r".*[+-]|\D", "", zone).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if "-" in zone else 1)


def _year_month_day(fields: list[str], order: str) -> list[str]:
    if len(fields) != 3:
        return ["", "", ""]
    return [fields[order_of(fields, order).index(letter)] for letter in "ymd"]


def order_of(fields: list[str], order: str) -> str:
    """The order of a date's three fields: the column's, unless a month's name or a whole year shows another."""
    if fields[0].isalpha():
        return "mdy"
    if len(fields[0]) == len("2024"):
        return "ymd"
    return "dmy" if fields[1].isalpha() else order


@lru_cache(1 << 12)
def _date(year: str, month: str, day: str, first_year: int) -> date | None:
    if len(year) == 2:
        year = str(first_year + (int(year) - first_year) % 100)
    if month == "sept":
        month = "sep"
    name_code = "%b" if len(month) == len("jan") else "%B"
    code = "%m" if month.isdecimal() else name_code
    with suppress(ValueError):
        return datetime.strptime(f"{year} {month} {day}", f"%Y {code} %d").date()
    return None
