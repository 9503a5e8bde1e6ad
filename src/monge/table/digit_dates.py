"""Dates that are written as whole numbers, such as 20190415, the month 201904 or the time 20190415093000."""

from typing import Literal, get_args

import numpy as np

from monge.arrays import Floats
from monge.table.column import Column

DateDigits = Literal["yyyymmdd", "yyyymm", "yyyymmddhhmm", "yyyymmddhhmmss"]

_SPELLINGS: tuple[DateDigits, ...] = get_args(DateDigits)
_FIRST_YEAR, _LAST_YEAR = 1800, 2200
_OPEN_END = 9999_12_31
_MARKS = 0, 9999_99, 9999_99_99, 9999_12_31_00_00_00, 9999_12_31_23_59_59  # which old systems write for "no date"
_FEWEST_DATES, _FEWEST_MONTHS = 2, 6  # fewer could be amounts that look like dates by chance
_TIME_OF_DAY = 1_00_00_00  # what hhmmss stays below


def find_date_digits(column: Column) -> DateDigits | None:
    """The way in which all of a column's numbers spell dates, if there is one."""
    if column.kind not in ("integer", "float") or column.gaps.all():
        return None
    if not _FIRST_YEAR * 100 < np.nanmax(column.numbers) <= max(_MARKS):
        return None
    values = column.distinct.numbers
    values = values[~np.isin(values, [*_MARKS, _OPEN_END])]
    for digits in _SPELLINGS:
        years = values // 10 ** len(digits.removeprefix("yyyy"))
        are_years = ((years >= _FIRST_YEAR) & (years <= _LAST_YEAR)).all()
        fewest = _FEWEST_MONTHS if digits == "yyyymm" else _FEWEST_DATES
        if len(values) >= fewest and are_years and not np.isnat(_times(values, digits)).any():
            return digits
    return None


def as_dates(column: Column, digits: DateDigits) -> Column:
    """A column of dates, with a gap for each number that is none. A month stands for its first day."""
    times = _times(column.numbers, digits)
    gaps = np.isnat(times)
    return Column(column.name, np.where(gaps, np.datetime64(0, "D"), times), gaps)


def as_digits(dates: Column, digits: DateDigits, like: Column) -> Column:
    """The inverse of `as_dates`, in the type of `like`."""
    days = dates.values.astype("M8[D]")
    months = days.astype("M8[M]")
    years, month = np.divmod(months.view(np.int64), 12)
    day_digits = ((years + 1970) * 100 + month + 1) * 100 + (days - months).view(np.int64) + 1
    seconds = (dates.values - days).astype("m8[s]").view(np.int64)
    clock_digits = (seconds // 3600 * 100 + seconds // 60 % 60) * 100 + seconds % 60
    numbers = (day_digits * _TIME_OF_DAY + clock_digits) // _left_off(digits)
    return like.with_numbers(np.where(dates.gaps, np.nan, numbers))


def _left_off(digits: DateDigits) -> int:
    """The factor that fills a number up to the second."""
    return int(10 ** (len("yyyymmddhhmmss") - len(digits)))


def _times(numbers: Floats, digits: DateDigits) -> np.ndarray:
    """Days, or seconds if the digits hold a clock. NaT where they spell neither."""
    is_whole = (numbers > 0) & (numbers < 10 ** len(digits)) & (numbers == np.rint(numbers))
    filled_up = np.where(is_whole, numbers, 0).astype(np.int64) * _left_off(digits)
    year, month, day, hour, minute, second = np.unravel_index(filled_up, (10_000, 100, 100, 100, 100, 100))
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    times = months.astype("M8[D]") + np.asarray(day - 1 if "dd" in digits else 0, "m8[D]")
    exists = (month >= 1) & (month <= 12) & (times.astype("M8[M]") == months)
    if "hh" in digits:
        exists &= (hour < 24) & (minute < 60) & (second < 60)
        times = times + (3600 * hour + 60 * minute + second).astype("m8[s]")
    return np.where(exists, times, np.datetime64("NaT", "D"))
