"""Who goes to whom, by name: for a person, as JSON and as rows of a table."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monge.report.terminal import aligned, number, number_column, printable

_NAMES_SHOWN = 10
_TOTAL_DIGITS = 8
Coordinates = NDArray[np.float64]


class Positions(NamedTuple):
    rows: Coordinates
    cols: Coordinates
    axes: list[str]
    on_globe: bool  # latitude, longitude


class Route(NamedTuple):
    row: int
    col: int
    amount: float
    cost: float  # of one unit


class Side(NamedTuple):
    """The rows or the columns of a problem."""

    title: str
    names: list[str]
    left_over: dict[int, float]  # what each item that is not fully served has left


@dataclass(frozen=True)
class Matching:
    rows: Side
    cols: Side
    routes: list[Route]
    cost: float
    greedy_cost: float
    greedy_amount: float
    has_masses: bool
    maximize: bool
    max_cost: float | None
    cost_title: str
    reading: str  # how the input was understood
    notes: list[str]

    @property
    def amount(self) -> float:
        return sum(route.amount for route in self.routes)

    @property
    def saving(self) -> float | None:
        """How much better the total is than greedy's; None if the two move different amounts."""
        if not math.isclose(self.amount, self.greedy_amount, rel_tol=1e-9):
            return None
        saving = self.cost - self.greedy_cost if self.maximize else self.greedy_cost - self.cost
        is_rounding = isinstance(saving, float) and math.isclose(self.cost, self.greedy_cost, rel_tol=1e-12)
        return 0.0 if is_rounding else saving


def as_text(matching: Matching, limit: int | None) -> str:
    """The answer for a person, with at most `limit` routes."""
    lines = [printable(line) for line in (matching.reading, *matching.notes)]
    if shown := matching.routes[:limit]:
        header, *body = as_rows(matching)[: len(shown) + 1]
        starts, ends, *numbers = zip(*body, strict=True)
        lines += ["", *aligned([header, *zip(starts, ends, *map(number_column, numbers), strict=True)], text_columns=2)]
        if len(shown) < len(matching.routes):
            lines.append(f"... and {len(matching.routes) - len(shown)} more (--all lists them, --output saves them)")
    lines += ["", printable(headline(matching))]
    for side, word in (matching.rows, "Unsent supply"), (matching.cols, "Unmet demand"):
        if side.left_over:
            lines.append(printable(_left_over(side, word if matching.has_masses else None, limit)))
    return "\n".join([*lines, _against_greedy(matching)])


def headline(matching: Matching) -> str:
    count = len(matching.routes)
    extent = _count(count, "pair")
    if matching.has_masses:
        extent = f"{number(matching.amount, _TOTAL_DIGITS)} moved on {_count(count, 'route')}"
    return f"Total {matching.cost_title}: {number(matching.cost, _TOTAL_DIGITS)} ({extent})"


def as_json(matching: Matching) -> dict[str, Any]:
    rows, cols = matching.rows, matching.cols

    def unmatched(side: Side) -> list[dict[str, Any]]:
        return [{"name": side.names[k], "amount": _plain(left)} for k, left in side.left_over.items()]

    return {
        "cost": matching.cost,
        "amount": _plain(matching.amount),
        "maximize": matching.maximize,
        "max_cost": matching.max_cost,
        "matches": [
            {"from": rows.names[row], "to": cols.names[col], "amount": _plain(amount), "cost": cost}
            for row, col, amount, cost in matching.routes
        ],
        "unmatched": {"from": unmatched(rows), "to": unmatched(cols)},
        "greedy": {"cost": matching.greedy_cost, "amount": _plain(matching.greedy_amount), "saving": matching.saving},
        "notes": [matching.reading, *matching.notes],
    }


def as_rows(matching: Matching) -> list[list[Any]]:
    """A header, the routes, and then whatever is unmatched, with an empty partner."""
    rows, cols, title = matching.rows, matching.cols, matching.cost_title
    table: list[list[Any]] = [[rows.title, cols.title, "amount", f"{title} each", title]]
    for row, col, amount, cost in matching.routes:
        table.append([rows.names[row], cols.names[col], _plain(amount), cost, _plain(amount) * cost])
    table += [[rows.names[k], "", _plain(left), "", ""] for k, left in rows.left_over.items()]
    table += [["", cols.names[k], _plain(left), "", ""] for k, left in cols.left_over.items()]
    return table if matching.has_masses else [[*row[:2], row[-1]] for row in table]


def _plain(amount: float) -> float:
    return int(amount) if float(amount).is_integer() else amount


def _count(count: float, noun: str) -> str:
    return f"{number(count, _TOTAL_DIGITS)} {noun}{'' if count == 1 else 's'}"


def _left_over(side: Side, mass_word: str | None, limit: int | None) -> str:
    shown = list(side.left_over.items())[: _NAMES_SHOWN if limit else None]
    names = ", ".join(f"{side.names[k]} ({number(left)})" if mass_word else side.names[k] for k, left in shown)
    if len(shown) < len(side.left_over):
        names += f" and {len(side.left_over) - len(shown)} more"
    if mass_word:
        return f"{mass_word} of {number(sum(side.left_over.values()), _TOTAL_DIGITS)}: {names}"
    return f"Unmatched ({side.title}): {names}"


def _against_greedy(matching: Matching) -> str:
    method = f"Giving each in turn its {'best' if matching.maximize else 'cheapest'} free choice"
    total, saving = number(matching.greedy_cost, _TOTAL_DIGITS), matching.saving
    if saving is None:
        amount = matching.greedy_amount
        done = f"moves {number(amount, _TOTAL_DIGITS)}" if matching.has_masses else f"makes {_count(amount, 'pair')}"
        if amount < matching.amount:
            return f"{method} gets stuck: it {done} only, for {total}, so the totals do not compare."
        return f"{method} {done} for {total}, which is worse when each one left out counts as the limit."
    if saving == 0:
        return f"{method} does just as well."
    share = f" ({saving / matching.greedy_cost:.1%})" if min(matching.cost, matching.greedy_cost) > 0 else ""
    verb = "gains" if matching.maximize else "saves"
    return f"{method} totals {total}; this {verb} {number(saving, _TOTAL_DIGITS)}{share}."
