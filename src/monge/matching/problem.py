"""The one problem that every form of table is read into, and the names of its items and columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from monge.arrays import Floats
from monge.errors import InputError, option
from monge.files import Table
from monge.table.names import listed, places_of


class Positions(NamedTuple):
    rows: Floats
    cols: Floats
    axes: list[str]
    on_globe: bool  # latitude, longitude


class ColumnUses(NamedTuple):
    """Which columns of a table serve which purpose."""

    table: str
    columns: dict[str, list[str]]

    def __str__(self) -> str:
        uses = (
            f"{purpose} from column{'s' if names[1:] else ''} {listed(names)}"
            for purpose, names in self.columns.items()
        )
        return f"{self.table}: {'; '.join(uses)}."


@dataclass(frozen=True)
class Problem:
    cost: Any
    names: tuple[list[str], list[str]]
    titles: tuple[str, str]
    uses: list[ColumnUses]
    notes: list[str]  # how the input was understood, starting with its form
    cost_title: str = ""
    supply: Floats | None = None
    demand: Floats | None = None
    positions: Positions | None = None


def column_uses(table: Table, **purposes: Sequence[int | None]) -> ColumnUses:
    """Record what the columns are for, and raise if one would serve two purposes."""
    purpose_of: dict[int, str] = {}
    names: dict[str, list[str]] = {}
    for purpose, columns in purposes.items():
        for column in (column for column in columns if column is not None):
            if purpose_of.setdefault(column, purpose) != purpose:
                other_way = f", or other coordinates with {option('on')}" if "coordinates" in purposes else ""
                raise InputError(
                    f"{table.source}, column {table.name(column)} cannot give both the {purpose_of[column]} and the "
                    f"{purpose}. Name another column{other_way}."
                )
            names.setdefault(purpose, []).append(table.name(column))
    return ColumnUses(table.source, names)


def named_column(table: Table, wanted: object) -> int | None:
    return None if wanted is None else table.find(str(wanted))


def named_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """Columns by name or position. Text that is no name itself is split at its commas."""
    names = [name for text in wanted for name in ([text] if places_of(table.names, text) else text.split(","))]
    columns = [table.find(name.strip()) for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"{','.join(wanted)!r} names a column of {table.source} twice. Give each once.")
    return columns


def numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def made_distinct(names: Sequence[str], unit: str, places: Sequence[int]) -> list[str]:
    """Add their row or column to names that are empty or repeated, so that each names one item."""
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} ({unit} {place})".lstrip()
        for name, place in zip(names, places, strict=True)
    ]


def side_titles(*choices: tuple[str, str]) -> tuple[str, str]:
    """The first choice that tells the two sides apart."""
    return next((pair for pair in choices if all(pair) and pair[0].casefold() != pair[1].casefold()), ("from", "to"))
