"""Whether a table's first row holds names or data."""

import re
from itertools import pairwise

from monge.errors import InputError, option
from monge.table.headings import LABEL, hints
from monge.table.numbers import (
    could_be_ids,
    counts_up,
    form_a_series,
    has_leading_zero,
    is_gap,
    is_number,
    is_word,
    mostly_words,
)


def has_header(rows: list[list[str]], place: str) -> bool:
    """Decide from the first rows of a table, or raise where taking either side could give a wrong answer."""
    verdict = _verdict(rows[0], [list(column) for column in zip(*rows[1:], strict=True)])
    if verdict is None:
        start = ", ".join(rows[0][:4]) + (", ..." if len(rows[0]) > 4 else "")
        choices = f"{option('header', True)} or {option('header', False)}"
        raise InputError(f"{place} ({start}) may hold column names or data. Say which with {choices}.")
    return verdict


def names_groups(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether a row names groups of columns, as Sales above 2023 and 2024, which the next row tells apart."""
    starts = [k for k, name in enumerate(upper) if name and (k == 0 or name != upper[k - 1])]
    spans = [range(start, stop) for start, stop in pairwise([*starts, len(upper)])]
    groups = [span for span in spans if len(span) > 1 and all(lower[k] for k in span)]

    def holds_names(group: range) -> bool:
        names = [lower[k] for k in group]
        if len(set(names)) < len(names):
            return False
        if is_word(upper[group[0]]) and (len(groups) > 1 or not all(lower) or all(map(is_year, names))):
            return True
        return all(is_word(lower[k]) and not mostly_words(row[k] for row in below) for k in group)

    return bool(groups) and all(map(holds_names, groups))


def dates_columns(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether the row below some names gives the year of each, with one title for the first column between them."""
    years = lower[1:]
    if (upper[0] and lower[0]) or len(years) < 2 or not all(map(is_year, years)) or "2000" in years:  # a round amount
        return False
    are_consecutive = int(max(years)) - int(min(years)) < len(years)
    return are_consecutive and not any(is_year(cell) for row in below for cell in row[1:])


def is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", cell) is not None


def _verdict(first: list[str], below: list[list[str]]) -> bool | None:
    if not any(map(is_number, first)):
        return True
    if not below:
        return False
    corner, *others = first
    if any(map(is_word, others)):
        # Words above numbers are names, unless they are few enough to be typing errors.
        misfits = sum(is_word(cell) and not mostly_words(column) for cell, column in zip(first, below, strict=True))
        if misfits == 0:
            return _names_years(first, below)
        return True if not corner or misfits > sum(map(is_number, first)) else None
    if mostly_words(below[0]):
        return _above_row_names(corner, others, below)
    if not is_number(corner):
        return _above_row_ids(corner, others, below[0])
    return _all_numbers(first, below)


def _names_years(first: list[str], below: list[list[str]]) -> bool | None:
    """Whether the numbers of a row such as country,indicator,2000,2001 are the titles of columns of other numbers."""
    numbered = [(cell, column) for cell, column in zip(first, below, strict=True) if is_number(cell)]
    years = [cell for cell, column in numbered if is_year(cell) and not all(map(is_year, column))]
    if len(years) < len(numbered) or len(set(years)) < max(len(years), 2):
        return False
    return True if counts_up(years) else None


def _above_row_names(corner: str, others: list[str], below: list[list[str]]) -> bool | None:
    if not corner or (hints(corner, LABEL) and not form_a_series([corner, *below[0]])):
        return True
    if corner in below[0] or not could_be_ids(others) or form_a_series([corner, *below[0]]):
        return False
    if has_leading_zero(others) or (len(below[0]) > 1 and form_a_series(below[0])):
        return True
    return None


def _above_row_ids(corner: str, others: list[str], left: list[str]) -> bool | None:
    """Numbers may name both rows and columns, but a table without names may just start with a gap or an error."""
    if hints(corner, LABEL) or (counts_up(others) and counts_up(left)):
        return True
    if could_be_ids(others) and could_be_ids(left):
        return True if has_leading_zero(others + left) else None
    all_differ = all(len(set(cells)) == len(cells) and not any(map(is_gap, cells)) for cells in (others, left))
    return False if is_gap(corner) and not (all_differ and could_be_ids(left)) else None


def _all_numbers(first: list[str], below: list[list[str]]) -> bool | None:
    if could_be_ids(first) and has_leading_zero(first) and not any(map(has_leading_zero, below)):
        return True
    if counts_up(first) and len(below[0]) == len(first) > 2:  # a square table, if these are its columns' ids
        return None
    if len(set(first)) > 1 and all(map(is_year, first)) and not any(is_year(column[0]) for column in below):
        return None
    # pandas names its columns 0, 1, 2; a matrix of distances may start so too, but its diagonal goes on with 0.
    if len(first) > 1 and first == [str(k) for k in range(len(first))] and below[1][0] != "0":
        return None
    return False
