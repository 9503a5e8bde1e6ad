"""Which columns name a row or a person, and which cells merely repeat what is known of one person."""

import re
from dataclasses import replace

import numpy as np

from monge.arrays import Bools, Indices
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.precision import decimals_of
from monge.table.roles import FEWEST_SUBJECTS

_FEW_ROWS = 20  # a name that more rows share is more likely a kind of thing than a person
_PROSE = 8  # words

# These are looked for in a column's name, spelled as lower-case words.
_PERSON = "patient|customer|client|employee|user|member|student|person|subject|owner|contact|driver|passenger|guest"
_CONTACT = "ssn|iban|e ?mail|(tele|cell)?phone|mobile|tel|fax|passport"
_NUMBERED = "( ?(no|num|number))?$"
_KEY = re.compile(rf"\b(id|key|uuid|guid|account|ssn|iban|e ?mail|phone|passport){_NUMBERED}|^id\b")
_PERSONAL_KEY = re.compile(rf"\b({_PERSON}) ?(id|no|num|number)$")
_PERSONAL_TEXT = re.compile(rf"\b({_PERSON}|{_CONTACT}|address|login)$")
_PERSONAL_NUMBER = re.compile(rf"\b({_CONTACT}){_NUMBERED}|\b(account|card|social security) (no|num|number)$")
_PERSONAL_NAME = re.compile(rf"\b({_PERSON}|first|last|full|given|family|middle|maiden|sur|fore|nick) ?name$")
_THING = re.compile(
    r"\b(product|item|sku|brand|model|plan|category|type|species|store|shop|station|site|team|company|department"
    r"|city|town|county|state|region|zone|country)( ?(name|code|id))?$"
)
_TIME = re.compile(r"year|\byr\b|time|date|epoch|\b(t|ts|day|seconds?|ms)\b")

_ADDRESS = re.compile(r"[\w.+-]@[\w-]+\.[^\W\d]")
_SHAPE = re.compile(
    r"\+\d[\d ().-]{7,18}\d|(\d[ .-])?\(?\d{2,5}\)?[ .-]\d{3,4}[ .-]\d{3,4}"  # telephones
    r"|\d{3}-\d\d-\d{4}|(\d{4}[ -]){3}\d{4}|[A-Z]{2}\d\d( ?[A-Z\d]){11,30}"  # social security, cards, IBANs
    r"|(?i:[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8,})"  # UUIDs and hashes
    r"|\d{2,3}(\.[12]?\d?\d){3}|(?i:([\da-f]{0,4}:){4,7}[\da-f]{1,4})"  # IP and hardware addresses
)


def counts_of(column: Column) -> Indices:
    """How many rows hold each of `column.distinct`."""
    return np.bincount(column.codes + 1, minlength=1)[1:]


def rare_share(column: Column) -> float:
    counts = counts_of(column)
    return float(counts[counts < FEWEST_SUBJECTS].sum() / max(counts.sum(), 1))


def _named(column: Column, *patterns: re.Pattern[str]) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[A-Z])(?=ID$)|[\W_]+", " ", column.name).strip().lower()
    return any(pattern.search(words) for pattern in patterns)


def named_as_identifier(column: Column) -> bool:
    return _named(column, _KEY, _PERSONAL_KEY) and not (_named(column, _TIME) and _holds_years(column))


def _is_whole(column: Column) -> bool:
    return column.kind in ("integer", "float") and decimals_of(column.distinct.numbers) == 0


def _holds_years(column: Column) -> bool:
    numbers = column.distinct.numbers
    return _is_whole(column) and bool(((numbers >= (0 if _named(column, _TIME) else 1500)) & (numbers <= 2100)).all())


def _has_many_values(column: Column) -> bool:
    rows = int((~column.gaps).sum())
    return len(column.distinct) >= max(min(20, rows), rows / 50, 1)


def _has_few_rows_each(column: Column) -> bool:
    counts = counts_of(column)
    return len(counts) >= 10 and counts.mean() <= _FEW_ROWS and not _named(column, _THING)


def _is_personal(column: Column) -> bool:
    """Whether the values belong to people, however many rows each has. A `phone` of yes and no does not."""
    if column.gaps.all():
        return False
    if column.kind != "text":
        long = _named(column, _PERSONAL_NUMBER) and np.median(column.distinct.numbers) >= 1e6
        return (long or _named(column, _PERSONAL_KEY)) and _is_whole(column)
    shared = column.distinct.take(counts_of(column) >= FEWEST_SUBJECTS).cells()
    if _named(column, _PERSONAL_NAME, _PERSONAL_KEY) or any(map(_ADDRESS.search, shared)):
        return True
    numbered = _named(column, _PERSONAL_NUMBER)
    shaped = sum(bool(_SHAPE.fullmatch(word)) or (numbered and sum(map(str.isdigit, word)) >= 7) for word in shared)
    return 2 * shaped > len(shared) or (_named(column, _PERSONAL_TEXT) and _has_many_values(column))


def is_identifier(column: Column) -> bool:
    """Judged by the column alone. Free text counts as one."""
    counts, many = counts_of(column), _has_many_values(column)
    if _is_personal(column) or (column.kind == "text" and rare_share(column) > 0.5):
        return True
    if column.kind == "text":
        shared = column.distinct.take(counts >= FEWEST_SUBJECTS).cells()
        prose = len(shared) >= 10 and np.median([len(text.split()) for text in shared]) >= _PROSE
        names = column.name.lower() == "name"
        return (many and named_as_identifier(column)) or ((prose or names) and _has_few_rows_each(column))
    if not (many and _is_whole(column)):
        return False
    # Amounts that lie this close together would repeat in many rows.
    crowded = counts.max() == 1 and (1 / np.diff(column.distinct.numbers).clip(min=1)).sum() > 40
    return named_as_identifier(column) or (crowded and not _holds_years(column))


def is_serial(column: Column) -> bool:
    """For a column that rises in even steps, whether it numbers things, and is no axis such as years or hertz."""
    if not _is_whole(column) or _holds_years(column) or _named(column, _TIME):
        return False
    numbers = column.distinct.numbers
    step = np.median(np.diff(numbers))
    return bool(numbers[0] >= (1000 if step == 1 else 100_000) and step < 60)


def _echoes(key: Column, column: Column) -> Bools:
    """The rows that repeat the cell of the first row with their key, if nearly all later rows do, or else none."""
    _, first, groups = np.unique(key.codes, return_index=True, return_inverse=True)
    later = (first[groups] != np.arange(len(key))) & ~key.gaps & ~column.gaps & ~column.gaps[first[groups]]
    same = later & (column.codes == column.codes[first[groups]])
    return np.asarray(same & (same.sum() >= 0.95 * later.sum()))


def _singles_out(key: Column, column: Column) -> bool:
    """Whether each value of the key has an amount or a date of its own, as a person has a salary."""
    own = not column.is_category and len(key.distinct) / 2 < len(column.distinct) <= 1.2 * len(key.distinct)
    return own and 3 * _echoes(key, column).sum() > len(key)


def find_people(frame: Frame) -> list[str]:
    """The columns that name someone who has several rows."""
    return [
        key.name
        for key in frame
        if len(key.distinct) < 0.9 * (~key.gaps).sum() and (_is_personal(key) or _stands_for_people(key, frame))
    ]


def _stands_for_people(key: Column, frame: Frame) -> bool:
    if not _has_few_rows_each(key):
        return False
    many = key.kind == "text" and _has_many_values(key)
    return is_identifier(key) or (many and any(_singles_out(key, column) for column in frame))


def once_each(frame: Frame, people: list[str], label: str | None) -> Frame:
    """With gaps for what a person's later rows repeat, so that counting a value's rows counts its people."""
    columns = []
    for column in frame:
        counted = column.name in (*people, label) or (column.kind == "text" and _named(column, _THING))
        echoes = [_echoes(frame[name], column) for name in people if not counted]
        columns.append(replace(column, gaps=np.any([column.gaps, *echoes], axis=0)) if echoes else column)
    return Frame(columns, len(frame))
