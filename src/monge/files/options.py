"""The choices that settle an ambiguous file."""

from dataclasses import dataclass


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
