"""Made-up text in place of hidden values: plausible where the kind is known, and never one of the real ones."""

import math
import re
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monge.table import lexicon
from monge.table.column import Column
from monge.table.looks import UNSPACED, Looks

_MOST_NAMES, _FEWEST_NAMES = 150, 12  # of each part, to be combined
_FALLBACK_LOCALE = "en_US"
_UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835  # odd, so multiplying by it keeps numbers distinct


@dataclass(frozen=True)
class MadeUp:
    """A different text for each number. It holds only names that the column does not have, so it can be stored."""

    pattern: str  # in which {given}, {family}, {number}, {digits} and {uuid} are filled in
    given: Sequence[str] = ()
    family: Sequence[str] = ()

    @classmethod
    def numbered(cls, name: str) -> Self:
        return cls(f"{name}#{{number}}")

    @classmethod
    def like(cls, column: Column, others: Sequence[Column] = ()) -> Self:
        """In the kind, the language and the layout of a column's values, with no name that it or the `others` have."""
        if column.kind != "text" or column.gaps.all():
            return cls.numbered(column.name)
        looks = Looks(column)
        if looks.mostly("email"):
            given, family = _unused_names(_FALLBACK_LOCALE, column, others)
            return cls("{given}.{family}{number}@example.com", _cased(given, "a"), _cased(family, "a"))
        if looks.mostly("phone"):
            return cls("+1 555 {digits}")  # no area has that code
        if looks.mostly("account") and _UUID.fullmatch(looks.texts[0]):
            return cls("{uuid}")
        if looks.mostly("full name", "name", "like a name"):
            given, family = _unused_names(_locale_of(looks.texts), column, others)
            if min(len(given), len(family)) < _FEWEST_NAMES:
                given, family = _unused_names(_FALLBACK_LOCALE, column, others)
            if given and family:
                model = "".join(looks.texts)
                return cls(_layout_of(looks.texts, family[0]), _cased(given, model), _cased(family, model))
        return cls.numbered(column.name)

    def spell(self, numbers: Iterable[int]) -> list[str]:
        """The texts for these numbers, which count from 0."""
        # Not `str.format`: the pattern comes from a file, and may hold a column's name with any braces.
        pieces = re.split(r"\{(given|family|number|digits|uuid)\}", self.pattern)
        fields = pieces[1::2]
        given = self.given if "given" in fields and self.given else [""]
        family = self.family if "family" in fields and self.family else [""]
        runs_out = not {"number", "digits", "uuid"}.intersection(fields)

        def spell_one(number: int) -> str:
            turn, place = divmod(number, len(given))
            filled = {"given": given[place], "family": family[(turn + place) % len(family)], "number": str(number + 1)}
            if "digits" in fields:
                filled["digits"] = f"{number + 1:07}"
            if "uuid" in fields:
                filled["uuid"] = str(uuid.UUID(int=(number + 1) * _SCATTER % 2**128))
            text = "".join(filled[piece] if k % 2 else piece for k, piece in enumerate(pieces))
            rounds = turn // len(family)
            return f"{text} {rounds + 1}" if rounds and runs_out else text

        return list(map(spell_one, numbers))


def _locale_of(texts: list[str]) -> str:
    """The one whose lists have the most of these names, as they are written, and of those the one with the fewest."""
    parts = {part for text in texts for part in _parts(text)}

    def fit(names: lexicon.Names) -> float:
        known = {name.casefold() for name in (*names.given, *names.family)}
        is_usable = min(len(names.given), len(names.family)) >= _FEWEST_NAMES
        return is_usable * len(parts & known) / math.log(len(known) + 2)

    scores = {locale: fit(names) for locale, names in lexicon.names_by_locale().items()}
    return max(scores, key=scores.__getitem__)


def _parts(text: str) -> list[str]:
    words = text.casefold().replace(",", " ").split()
    halves = [half for word in words if UNSPACED.fullmatch(word) for half in (word[0], word[1:], word[:2], word[2:])]
    return words + halves


def _unused_names(locale: str, column: Column, others: Sequence[Column]) -> tuple[list[str], list[str]]:
    texts = column.distinct.cells()
    whole = {" ".join(lexicon.words_of(text)) for each in {column, *others} for text in each.distinct.cells()}
    used = {part for text in whole for part in _parts(text)}
    scripts = {_script(text) for text in texts[:: 1 + len(texts) // _MOST_NAMES]}

    def is_unused(name: str) -> bool:
        words = lexicon.words_of(name)
        if len(words) != 1 or words[0] in used or (locale != _FALLBACK_LOCALE and _script(name) not in scripts):
            return False
        inside = {words[0][start:stop] for stop in range(len(words[0]) + 1) for start in range(stop)}
        return whole.isdisjoint(inside)  # or a search of the samples for Ann would find Anna

    def some(names: list[str]) -> list[str]:
        shuffled = np.random.default_rng(0).permutation(sorted(names)).tolist()
        return list({name.casefold(): name for name in shuffled if is_unused(name)}.values())[:_MOST_NAMES]

    names = lexicon.names_by_locale()[locale]
    return some(names.given), some(names.family)


def _script(text: str) -> str:
    return unicodedata.name(next(filter(str.isalpha, text), " "), "none").split()[0]


def _layout_of(texts: list[str], made_up_name: str) -> str:
    def most(marks: Iterable[object]) -> bool:
        return 2 * sum(map(bool, marks)) > len(texts)

    if UNSPACED.fullmatch(made_up_name):
        return "{family} {given}" if most(" " in text for text in texts) else "{family}{given}"
    if most("," in text for text in texts):
        return "{family}, {given}"
    words = [lexicon.words_of(text) for text in texts]
    if most(len(each) > 1 for each in words):
        return "{given} {family}"
    given, family = (sum(map(names.issuperset, words)) for names in (lexicon.given_names(), lexicon.family_names()))
    return "{given}" if given > family else "{family}"


def _cased(names: list[str], model: str) -> list[str]:
    if model.isupper():
        return [name.upper() for name in names]
    return [name.lower() for name in names] if model.islower() else names
