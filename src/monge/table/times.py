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

_ORDERS = "dmy", "mdy", "ymd"
_FIRST_SHORT_YEAR = 1950
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ORDINAL, _YEAR, _APART = r"\d\d?(?:st|nd|rd|th|\.)?", r"\d\d(?:\d\d)?", r"[-/,\pZ]*"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?/\d\d?/{_YEAR}|\d\d?-\d\d?-{_YEAR}",
    r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",  # 1.2.10 is a version
    rf"{_ORDINAL}{_APART}{_MONTH}{_APART}{_YEAR}",
    rf"{_MONTH}{_APART}{_ORDINAL}[-/,\pZ]+{_YEAR}",
    rf"\d{{4}}{_APART}{_MONTH}{_APART}\d\d?",
]
_TIME = (
    rf"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>{'|'.join(_DAYS)})"
    r"(?:(?:T|,?\pZ+|,? at )(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\pZ?[ap]\.?m\.?)?)"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?)?"
)
_DURATION = (
    r"(?i)(?:(?P<days>-?\d{1,5}) days?,? \+?)?(?P<sign>-?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?(?:\pZ?(?P<half>[ap])\.?m\.?)?"
)


def matches(words: pa.Array, pattern: str) -> Bools:
    """Which words are this RE2 pattern, from start to end. A null is not."""
    found: Bools = pc.match_substring_regex(words, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)
    return found


def _parts(words: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The pattern's groups, which are empty where a word lacks them or does not match."""
    groups = pc.extract_regex(words, f"^(?:{pattern})$")
    return {field.name: part.fill_null("") for field, part in zip(groups.type, groups.flatten(), strict=True)}


def _distinct(words: pa.Array) -> tuple[pa.Array, Indices]:
    hashed = words.dictionary_encode()
    return hashed.dictionary, hashed.indices.to_numpy()


def _integers(digits: pa.Array) -> Array:
    return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))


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
        fits = matches(self._words, _DURATION)
        return fits & ~matches(self._words, r"(?i)(1[3-9]|[2-9]\d|\d{3,}):.*m\.?") if fits.any() else fits

    def read(self) -> Array:
        parts = _parts(self._words, _DURATION)
        days, hours, minutes, seconds = (_integers(parts[name]) for name in ("days", "hours", "minutes", "seconds"))
        hours = np.where(matches(parts["half"], ".+"), hours % 12 + 12 * matches(parts["half"], "[pP]"), hours)
        nanoseconds = _integers(pc.utf8_slice_codeunits(pc.ascii_rpad(parts["fraction"], 9, "0"), 0, 9))
        clock = (3600 * hours + 60 * minutes + seconds) * 10**9 + nanoseconds
        return _coarsest((np.where(matches(parts["sign"], "-"), -clock, clock) + 86400 * 10**9 * days).view("m8[ns]"))


class Times:
    """Dates with or without a clock. An order, such as dmy, says how to read those that start with a small number."""

    def __init__(self, words: pa.Array) -> None:
        self._words, self._iso = words, None
        self._filled = np.asarray(words.is_valid())
        if (matches(words, _ISO) == self._filled).all():
            self.zoned = matches(words, r".*:.*[Z+-].*")
            with suppress(pa.ArrowInvalid):  # a day that does not exist, or zones on some cells only
                times = words.cast(pa.timestamp("us", "UTC" if self.zoned.any() else None))
                self._iso = np.asarray(times.cast(pa.int64()).fill_null(0)).view("M8[us]")
        if self._iso is None:
            parts = _parts(words, _TIME)
            self._days, self._clocks, self._zones = (_distinct(parts[name]) for name in ("day", "clock", "zone"))
            self.zoned = matches(self._zones[0], ".+")[self._zones[1]]

    @cached_property
    def _readings(self) -> dict[str, Array]:
        """The distinct days in each order, with NaT where there is no such day."""
        days = [re.findall(r"\d+|[a-z]{3,}", day.lower()) for day in self._days[0].to_pylist()]
        return {order: np.array([_day(fields, order) for fields in days], "M8[D]") for order in _ORDERS}

    @cached_property
    def orders(self) -> list[str]:
        """The orders in which most cells are dates."""
        if self._iso is not None or not matches(self._days[0], ".+").any():
            return list(_ORDERS)
        counts = {order: (~np.isnat(days)).sum() for order, days in self._readings.items()}
        best = [order for order in _ORDERS if counts[order] == max(counts.values())]
        if self.open_cell(best) is not None:
            # 24/01/31 is rare, so it is a rival only if its years would lie closer together.
            spans = {order: len(np.unique(self._readings[order].astype("M8[Y]"))) for order in best}
            best = [order for order in best if order != "ymd" or spans[order] < spans[best[0]]]
        return best

    def open_cell(self, orders: list[str]) -> int | None:
        """The first word that these orders read differently."""
        if self._iso is not None:
            return None
        days = np.array([self._readings[order].view(np.int64) for order in orders])
        differs = (days != days[0]).any(axis=0)[self._days[1]]
        return int(differs.argmax()) if differs.any() else None

    @property
    def fits(self) -> Bools:
        return self.fits_in(self.orders[0])

    def fits_in(self, order: str) -> Bools:
        if self._iso is not None:
            return self._filled
        clocks, at = self._clocks
        on_the_clock = Durations(clocks).fits & matches(clocks, r"([01]?\d|2[0-3]):.*|24:00(:00)?")
        fits: Bools = ~np.isnat(self._readings[order])[self._days[1]] & (on_the_clock | matches(clocks, ""))[at]
        return fits

    @cached_property
    def offsets(self) -> Array:
        """The seconds by which each word's clocks are ahead of UTC."""
        if self._iso is None:
            zones, places = self._zones
        else:
            zones, places = _distinct(_parts(self._words, r".*:.*(?P<zone>[+-].*)")["zone"])
        return 60 * np.array(list(map(_minutes_ahead, zones.to_pylist())), np.int32)[places]

    def read(self, order: str) -> Array:
        """Days if no cell has a clock. Times with a zone are in UTC."""
        times = self._iso
        if times is None:
            days = np.where(self._filled, self._readings[order][self._days[1]], np.datetime64(0, "D"))
            clocks = Durations(self._clocks[0]).read()
            if clocks.dtype == "m8[ns]" and np.abs(days.view(np.int64)).max() > 100_000:  # out of range of that unit
                clocks = clocks.astype("m8[us]")
            times = days + clocks[self._clocks[1]] - self.offsets.astype("m8[s]")
        return _coarsest(times) if pc.any(pc.match_substring(self._words, ":")).as_py() else times.astype("M8[D]")


def _minutes_ahead(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if "-" in zone else 1)


def _day(fields: list[str], order: str) -> date | None:
    if len(fields) != 3:
        return None
    if fields[0].isalpha():
        order = "mdy"
    elif len(fields[0]) == 4:
        order = "ymd"
    elif fields[1].isalpha():
        order = "dmy"
    return _date(*(fields[order.index(letter)] for letter in "ymd"))


@lru_cache(1 << 12)
def _date(year: str, month: str, day: str) -> date | None:
    if len(year) == 2:
        year = str(_FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100)
    month = "sep" if month == "sept" else month
    code = "%m" if month.isdecimal() else "%b" if len(month) == 3 else "%B"
    with suppress(ValueError):
        return datetime.strptime(f"{year} {month} {day}", f"%Y {code} %d").date()
    return None
