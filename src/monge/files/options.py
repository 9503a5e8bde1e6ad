"""The choices that settle an ambiguous file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from monge.errors import InputError, InputTypeError, option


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


def read_options(reading: Reading, files: int) -> list[ReadOptions]:
    """The options for each of so many files."""
    given: dict[str, Any] = dict(reading)
    if unknown := sorted(given.keys() - Reading.__annotations__.keys()):
        raise InputTypeError(f"There is no option {option(unknown[0])}.")
    sheets = for_each_file(given.pop("sheet", None), "sheet", files)
    return [replace(ReadOptions(**given), sheet=sheet) for sheet in sheets]


def for_each_file(given: str | Sequence[str] | None, name: str, files: int) -> list[str | None]:
    """Spread an option that is given once for all files, or once for each."""
    values = [given] if isinstance(given, str) else given
    if values and len(values) not in (1, files):
        raise InputError(f"{option(name)} is given {len(values)} times. Give it once, or once for each file.")
    return [values[k % len(values)] if values else None for k in range(files)]
