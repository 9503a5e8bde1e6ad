"""The role of a column of names. Text is a category only on positive evidence, and is hidden when in doubt."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monge.arrays import Bools
from monge.table import headings
from monge.table.column import Column
from monge.table.field import Field, Role
from monge.table.frame import Frame
from monge.table.looks import CONTACTS, UNSPACED, Look, Looks, is_plainly_personal, look_of
from monge.table.subjects import FEW_ROWS_EACH, FEWEST_FOR_A_POPULATION, Subjects, own_measures

FEWEST_SUBJECTS = 3  # that must share a value before it may be stored or shown to others
_FEW_VALUES = 12  # so few make a scale or a list of options, unless they look like names
_MOST_CODES = 50  # more codes that are numbered in the thousands are keys
_DIGITS_OF_A_PERSONAL_NUMBER, _MOST_DIGITS_OF_A_CODE = 7, 9
_TOO_FEW_TO_TELL = 3  # values, of which one or two are also names by chance
_FEW, _SOME, _MANY, _HALF, _MOST = 0.1, 0.2, 0.4, 0.5, 0.8  # shares of a column's values


class Verdict(NamedTuple):
    role: Role
    reason: str = ""  # completes "because ..."
    names_people: bool = False  # for certain, and not only for want of evidence to the contrary


def judge(field: Field, table: Frame, measures: Sequence[Column]) -> Verdict:
    """What a column is, by its heading, its values, and the columns that it determines, above all `measures`."""
    if field.asked:
        return Verdict(field.asked, "it was named as one", names_people=field.asked in ("key", "personal"))
    if field.is_measure:
        return Verdict("measure")
    if field.column.kind == "text" and not field.column.gaps.all():
        looks = Looks(field.column)
        return _plainly_hidden(field, looks) or _weighed(field, table, measures)
    if field.is_personal_number:
        return Verdict("personal", "its heading names a personal number", names_people=True)
    if field.is_serial:
        return Verdict("key", "its numbers lie close together and never repeat")
    return _named_key(field) if _is_named_key(field) else Verdict("category")


def rare_share(counts: np.ndarray) -> float:
    """The share of rows whose value is too rare to keep."""
    return float(counts[counts < FEWEST_SUBJECTS].sum() / max(counts.sum(), 1))


def is_part_of_name(column: Column) -> bool:
    """Whether a personal column holds given or family names alone, which tell people apart only together."""
    is_text = column.kind == "text" and not column.gaps.all()
    return is_text and Looks(column).share("name", "unknown word", "words", "place") > _MOST


def stray_personal_values(column: Column) -> Bools:
    texts = column.distinct.cells()
    if _is_headed_as_kind(column):
        contacts = _contacts(column)
        return np.array([look_of(text) in contacts for text in texts], bool)
    is_personal = np.array(list(map(is_plainly_personal, texts)), bool)
    if is_personal.sum() > max(_TOO_FEW_TO_TELL, _FEW * len(texts)):  # among so many people, what may be a name is one
        is_personal |= [look_of(text) in ("full name", "like a name") for text in texts]
    return is_personal


def _is_headed_as_kind(column: Column) -> bool:
    return headings.hints(column.name, headings.THING, headings.TRAIT, headings.SERIES)


def _contacts(column: Column) -> tuple[Look, ...]:
    return ("email",) if headings.hints(column.name, headings.SERIES) else CONTACTS


def _is_named_key(field: Field) -> bool:
    if headings.hints(field.name, headings.THING, headings.TRAIT):  # as store_id
        return field.is_headed_as_key and rare_share(field.column.counts) > _HALF
    has_many = len(field.column.distinct) > _FEW_VALUES or field.names_rows
    return headings.hints(field.name, headings.PERSON_KEY) or (field.is_headed_as_key and has_many)


def _named_key(field: Field) -> Verdict:
    return Verdict("key", "its heading names a key", headings.hints(field.name, headings.PERSON_KEY, headings.SUBJECT))


def _plainly_hidden(field: Field, looks: Looks) -> Verdict | None:
    column = field.column
    has_streets = looks.share("street address") >= _MANY and len(looks.texts) > _TOO_FEW_TO_TELL
    if looks.share(*_contacts(column)) >= _SOME or (has_streets and not _is_headed_as_kind(column)):
        return Verdict("personal", "it holds addresses, telephones or accounts", names_people=True)
    if headings.hints(field.name, headings.PERSONAL_NAME):
        return Verdict("personal", "its heading names people", names_people=True)
    if headings.hints(field.name, headings.PERSONAL_NUMBER) and _usual_digits(looks) >= _DIGITS_OF_A_PERSONAL_NUMBER:
        return Verdict("personal", "its heading names a personal number", names_people=True)
    if _holds_names(field, looks):
        return Verdict("personal", "its values look like personal names", names_people=True)
    has_few_rows = len(column.distinct) >= FEWEST_FOR_A_POPULATION and column.counts.mean() <= FEW_ROWS_EACH
    is_rare = rare_share(column.counts) > _HALF
    if looks.share("prose") >= (_SOME if is_rare else _HALF) and (is_rare or has_few_rows):
        return Verdict("free text", "it holds sentences")
    if is_rare:
        return Verdict("key", "most of its values have one or two rows")
    if _is_named_key(field):
        return _named_key(field)
    if headings.hints(field.name, headings.PERSON) and len(column.distinct) > _FEW_VALUES:
        return Verdict("personal", "its heading names people", names_people=True)
    return None


def _holds_names(field: Field, looks: Looks) -> bool:
    full, any_name = looks.share("full name"), looks.share("full name", "name", "like a name")
    if _is_headed_as_kind(field.column):  # places and firms are often named after people
        are_full = full >= _SOME and looks.share("full name", "like a name") > _HALF
        return any_name > _MOST and (are_full or (looks.share("name") > _HALF and len(looks.texts) > _FEW_VALUES))
    if full >= _SOME and any_name >= _HALF:
        return True
    if looks.is_lower_case or len(looks.texts) <= _TOO_FEW_TO_TELL:
        return any_name > _MOST and looks.share("full name", "name") >= _SOME
    return any_name >= _MANY and looks.share("full name", "name") >= _SOME


def _weighed(field: Field, table: Frame, measures: Sequence[Column]) -> Verdict:
    """For text that is not plainly personal: is there evidence that it is a category?"""
    column = field.column
    looks = Looks(column.distinct.take(column.counts >= FEWEST_SUBJECTS))  # the others would not be kept anyway
    values = len(column.distinct)
    rows_each = column.counts.mean()
    if _is_headed_as_kind(column):
        return Verdict("category", "its heading names a kind of thing")
    if column.storage.ordered:
        return Verdict("category", "it is an ordered scale")
    if looks.share("place", "words") >= _HALF and not _is_numbered(looks):
        return Verdict("category", "its values are places or everyday words")
    if _singles_out(column, measures):
        return Verdict("key", "each value has amounts or dates of its own")
    if _may_be_unlisted_names(column, looks, table):
        return Verdict("personal", "its words are unknown, and determine another column")
    # Many a Chinese or Korean word begins as a family name does, but nearly every name does so.
    most_like_names = _MOST if all(map(UNSPACED.fullmatch, looks.texts)) else _HALF
    if looks.share("full name", "like a name") < most_like_names and values <= _FEW_VALUES:
        return Verdict("category", "it has few values, and they are no names")
    digits = _usual_digits(looks)
    if digits > _MOST_DIGITS_OF_A_CODE or (digits >= _DIGITS_OF_A_PERSONAL_NUMBER and own_measures(column, measures)):
        return Verdict("key", "it holds long numbers")
    is_plain = looks.share("place", "words", "prose", "code") >= _HALF
    if _is_numbered(looks):
        is_shared = rows_each > FEW_ROWS_EACH and values <= _MOST_CODES
    else:
        is_shared = rows_each > (FEW_ROWS_EACH if values > _MOST_CODES else FEW_ROWS_EACH / 2)
    if is_plain and is_shared:
        return Verdict("category", "many rows share each of its codes")
    return Verdict("key" if is_plain else "personal", "nothing shows that it is a category")


def _is_numbered(looks: Looks) -> bool:
    """Whether the values are mostly one stem and a number, as in Guest 17, and the stem is no thing, as in SKU-17."""
    stems = Counter(text.rstrip("0123456789") for text in looks.texts if text[-1:].isdigit())
    most = max((count for stem, count in stems.items() if not headings.hints(stem, headings.THING)), default=0)
    return len(looks.texts) > _FEW_VALUES and most > _HALF * len(looks.texts)


def _usual_digits(looks: Looks) -> float:
    return float(np.median([sum(map(str.isdigit, text)) for text in looks.texts]))


def _may_be_unlisted_names(column: Column, looks: Looks, table: Frame) -> bool:
    """Whether unknown words tell something else of their rows, as names do in a language that no list covers."""
    if len(looks.texts) <= _TOO_FEW_TO_TELL or looks.share("unknown word", "name") <= _MOST or looks.is_lower_case:
        return False
    subjects = Subjects.by([column])
    return any(len(each.distinct) < len(column.distinct) and subjects.fixes(each) for each in table)


def _singles_out(column: Column, measures: Sequence[Column]) -> bool:
    """Whether each value has amounts or dates of its own. With many rows each, one amount is just a price."""
    if len(column.distinct) <= _TOO_FEW_TO_TELL:
        return False
    own = own_measures(column, measures)
    if len(column.distinct) < FEWEST_FOR_A_POPULATION:
        return len(own) > 1 and any(each.kind == "time" for each in own)
    has_few_rows = column.counts.mean() <= FEW_ROWS_EACH
    return len(own) > (0 if has_few_rows else 1) or any(each.kind == "time" for each in own)
