"""What a text looks like: a person's name, a contact, a place, everyday words or a code."""

import re
from collections import Counter
from typing import Literal

from monge.table import lexicon
from monge.table.column import Column

Look = Literal[
    "email", "phone", "account", "street address", "full name", "name", "like a name", "unknown word", "place", "words",
    "prose", "code",
]  # fmt: skip

CONTACTS: tuple[Look, ...] = "email", "phone", "account"

_EMAIL = re.compile(r"[\w.+-]@[\w-]+\.[^\W\d]")
_PHONE = re.compile(
    r"(\+\d[\d ().-]{7,18}\d|(\d{1,3}[ .-])?(\(\d{2,5}\) ?|\d{3,5}[ .-])\d{3,4}[ .-]\d{4}|0\d{1,4}([ /-]\d{2,8}){1,4})"
    r"( ?x\d+)?"
)
_FEWEST_PHONE_DIGITS = 9
_ACCOUNT = re.compile(
    r"\d{3}-\d\d-\d{4}|(\d{4}[ -]?){3}\d{4}|[A-Z]{2}\d\d( ?[A-Z\d]){11,30}"  # social security, cards, IBANs
    r"|(?i:[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8,})"  # UUIDs and hashes
    r"|(?i:([\da-f]{0,4}:){4,7}[\da-f]{1,4})"  # IPv6 and hardware addresses
)
_UNIT = r"(?i:minute|hour|day|week|month|year|pack|piece|star|bed|bedroom|door|inch|and)s?\b"
_STREET_ADDRESS = re.compile(
    rf"^((?i:flat|apt\.?|unit|suite) \w+,? )?\d+[a-zA-Z]?,? (?!{_UNIT})[A-Z]\w\w+[ '-][A-Z][^\W\d]"  # 12 High Street
    r"|(?i:(stra(ss|ß)e|str\.|weg|gasse|platz|allee|straat|laan|gatan|vägen|vej|gade|veien|katu) \d)"
    r"|(?i:^(?=.*\d).*\b(rue|avenue|boulevard|chemin|calle|avenida|via|rua|ul|ул|пер|пр|наб|бул|алл)\b\.? \w)"
    r"|[路街巷弄].*\d|\d(丁目|番地)|[로길] ?\d"
)
_IP_ADDRESS = re.compile(r"\d{2,3}(\.[12]?\d?\d){3}")
_LARGEST_VERSION_PART = 31  # 10.2.1.4 may be a version, and 192.168.0.7 is none
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")  # Chinese, Japanese and Korean
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{3})")
_INITIAL = re.compile(r"(^|\s)[^\W\d_a-z]\.")
_SAINT = re.compile(r"(?i)(san|santa|s[aã]o|saint|st|fort|los|las)[ .-]+\w+")  # as places are called
_PATH = re.compile(r"\S+/\S+|[A-Z]{2,}(\.[A-Z]{2,})+")  # as America/Denver and SP.POP.GROW are
_HOME = re.compile(r"(/home/|/Users/|[A-Z]{2,}\\)\w")  # a login follows
_ABRIDGED = re.compile(r"\w+(_\w+|[a-z][A-Z]\w*)|[A-Z]{2,}[a-z]\w*")  # as bbq_ckn, CollgCr and NAmes are
_NO_NAME = re.compile(r"[\d<>=%$€£&+#*:;?!]")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "sir", "jr", "sr", "ii", "iii", "md", "phd", "dds"})
_MOST_READ = 300  # values, spread over a column, that speak for all of it
_MOST_WORDS_OF_A_NAME = 5
_LEAST_WORDS_OF_PROSE = 8
_LONGEST_ABBREVIATION = 3
_LONGEST_STREET_ADDRESS = 80  # characters
_SHORTEST_IN_A_LOGIN = 3  # letters of a name


class Looks:
    """The share of a column's values that has each look."""

    def __init__(self, column: Column) -> None:
        values = column.distinct
        self.texts: list[str] = values.take(slice(None, None, 1 + len(values) // _MOST_READ)).cells()
        self._counts = Counter(map(look_of, self.texts))

    def share(self, *looks: Look) -> float:
        return sum(self._counts[look] for look in looks) / len(self.texts)

    @property
    def is_lower_case(self) -> bool:
        return 2 * sum(map(str.islower, self.texts)) > len(self.texts)

    def mostly(self, *looks: Look) -> bool:
        return 2 * self.share(*looks) > 1


def look_of(text: str) -> Look:
    if _EMAIL.search(text):
        return "email"
    if _PHONE.fullmatch(text) and sum(map(str.isdigit, text)) >= _FEWEST_PHONE_DIGITS:
        return "phone"
    if _ACCOUNT.fullmatch(text):
        return "account"
    if _IP_ADDRESS.fullmatch(text) and max(map(int, text.split("."))) > _LARGEST_VERSION_PART:
        return "account"
    words = lexicon.words_of(_CAMEL_HUMP.sub(" ", text))
    if _STREET_ADDRESS.search(text[:_LONGEST_STREET_ADDRESS]):
        return "street address"
    if len(words) >= _LEAST_WORDS_OF_PROSE:
        return "prose"
    is_mostly_digits = 2 * sum(map(str.isdigit, text)) > len(text)
    if not words or is_mostly_digits or (len(words) == 1 and _is_abbreviation(text, words[0])):
        return "code"
    if " ".join(words) in lexicon.places() or _SAINT.fullmatch(text):
        return "place"
    if len(words) == 1 and UNSPACED.fullmatch(words[0]):
        return _look_of_unspaced(words[0])
    return _look_of_words(text, words)


def _is_abbreviation(text: str, word: str) -> bool:
    if not word.isascii():
        return False
    if len(word) <= _LONGEST_ABBREVIATION and not (len(word) == _LONGEST_ABBREVIATION and text.istitle()):
        return True  # though Ann is a name
    is_name = word in lexicon.given_names() or word in lexicon.family_names()
    return not is_name and (len(word) <= _LONGEST_ABBREVIATION or _is_acronym(text))


def _is_acronym(text: str) -> bool:
    return text.isupper() and len(text.strip()) <= 2 * _LONGEST_ABBREVIATION


def _look_of_words(text: str, words: list[str]) -> Look:
    whole = [word for word in words if len(word) > 1 and word not in _TITLES]
    unusual = [word for word in whole if not _is_everyday(word)]
    given = lexicon.given_names().intersection(whole)
    family = lexicon.family_names().intersection(whole)
    names = (given | family).intersection(unusual)
    could_be_name = not _NO_NAME.search(text) and len(whole) <= _MOST_WORDS_OF_A_NAME
    has_both_parts = bool(given and family) and len(given | family) >= max(2, len(whole) - 1)
    is_addressed = could_be_name and (words[0] in _TITLES or bool(_INITIAL.search(text)))

    if _has_full_name(whole) or _HOME.match(text):
        return "full name"
    if _PATH.fullmatch(text):
        return "code"
    if len(whole) - len(unusual) > 1 and len(whole) > 2:  # as in Lenox Hill West
        return "words"
    if (names and has_both_parts) or (is_addressed and (given or family)):
        return "full name"
    if len(words) > 1 and could_be_name and text[0].isupper() and text[1:].islower():  # as Iris setosa is
        return "words"
    if not unusual:
        return "like a name" if has_both_parts and could_be_name and text.istitle() else "words"
    if _ABRIDGED.fullmatch(text) and not (names and len(whole) == len(names)):
        return "code"
    if (names and could_be_name) or (text.islower() and len(whole) == 1 and (names or _is_login(whole[0]))):
        return "name"
    if not could_be_name:
        return "code"
    if len(unusual) < len(whole):
        return "words"
    return "like a name" if len(whole) > 1 and " " in text.strip() else "unknown word"


def is_plainly_personal(text: str) -> bool:
    """Whether a value names a person even among others that do not."""
    look = look_of(text)
    if look not in ("full name", "prose") or UNSPACED.fullmatch(text):
        return look in (*CONTACTS, "full name")
    words = lexicon.words_of(text)
    is_addressed = look == "full name" and (words[0] in _TITLES or len(words[0]) == 1)
    return is_addressed or _has_full_name([word for word in words if len(word) > 1])


def _has_full_name(words: list[str]) -> bool:
    """Whether a given name stands beside a family name, as in "Rent from Priya Patel" and "PATEL/PRIYA"."""
    given = [len(word) > 2 and word in lexicon.given_names() and not _is_everyday(word) for word in words]
    family = [len(word) > 2 and word in lexicon.family_names() for word in words]
    return any((given[k] and family[k + 1]) or (family[k] and given[k + 1]) for k in range(len(words) - 1))


def _is_login(word: str) -> bool:
    """Whether a word is two names, or an initial and a family name, run together as in annlee and alee."""
    given, family = lexicon.given_names(), lexicon.family_names()
    if len(word) <= _SHORTEST_IN_A_LOGIN or _is_everyday(word):
        return False
    halves = [(word[:cut], word[cut:]) for cut in range(_SHORTEST_IN_A_LOGIN, len(word) - _SHORTEST_IN_A_LOGIN + 1)]
    return word[1:] in family or any((a in given and b in family) or (a in family and b in given) for a, b in halves)


def _is_everyday(word: str) -> bool:
    known = lexicon.everyday_words()
    return word in known or word in lexicon.places()


def _look_of_unspaced(word: str) -> Look:
    """The family name comes first, and has one or two characters."""
    if word in lexicon.everyday_words():
        return "words"
    rests = [word[cut:] for cut in (1, 2, 3) if word[:cut] in lexicon.family_names() and len(word) <= cut + 3]
    if any(rest in lexicon.given_names() for rest in rests):
        return "full name"
    if word in lexicon.given_names() or word in lexicon.family_names():
        return "name"
    return "like a name" if rests else "unknown word"
