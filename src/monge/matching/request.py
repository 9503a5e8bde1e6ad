"""What the caller of `match` asked for, checked before any table is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from monge.costs.metrics import Metric
from monge.errors import InputError, InputTypeError, option

_CROSSES = "x", "X", "×", "✗", "✘"
_FOR_ONE_TABLE = "pairs", "cost_table", "row_names", "all_costs", "forbid", "ignore_case"
_FOR_TWO_TABLES = "on", "id", "metric"


@dataclass(frozen=True)
class Request:
    """The options of `match`, each with the value that means "not given"."""

    tables: int  # how many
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
    on: tuple[Any, ...] = ()  # the columns for both tables, or for each
    id: tuple[str, ...] = ()  # likewise
    metric: Metric | None = None

    def __post_init__(self) -> None:
        for name in "supply", "demand":
            if _is_several(getattr(self, name)):
                raise InputTypeError(f"{option(name)} takes the name of a column. Put the amounts in the table.")
        if self.tables == 2:
            self.refuse(_FOR_ONE_TABLE, "is for one table, but two files of points are given")
        else:
            self.refuse(_FOR_TWO_TABLES, "is for two files of points, but one table is given")
        if self.pairs:
            self.refuse(["cost_table", "row_names"], f"reads a table of costs, but {option('pairs')} reads a list")

    @property
    def marks(self) -> set[str]:
        """What forbids a pair in place of its cost."""
        return {*_CROSSES, *self.forbid}

    @property
    def cost_title(self) -> str:
        return "score" if self.maximize else "cost"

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


def as_lists(given: Any) -> tuple[tuple[str, ...], ...]:
    """An option that takes what `as_texts` does, or several lists."""
    if given is None:
        return ()
    items = list(given) if _is_several(given) else [given]
    return tuple(map(as_texts, items if any(map(_is_several, items)) else [items]))


def _is_several(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)
