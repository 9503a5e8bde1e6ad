"""Which character separates the cells of delimited text."""

import re
from collections import Counter
from itertools import chain, pairwise

from monge.errors import InputError, option
from monge.table.numbers import has_leading_zero, is_number, is_word, mostly_words, plain_number

_SEPARATORS = "\t,;| "
_NEVER_IN_TEXT = "\x1f"
_QUOTED_CELL = re.compile(rf'"(?<![^\n{_SEPARATORS}]")[^"]*(?:""[^"]*)*"')
_QUOTED = "\ue000"  # stands for a quoted cell, whose content tells nothing of the separator
_LEFT_UNSPLIT = re.compile(rf"[;\t|]|,(?! )|^[-\d.,]+ [-\d., ]+$|.{_QUOTED}|{_QUOTED}.")
_SIGN_APART = re.compile(r"^[^-+\d ]+ |\d [^-+\d ]+$")  # as in € 5 or 12 %
_CELLS_JUDGED_IN_A_ROW = 50

Rows = list[list[str]]


def find_separator(sample: str, source: str, decimal: str | None) -> str:
    """The separator that splits the first lines most evenly and cleanly, or one that they lack if they are a column."""
    text = _QUOTED_CELL.sub(_QUOTED, sample)
    lines = [line.strip(" ") for line in text.split("\n") if line.strip() and not line.startswith("# ")]
    scores = {mark: _score(lines, mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or _is_one_column(lines, best, decimal):
        return next(mark for mark in ",;\t|" + _NEVER_IN_TEXT if mark not in "".join(lines) and mark != decimal)
    rivals = [mark for mark, score in scores.items() if score == scores[best] and mark not in (best, " ")]
    if rivals and best != "\t":  # cells seldom hold a tab
        raise InputError(
            f"{source} has no clear separator between its cells. Name it, as in {option('separator', ';')}."
        )
    return best


def _split(lines: list[str], mark: str) -> Rows:
    """The cells of those lines that have the mark."""
    return [re.split(" +", line) if mark == " " else line.split(mark) for line in lines if mark in line]


def _score(lines: list[str], mark: str) -> int:
    """A line earns a point for being split, one for the usual number of cells, and one if its cells look whole."""
    rows = _split(lines, mark)
    even = max(Counter(map(len, rows)).values())
    clean = sum(not any(map(_is_unsplit, row[:_CELLS_JUDGED_IN_A_ROW])) for row in rows)
    if mark == " " and even < len(lines) and 2 * clean < len(rows):  # any text has spaces
        return 0
    return len(rows) + even + clean


def _is_unsplit(cell: str) -> bool:
    cell = cell.lstrip().rstrip(" ")
    return _LEFT_UNSPLIT.search(cell) is not None and (cell.endswith(",") or not is_number(cell))


def _is_one_column(lines: list[str], mark: str, decimal: str | None) -> bool:
    """Whether the mark lies within cells, as in 1,5 or New York or Lee, Ann."""
    marked = [line for line in lines if mark in line]
    split = _split(lines, mark)
    widths = set(map(len, split))
    is_block = len(widths) == 1 and widths != {2} and not has_leading_zero(chain(*split))  # as 100,200,300
    if not is_block and all(plain_number(line, decimal) if decimal else is_number(line) for line in marked):
        return mark == decimal or len(marked) < len(lines)

    has_heading = mark not in lines[0]  # or it is a title, above a table
    if mark == " ":
        if len(lines) > 1 and all(is_number(line) and _SIGN_APART.search(line) for line in lines[1:]):
            return True
        starts_full = not has_heading and len(split[0]) == max(widths) and any(map(is_number, chain(*split)))
        return not (starts_full or _QUOTED in lines[-1].split()[:-1] or _looks_like_a_table(split))
    if not has_heading or _looks_like_a_table(split):
        return False
    is_prose = all(line.count(mark) == line.count(mark + " ") for line in marked)
    below_title = lines[lines.index(marked[0]) : lines.index(marked[-1]) + 1]
    return is_prose or len(marked) == 1 or not all(mark in line for line in below_title)


def _looks_like_a_table(rows: Rows) -> bool:
    """Whether numbers stand side by side, or fill a column below a row of names."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if 2 * sum(any(map(all, pairwise(map(is_number, row)))) for row in rows) >= len(rows):
        return True
    names, *below = [row for row in rows if len(row) == len(rows[-1])]
    columns = zip(names, *below, strict=True)
    return any(is_word(name) and any(map(is_number, cells)) and not mostly_words(cells) for name, *cells in columns)
