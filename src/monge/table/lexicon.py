"""Personal names, places and everyday words in many languages, from the lists that Faker keeps."""

import calendar
import pkgutil
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

_ACCENTS = re.compile("[\u0300-\u036f]")
_BETWEEN_WORDS = re.compile(r"'s\b|[\s\d!-&(-/:-@\[-`{-~·・，、]+")  # noqa: RUF001
_GIVEN = re.compile(r"(male_)?first_\w*names\w*")
_FAMILY = re.compile(r"(unisex_|male_)?last_\w*names\w*")
_PLACES = re.compile("countries|states|provinces|regions|prefectures|counties")
_CITIES = re.compile("(metropolitan_)?cities|(real_)?city_names")
_WORDS = re.compile(r"word_list|parts_of_speech|jobs|(all|safe)_colors")
_PARTS_OF_PLACES = re.compile("street_suffixes|city_prefixes|city_suffixes")
# Words of scales and forms that Faker's lists lack.
_FORM_WORDS = (
    "male female yes no true false none unknown missing other mild moderate severe medium minor major ideal premium "
    "basic standard agree disagree neutral married divorced widowed separated single hispanic latino asian caucasian "
    "african european american native urban rural suburban northeast northwest southeast southwest midwest placebo "
    "red green blue yellow orange purple pink brown grey gray black white silver gold north south east west "
    "africa america asia europe oceania pacific atlantic men women "
    "control treated autumn bachelor bachelors master masters graduate protestant catholic jewish muslim christian"
)


class Names(NamedTuple):
    given: list[str]
    family: list[str]


def words_of(text: str) -> list[str]:
    """The words of a text, without case and accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _BETWEEN_WORDS.sub(" ", text.casefold()).split()


@cache
def names_by_locale() -> dict[str, Names]:
    providers = _providers("person")
    return {locale: Names(_listed([each], _GIVEN), _listed([each], _FAMILY)) for locale, each in providers.items()}


@cache
def given_names() -> frozenset[str]:
    return _vocabulary(name for names in names_by_locale().values() for name in names.given)


@cache
def family_names() -> frozenset[str]:
    return _vocabulary(name for names in names_by_locale().values() for name in names.family)


@cache
def places() -> frozenset[str]:
    """Countries, their regions and larger cities, each as its words with spaces between."""
    from faker.providers.geo import Provider

    cities = [city for *_, city, _, _ in Provider.land_coords]
    cities += [zone.split("/")[-1] for *_, zone in Provider.land_coords]
    addresses = _providers("address").values()
    towns = _phrases(_listed(addresses, _CITIES)) - given_names() - family_names()
    return _phrases(cities + _listed(addresses, _PLACES)) | towns


@cache
def everyday_words() -> frozenset[str]:
    from faker.providers.job import Provider

    english = [Provider, _providers("lorem")["en_US"]]
    words = _listed(english, _WORDS) + _listed([_providers("address")["en_US"]], _PARTS_OF_PLACES)
    dates = [*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr]
    # The other lists are taken from running text, so names have slipped into them.
    others = _listed([each for topic in ("lorem", "job", "color") for each in _providers(topic).values()], _WORDS)
    return _vocabulary([*words, *dates, _FORM_WORDS]) | (_vocabulary(others) - given_names() - family_names())


def _phrases(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(" ".join(words_of(text)) for text in texts)


def _vocabulary(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(words_of(" ".join(set(texts))))


def _providers(topic: str) -> dict[str, Any]:
    """Faker's class for this topic in each locale."""
    package = pkgutil.resolve_name(f"faker.providers.{topic}")
    locales = [module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg]
    return {locale: pkgutil.resolve_name(f"{package.__name__}.{locale}:Provider") for locale in locales}


def _listed(providers: Iterable[Any], attribute: re.Pattern[str]) -> list[str]:
    """The entries of the providers' own lists whose names fit the pattern."""
    lists = [value for provider in providers for name, value in vars(provider).items() if attribute.fullmatch(name)]
    return list(dict.fromkeys(_texts(lists)))


def _texts(nested: Any) -> Iterator[str]:
    for entry in nested:
        if isinstance(entry, str):
            yield entry
            if isinstance(nested, dict) and isinstance(nested[entry], tuple):
                yield from _texts(nested[entry])
        elif isinstance(entry, list | tuple | set | dict):
            yield from _texts(entry)
