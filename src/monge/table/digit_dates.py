"""Dates that are written as whole numbers, such as 20190415 or the month 201904."""

from typing import Literal

import numpy as np

from monge.arrays import Floats
from monge.table.column import Column

DateDigits = Literal["yyyymmdd", "yyyymm"]

_FIRST_YEAR, _LAST_YEAR = 1800, 2200
_OPEN_END = 9999_12_31
_MARKS = 0, 9999_99, 9999_99_99  # which old systems write for "no date"
_FEWEST_DATES = {"yyyymmdd": 2, "yyyymm": 6}  # fewer could be amounts that look like dates by chance


def find_date_digits(column: Column) -> DateDigits | None:
    """The way in which all of a column's numbers spell dates, if there is one."""
    if column.kind not in ("integer", "float") or column.gaps.all():
        return None
    if not _FIRST_YEAR * 100 < np.nanmax(column.numbers) <= max(_MARKS):
        return None
    values = column.distinct.numbers
    values = values[~np.isin(values, [*_MARKS, _OPEN_END])]
    for digits in ("yyyymmdd", "yyyymm"):
        years = values // (10_000 if digits == "yyyymmdd" else 100)
        are_years = ((years >= _FIRST_YEAR) & (years <= _LAST_YEAR)).all()
        if len(values) >= _FEWEST_DATES[digits] and are_years and not np.isnat(_days(values, digits)).any():
            return digits
    return None


def as_dates(column: Column, digits: DateDigits) -> Column:
    """A column of dates, with a gap for each number that is none. A month stands for its first day."""
    days = _days(column.numbers, digits)
    gaps = np.isnat(days)
    return Column(column.name, np.where(gaps, np.datetime64(0, "D"), days), gaps)


def as_digits(dates: Column, digits: DateDigits, like: Column) -> Column:
    """The inverse of `as_dates`, in the type of `like`."""
    days = dates.values.astype("M8[D]")
    months = days.astype("M8[M]")
    years, month = np.divmod(months.view(np.int64), 12)
    numbers = (years + 1970) * 100 + month + 1
    if digits == "yyyymmdd":
        numbers = numbers * 100 + (days - months).view(np.int64) + 1
    return like.with_numbers(np.where(dates.gaps, np.nan, numbers))


def _days(numbers: Floats, digits: DateDigits) -> np.ndarray:
    numbers = numbers if digits == "yyyymmdd" else numbers * 100 + 1
    is_whole = (numbers > 0) & (numbers <= _OPEN_END) & (numbers == np.rint(numbers))
    year, rest = np.divmod(np.where(is_whole, numbers, 0).astype(np.int64), 10_000)
    month, day = np.divmod(rest, 100)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    exists = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(exists, days, np.datetime64("NaT", "D"))
