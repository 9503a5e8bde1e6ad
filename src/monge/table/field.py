"""What one column shows by itself: its sentinels, and whether it holds amounts or names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from monge.arrays import Bools, Floats
from monge.table import headings
from monge.table.column import Column
from monge.table.digit_dates import DateDigits, as_dates, find_date_digits
from monge.table.looks import UNSPACED
from monge.table.sentinels import find_sentinels

Role = Literal["measure", "category", "key", "personal", "free text"]

_ENOUGH_TO_TELL = 20  # cells
_FEWEST_FOR_A_KEY = 13  # a `customer` with fewer values is a kind of customer
_NEARLY_ALL = 0.9
_MOST_ROWS_OF_A_KEY = 20  # for each value. With more, a column such as store_id holds categories.
_LEAST_EXPECTED_REPEATS = 40  # that amounts would have, if they lay as close together as these
_LEAST_PERSONAL_NUMBER = 1e6  # so that a `phone` of 0 and 1, or a count of `email`, stays an amount
_TEXTS_JUDGED, _WORDS_OF_A_PHRASE = 1000, 3
_FEWEST_IN_A_SERIES, _WIDEST_STEP_OF_A_SERIES = 10, 59  # a step of 60 is a minute
_LEAST_SERIAL = 100_000
LAST_OF_AN_AXIS = 1000  # numbers that count on from below this may be hertz or metres
_YEARS = 1500, 2100


@dataclass(frozen=True, eq=False)
class Field:
    """One column of a Schema. Each finding is worked out when it is first asked for."""

    column: Column
    asked: Role | None = None  # by the user, in place of the guess

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def date_digits(self) -> DateDigits | None:
        """How the column's numbers spell dates, if they do."""
        is_key = headings.hints(self.name, headings.KEY) and not headings.hints(self.name, headings.TIME)
        return None if self.asked or is_key or self.column.is_category else find_date_digits(self.column)

    @cached_property
    def sentinels(self) -> Floats:
        """The values that mark "unknown" or "never", as `Column.numbers` of the column as it is stored."""
        if not self.date_digits:
            return find_sentinels(self.column) if self.is_measure and not self.asked else np.zeros(0)
        values = self.column.distinct
        dates = as_dates(values, self.date_digits)
        return values.numbers[dates.gaps | np.isin(dates.numbers, find_sentinels(dates))]

    def is_sentinel(self, column: Column) -> Bools:
        """For this column, or the same one of another table, the cells that hold a sentinel."""
        return np.isin(column.numbers, self.sentinels)

    def amounts(self, column: Column) -> Column:
        """Likewise, the cells as what they measure: digits as dates, and sentinels as gaps."""
        if len(self.sentinels):
            column = replace(column, gaps=column.gaps | self.is_sentinel(column))
        is_digits = self.date_digits and column.kind in ("integer", "float")
        return as_dates(column, self.date_digits) if self.date_digits and is_digits else column

    @cached_property
    def is_measure(self) -> bool:
        """Whether the values are amounts or times, which can be near one another, and not names of anything."""
        if self.asked:
            return self.asked == "measure"
        if self.column.is_category:
            return False
        if self.column.kind in ("time", "duration") or self.date_digits or not self.is_whole or self._holds_years:
            return True
        return not (self.is_headed_as_key or self.is_personal_number or self.is_serial)

    @cached_property
    def names_rows(self) -> bool:
        """Whether the values are names of which each has one row or a few. Two samples would share few of them."""
        if self.is_measure or self.asked == "category" or self.column.kind == "boolean":
            return False
        if self.asked or self.is_serial:
            return True
        cells = int(np.count_nonzero(~self.column.gaps))
        values = len(self.column.distinct)
        if self.is_headed_as_key:
            most_categories = max(cells / _MOST_ROWS_OF_A_KEY, min(cells / 2, _ENOUGH_TO_TELL), 2)
            return values > most_categories
        return cells >= _ENOUGH_TO_TELL and values > _NEARLY_ALL * cells

    @cached_property
    def is_phrases(self) -> bool:
        """Whether the column holds text of several words, which has a meaning to embed."""
        if self.column.kind != "text" or self.column.gaps.all():
            return False
        texts = self.column.distinct.take(slice(_TEXTS_JUDGED)).cells()
        words = [max(len(text.split()), sum(map(len, UNSPACED.findall(text))) / 2) for text in texts]
        return bool(np.mean(words) >= _WORDS_OF_A_PHRASE)

    @property
    def is_codes(self) -> bool:
        """Whether the values are capitals and digits, as N14228 is, and so no names."""
        texts = map(str, self.column.distinct.take(slice(_TEXTS_JUDGED)).cells())
        return all(text.isupper() and not text.isalpha() and text.isalnum() for text in texts)

    @cached_property
    def is_whole(self) -> bool:
        if self.column.kind != "float":
            return self.column.kind == "integer"
        numbers = self.column.values[~self.column.gaps]
        return bool(len(numbers) and (numbers == np.rint(numbers)).all() and np.isfinite(numbers).all())

    @cached_property
    def is_headed_as_key(self) -> bool:
        names_subjects = headings.hints(self.name, headings.SUBJECT) and len(self.column.distinct) >= _FEWEST_FOR_A_KEY
        return names_subjects or headings.hints(self.name, headings.KEY, headings.PERSON_KEY)

    @cached_property
    def is_personal_number(self) -> bool:
        is_headed_so = self.is_whole and headings.hints(self.name, headings.PERSONAL_NUMBER)
        return bool(is_headed_so and np.median(self.column.distinct.numbers) >= _LEAST_PERSONAL_NUMBER)

    @cached_property
    def is_serial(self) -> bool:
        """Whether whole numbers never repeat, though they run on or lie so close together that amounts would."""
        cells = int(np.count_nonzero(~self.column.gaps))
        if not self.is_whole or cells < _FEWEST_IN_A_SERIES or len(self.column.distinct) < cells:
            return False
        numbers = self.column.distinct.numbers
        steps = np.diff(numbers).clip(min=1)
        is_even = (steps == steps[0]).all() and steps[0] <= _WIDEST_STEP_OF_A_SERIES
        if is_even and numbers[0] >= (LAST_OF_AN_AXIS if steps[0] == 1 else _LEAST_SERIAL):
            return not headings.hints(self.name, headings.TIME)
        return cells >= _ENOUGH_TO_TELL and bool((steps == 1).all() or (1 / steps).sum() > _LEAST_EXPECTED_REPEATS)

    @property
    def _holds_years(self) -> bool:
        numbers = self.column.distinct.numbers
        if headings.hints(self.name, headings.TIME):
            return bool(len(numbers) and numbers[0] >= 0 and numbers[-1] <= _YEARS[1])
        return bool(len(numbers) and numbers[0] >= _YEARS[0] and numbers[-1] <= _YEARS[1] and not self.is_headed_as_key)
