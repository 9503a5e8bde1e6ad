"""What the caller of `match` asked for, checked before any table is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monge.costs.metrics import Metric
from monge.errors import InputError, InputTypeError, option

_FOR_ONE_TABLE = "pairs", "cost_table", "row_names", "all_costs", "forbid", "ignore_case"
_FOR_TWO_TABLES = "on", "id", "metric"


@dataclass(frozen=True)
class Request:
    """The options of `match`, each with the value that means "not given"."""

    paths: list[Path | None]  # None for a table in memory
    maximize: bool = False
    max_cost: float | None = None
    supply: str | int | None = None
    demand: str | int | None = None
    pairs: tuple[str, ...] = ()
    cost_table: bool = False
    row_names: bool | None = None
    all_costs: bool = False
    forbid: tuple[str, ...] = ()
    ignore_case: bool | None = None
    on: tuple[tuple[str, ...], ...] = ()  # for each table
    id: tuple[str, ...] = ()  # for each table
    metric: Metric | None = None

    def __post_init__(self) -> None:
        for name in "supply", "demand":
            if _is_several(getattr(self, name)):
                raise InputTypeError(f"{option(name)} takes the name of a column. Put the amounts in the table.")
        if len(self.paths) == 2:
            self.refuse(_FOR_ONE_TABLE, "is for one table, but two files of points are given")
        else:
            self.refuse(_FOR_TWO_TABLES, "is for two files of points, but one table is given")
        if self.pairs:
            self.refuse(["cost_table", "row_names"], f"reads a table of costs, but {option('pairs')} reads a list")

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise if one of these options is given, since it would have no effect."""
        for name in names:
            if getattr(self, name) != getattr(Request, name):
                raise InputError(f"{option(name, flag='--table' if name == 'cost_table' else None)} {reason}. Drop it.")


def as_texts(given: Any) -> tuple[str, ...]:
    """An option that takes nothing, one value or several."""
    if given is None:
        return ()
    return tuple(map(str, given)) if _is_several(given) else (str(given),)


def coordinates_for_each(on: Any) -> tuple[tuple[str, ...], ...]:
    """`on` is the columns of both tables, or a list of columns for each."""
    lists = list(on) if _is_several(on) else [on]
    if not any(map(_is_several, lists)):
        lists = [] if on is None else [lists]
    return for_both_tables(tuple(map(as_texts, lists)), "on")


def for_both_tables(values: tuple[Any, ...], name: str) -> tuple[Any, ...]:
    if len(values) > 2:
        raise InputError(f"{option(name)} is given {len(values)} times. Give it once, or once for each table.")
    return values * 2 if len(values) == 1 else values


def _is_several(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)
