"""The choices that settle an ambiguous table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import MAXYEAR
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from monge.errors import InputError, InputTypeError, option

_WORDS = {
    "separator": {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"},
    "decimal": {"point": ".", "comma": ","},
}
_FOR_FILES_ONLY = "separator", "encoding", "sheet", "skip", "header"


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field is the command-line option of the same name; None means work it out."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip: int | None = None
    header: bool | None = None
    dates: str | None = None  # "dmy", "mdy" or "ymd"
    gaps: tuple[str, ...] = ()  # each --gap
    as_text: tuple[str, ...] = ()
    first_year: int | None = None  # of the hundred that two digits stand for

    def __post_init__(self) -> None:
        for name, words in _WORDS.items():
            object.__setattr__(self, name, words.get(str(getattr(self, name)).lower(), getattr(self, name)))
        for name in ("gaps", "as_text"):
            given = getattr(self, name)
            several = given if np.iterable(given) and not isinstance(given, str) else [given]
            object.__setattr__(self, name, tuple(str(each) for each in several if each is not None))
        checks = [
            ("separator", isinstance(self.separator, str) and len(self.separator) == 1, "one character, tab or space"),
            ("decimal", self.decimal in (".", ","), "point or comma"),
            ("encoding", isinstance(self.encoding, str), "the name of an encoding, such as utf-8 or cp1252"),
            ("sheet", isinstance(self.sheet, str), "the name of a sheet"),
            ("skip", isinstance(self.skip, Integral) and self.skip >= 0, "a number of rows, from 0"),
            ("header", self.header in (True, False), "True or False"),
            ("dates", self.dates in ("dmy", "mdy", "ymd"), "dmy, mdy or ymd"),
            ("first_year", self.first_year in range(100, MAXYEAR - 98), "a year, such as 1930"),
        ]
        for name, is_valid, wanted in checks:
            if not is_valid and getattr(self, name) is not None:
                raise InputError(f"{option(name)} takes {wanted}, not {getattr(self, name)!r}.")


class Reading(TypedDict, total=False):
    """The fields of `ReadOptions`, as the keywords that every public function takes for reading."""

    separator: str | None
    decimal: str | None
    encoding: str
    sheet: str | Sequence[str] | None  # one for all files, or one for each
    skip: int | None
    header: bool | None
    dates: str | None
    gaps: Sequence[str]
    as_text: Sequence[str]
    first_year: int | None


def read_options(reading: Reading, files: int) -> list[ReadOptions]:
    """The options for each of so many files."""
    given: dict[str, Any] = dict(reading)
    if unknown := sorted(given.keys() - Reading.__annotations__.keys()):
        raise InputTypeError(f"There is no option {option(unknown[0])}.")
    sheets = for_each_file(given.pop("sheet", None), "sheet", files)
    return [ReadOptions(**given, sheet=sheet) for sheet in sheets]


def options_in_memory(reading: Reading, *, has_files: bool) -> ReadOptions:
    """The options for the tables in memory. Those for files only are refused unless some table is a file."""
    given: Any = reading
    for name in _FOR_FILES_ONLY:
        if not has_files and given.get(name) not in (None, getattr(ReadOptions, name)):
            raise InputError(f"{option(name)} is for reading files, and no table is given by its path. Leave it out.")
    return read_options({**reading, "sheet": None}, 1)[0]


def for_each_file(given: str | Sequence[str] | None, name: str, files: int) -> list[str | None]:
    """Spread an option that is given once for all files, or once for each."""
    values: Any = given if isinstance(given, list | tuple | None) else [given]
    if values and len(values) not in (1, files):
        raise InputError(f"{option(name)} is given {len(values)} times. Give it once, or once for each file.")
    return [values[k % len(values)] if values else None for k in range(files)]
