"""How text spells its times, numbers and booleans, so that new values can be spelled alike.

Patterns for times are those of `strftime`, such as %d/%m/%Y, and those for numbers are those of a spreadsheet, such
as $#,##0.00;($#,##0.00). Neither holds a value of the column.
"""

import re
from collections import Counter
from decimal import Decimal
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array
from monge.table.column import Column, Kind, spell_offset
from monge.table.numbers import SAMPLE_ROWS
from monge.table.patterns import groups
from monge.table.times import TIME, extended, is_basic, order_of

_CODE = re.compile(r"(%[-^:\d]?[A-Za-z])")
_NUMBER = re.compile(r"(?P<before>[^\d.,]*)(?P<digits>[\d.,].*?)(?P<after>[^\d.,]*)")
_NUMBER_PATTERN = re.compile(r"(?P<before>.*?)#(?P<group>.?)##0(?P<mark>[.,])(?P<decimals>0*)(?P<after>.*)")
_MINUS = re.compile(r"[-−(]")
_CLOCK = re.compile(r"(?P<hour>\d+):\d\d(?P<second>:\d\d)?(?:(?P<mark>[.,])(?P<fraction>\d+))?(?P<half>.*)")
# One cell with the second code shows that the column is written so, though 12 and May look like the first.
_PLAINER = {"%d": "%-d", "%m": "%-m", "%H": "%-H", "%I": "%-I", "%b": "%B"}
_HALVES = str.maketrans({"A": "%p", "P": "%p", "a": "%P", "p": "%P"})  # the codes stand for the letter before the M
_ORDINAL_ENDS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_OLD_FRACTIONS = {"ms": ".%3f", "us": ".%6f", "ns": ".%9f"}


def find_spelling(words: pa.Array, column: Column, *, order: str, mark: str) -> str:
    """The pattern of some words, without nulls, that were read as this column."""
    if not len(words):
        return {"time": "%Y-%m-%d", "duration": "%H:%M:%S", "boolean": "false;true"}.get(column.kind, "###0.")
    if column.kind == "time" and is_basic(words):
        return find_spelling(extended(words), column, order=order, mark=mark).replace("-%", "%").replace(":%", "%")
    longest = np.argmax(pc.binary_length(words))  # so that no fraction of a second is left out
    sample = words.take([*range(0, len(words), len(words) // SAMPLE_ROWS + 1), longest])
    if column.kind == "boolean":
        spelled = {word.lower(): word for word in sample.to_pylist()}
        return f"{spelled.get('false', 'false')};{spelled.get('true', 'true')}"
    if column.kind in ("integer", "float"):
        return _number_pattern(sample.to_pylist(), mark)
    if column.kind == "duration":
        patterns = [_clock_pattern(re.sub(r"^-?\d+(?= day)|^-", "", word)) for word in sample.to_pylist()]
        patterns = [f"%D{pattern}" if "day" in pattern else pattern for pattern in patterns]
    else:
        parts = zip(sample.to_pylist(), *(part.to_pylist() for part in groups(sample, TIME).values()), strict=True)
        patterns = [_time_pattern(word, day, clock, zone, order) for word, day, clock, zone in parts]
    counts = Counter(patterns)
    best = max(counts, key=lambda pattern: (pattern.count("%"), _fraction_digits(pattern), counts[pattern]))
    for padded, plain in _PLAINER.items():
        if any(plain in pattern for pattern in counts):
            best = best.replace(padded, plain)
    return best


def _fraction_digits(pattern: str) -> list[str]:
    return re.findall(r"%(\d)f", pattern)


def _time_pattern(word: str, day: str, clock: str, zone: str, order: str) -> str:
    weekday, _, rest = word.partition(day)
    rest = rest.removesuffix(zone).replace(clock, _clock_pattern(clock))
    fields = re.findall(r"\d+|[A-Za-z]{3,}", day)
    letters = iter(order_of(fields, order))
    day = re.sub(r"\d+(?:st|nd|rd|th)?|[A-Za-z]{3,}", lambda field: _day_code(field[0], next(letters)), day)
    weekday = re.sub(r"[A-Za-z]+", lambda name: "%A" if name[0].lower().endswith("day") else "%a", weekday)
    return weekday + day + rest + re.sub(r"[+-].*", "%:z" if ":" in zone else "%z", zone)


def _day_code(field: str, letter: str) -> str:
    if letter == "y":
        return "%y" if len(field) == 2 else "%Y"
    if field.isalpha():
        name = "b" if len(field) == len("Jan") else "B"
        return f"%^{name}" if field.isupper() else f"%{name}"
    if not field.isdecimal():
        return "%o"  # 1st
    return f"%{letter}" if len(field) == 2 else f"%-{letter}"


def _clock_pattern(word: str) -> str:
    clock = _CLOCK.search(word)
    if clock is None:
        return word
    hour = "I" if clock["half"] else "H"
    pattern = f"%-{hour}:%M" if len(clock["hour"]) == 1 else f"%{hour}:%M"
    if clock["second"]:
        pattern += ":%S"
    if clock["fraction"]:
        pattern += f"{clock['mark']}%{min(len(clock['fraction']), 9)}f"
    half = clock["half"].translate(_HALVES)
    return word[: clock.start()] + pattern + half


def _number_pattern(words: list[str], mark: str) -> str:
    numbers = [number for word in words if (number := _NUMBER.fullmatch(word))]
    group = re.search(rf"\d([^\d{mark}eE])\d{{3}}", "|;".join(number["digits"] for number in numbers))
    fractions = (re.search(rf"[{mark}](\d*)", number["digits"]) for number in numbers)
    decimals = mode([len(fraction[1]) if fraction else 0 for fraction in fractions] or [0])
    digits = f"#{group[1] if group else ''}##0{mark}{'0' * decimals}"
    counts = Counter(number["before"] + digits + number["after"] for number in numbers)
    patterns = [pattern for pattern, _ in counts.most_common()]
    positive = next((pattern for pattern in patterns if not _MINUS.search(pattern)), digits)
    return f"{positive};{next(filter(_MINUS.search, patterns), f'-{positive}')}"


def spelling_of(column: Column) -> str | None:
    """The pattern of a column that was text."""
    separator = column.storage.separator
    if not separator or column.kind not in ("time", "duration"):
        return None if column.kind == "text" else column.storage.spelling
    unit = np.datetime_data(column.values.dtype)[0]
    seconds = "" if unit == "m" else ":%S" + _OLD_FRACTIONS.get(unit, "")
    if column.kind == "duration":
        return ("%H:%M" if separator == "02" else "%-H:%M") + seconds
    return "%Y-%m-%d" if unit == "D" else f"%Y-%m-%d{separator}%H:%M{seconds}"


def example_of(column: Column | Kind | None) -> str:
    """A cell in a column's spelling that shows its order of day and month, or its decimal mark, if it has any."""
    if not isinstance(column, Column) or column.kind in ("duration", "boolean", "text") or not column.storage.spelling:
        return ""
    value = np.array(["2001-12-31"], "M8[D]") if column.kind == "time" else np.array([0.5])
    return str(spell(Column(column.name, value, np.zeros(1, bool), None, column.storage))[0].as_py())


def spell(column: Column) -> pa.Array:
    """The cells as text in the column's spelling, with nulls for gaps."""
    pattern = str(spelling_of(column))
    if column.kind in ("time", "duration"):
        filled = column.take(~column.gaps)
        words = _spell_times(filled, pattern)
        return words.take(pa.array(np.cumsum(~column.gaps) - 1, mask=column.gaps))
    forms = pattern.split(";")
    values = column.distinct.values.tolist()
    words = [forms[value] if column.kind == "boolean" else _spell_number(value, forms) for value in values]
    return pa.array(words, pa.string()).take(pa.array(column.codes, mask=column.gaps))


def _spell_number(value: float, forms: list[str]) -> str:
    """With more decimals than the pattern has, if the value needs them."""
    form = _NUMBER_PATTERN.fullmatch(forms[-1] if value < 0 else forms[0])
    if form is None or not np.isfinite(value):
        return str(value)
    amount = Decimal(str(abs(value))).scaleb(2 if "%" in form["after"] else 0).normalize()
    whole, _, fraction = f"{amount:,f}".partition(".")
    fraction = fraction.ljust(len(form["decimals"]), "0")
    digits = whole.replace(",", form["group"]) + (form["mark"] + fraction if fraction else "")
    return form["before"] + digits + form["after"]


def _spell_times(column: Column, pattern: str) -> pa.Array:
    offsets = column.utc_offsets if "z" in pattern else np.zeros(len(column), np.int32)
    since_midnight = column.values + offsets.astype("m8[s]")
    days = since_midnight.astype(f"{column.values.dtype.kind}8[D]")
    signs = ""
    if column.kind == "time" or "%D" in pattern:
        since_midnight = since_midnight - days
    else:
        signs = pc.if_else(since_midnight.view(np.int64) < 0, "-", "")
    nanoseconds = np.abs(since_midnight).astype("m8[ns]").view(np.int64)
    pieces = _CODE.split(pattern)
    pieces[1::2] = [_field(code, days, nanoseconds, offsets) for code in pieces[1::2]]
    return pc.binary_join_element_wise(signs, *pieces, "")


def _field(code: str, days: Array, nanoseconds: Array, offsets: Array) -> pa.Array:
    """What one code of a pattern stands for, in each cell."""
    letter = code[-1]
    seconds, fractions = np.divmod(nanoseconds, 10**9)
    if letter == "f":
        return _padded(fractions // 10 ** (9 - int(code[1])), int(code[1]))
    if letter == "z":
        distinct, places = np.unique(offsets, return_inverse=True)
        zones = [spell_offset(offset).replace(":", code[1:-1]) for offset in distinct.tolist()]
        return pa.array(zones, pa.string()).take(places)
    if letter in "pP":
        return pa.array(["A", "P"] if letter == "p" else ["a", "p"]).take(seconds // (12 * 3600) % 2)
    if letter in "aAbB":
        distinct, places = np.unique(days, return_inverse=True)
        names = pc.strftime(distinct.astype("M8[s]"), f"%{letter}").take(places)  # in English, whatever the locale
        return pc.ascii_upper(names) if "^" in code else names
    if letter == "o":
        ordinals = [f"{day}{_ORDINAL_ENDS.get(day, 'th')}" for day in range(32)]
        return pa.array(ordinals).take(pc.day(days))
    if letter in "Yymd":
        numbers = np.asarray({"m": pc.month, "d": pc.day}.get(letter, pc.year)(days))
        numbers = numbers % 100 if letter == "y" else numbers
    elif letter in "HI":
        hours = seconds // 3600
        numbers = hours if letter == "H" else (hours - 1) % 12 + 1
    else:
        numbers = days.view(np.int64) if letter == "D" else (seconds // 60 if letter == "M" else seconds) % 60
    return _padded(numbers, 1 if "-" in code else {"Y": 4, "D": 1}.get(letter, 2))


def _padded(numbers: Array | pa.Array, width: int) -> pa.Array:
    return pc.ascii_lpad(pc.cast(numbers, pa.string()), width, "0")
