"""Values such as -999 and 9999-12-31, which stand for "unknown" or "never" and are no amounts."""

import numpy as np

from monge.arrays import Floats
from monge.table.column import Column

_NINES = [*(10.0**digits - 1 for digits in range(2, 11)), 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]
_TYPE_LIMITS = [32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1]
_NUMBERS = np.array([*_NINES, *np.negative(_NINES), *_TYPE_LIMITS, -9])
# Where databases, spreadsheets and pandas begin or end their calendars, and where people put "never".
_DAYS = np.array(
    ["1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31", "2262-04-11"],
    "M8[D]",
)
_FIRST_REAL_DAY, _LAST_REAL_DAY = np.datetime64("0002-01-01"), np.datetime64("2998-12-31")
_FEWEST_OTHERS = 3  # distinct values, to show the column's own range
_MOST_AT_EACH_END = 2


def find_sentinels(column: Column) -> Floats:
    """The usual marks at the ends of a column that lie well apart from its other values, as `Column.numbers`."""
    if column.kind not in ("integer", "float", "time") or column.gaps.all():
        return np.zeros(0)
    ends = np.array([np.nanmin(column.numbers), np.nanmax(column.numbers)])
    if not _is_usual_mark(ends, column).any():  # spares most columns the search for their distinct values
        return np.zeros(0)
    values = column.distinct.numbers
    values = values[np.isfinite(values)]
    places = np.arange(len(values))
    is_suspect = _is_usual_mark(values, column) & (np.minimum(places, places[::-1]) < _MOST_AT_EACH_END)
    suspects, others = values[is_suspect], values[~is_suspect]
    is_sentinel = _is_no_real_day(suspects) if column.kind == "time" else np.zeros(len(suspects), bool)
    if len(others) >= _FEWEST_OTHERS:
        distances = np.maximum(others[0] - suspects, suspects - others[-1])
        is_sentinel |= distances > others[-1] - others[0]
        is_sentinel |= (column.kind != "time") & (suspects < 0) & (others[0] >= 0)  # no other amount is negative
    return np.asarray(suspects[is_sentinel])


def _is_usual_mark(values: Floats, column: Column) -> np.ndarray:
    if column.kind == "time":
        return np.asarray(np.isin(_days(values), _DAYS) | _is_no_real_day(values))
    return np.isin(values.clip(-1e12, 1e12).round(3), _NUMBERS)  # as float32 holds 999.9


def _is_no_real_day(seconds: Floats) -> np.ndarray:
    return np.asarray((_days(seconds) < _FIRST_REAL_DAY) | (_days(seconds) > _LAST_REAL_DAY))


def _days(seconds: Floats) -> np.ndarray:
    return seconds.astype(np.int64).astype("M8[s]").astype("M8[D]")
