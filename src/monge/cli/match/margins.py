"""The margins of a table of costs: supplies, demands and totals, which must never be taken for costs."""

import re
import shlex
from collections import Counter

import numpy as np

from monge.errors import InputError
from monge.table.names import words
from monge.table.numbers import Masked

_SUPPLY = "supply|supplies|capacity|capacities|stock|inventory|available|availability|production"
_DEMAND = "demands?|requirements?|required|needs?|needed|orders?"
_MARGIN = re.compile(
    rf"\b({_SUPPLY}|{_DEMAND}|quantity|qty|amount|slots|seats|quota|limit|(sub)?totals?|average|avg)\b|^(sum|mean)$"
)


def supply_title(titles: list[str]) -> str | None:
    return _last_if_called(_SUPPLY, titles)


def demand_title(titles: list[str]) -> str | None:
    return _last_if_called(_DEMAND, titles)


def _last_if_called(choices: str, titles: list[str]) -> str | None:
    """The last title, if it is one of these words with at most a unit in brackets."""
    return titles[-1] if re.fullmatch(rf"(total )?({choices})( ?[(\[].*)?", words(titles[-1])) else None


def check_no_margins(source: str, cells: Masked, row_titles: list[str], column_titles: list[str]) -> None:
    """Raise if what is about to be solved as costs may still hold amounts or totals."""
    row, column = _margin_title(row_titles), _margin_title(column_titles)
    if not row and not column and _balances(cells):
        row, column = row_titles[-1], column_titles[-1]
    doubts = [doubt for doubt in (("column", "--supply", column), ("row", "--demand", row)) if doubt[2]]
    if doubts:
        places = " and ".join(f"{kind} {title}" for kind, _, title in doubts)
        options = " ".join(f"{option} {shlex.quote(title)}" for _, option, title in doubts)
        raise InputError(
            f"{source}, {places} may hold amounts or totals, not costs. "
            f"Pass {options} for amounts or --all-costs for costs; remove totals."
        )


def _margin_title(titles: list[str]) -> str:
    """A title near an edge with a word for amounts that no other has: order 1 and order 2 are only names."""
    found = [match[0] if (match := _MARGIN.search(words(title))) else "" for title in titles]
    counts = Counter(found)
    edges = [k for k in (len(titles) - 1, len(titles) - 2, 0) if k >= 0]
    return next((titles[k] for k in edges if found[k] and counts[found[k]] == 1), "")


def _balances(cells: Masked) -> bool:
    """Whether the last row and column have one sum and meet in it or in the only gap, whatever they are called."""
    if min(cells.shape) < 3:
        return False
    row, column = (np.ma.filled(edge, 0).astype(float) for edge in (cells[-1, :-1], cells[:-1, -1]))
    if min(row.min(), column.min()) <= 0 or row.sum() != column.sum():
        return False
    corner = cells[-1, -1]
    return bool(np.ma.getmaskarray(cells).sum() == 1 if corner is np.ma.masked else corner == row.sum())
