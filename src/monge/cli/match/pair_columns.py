"""Telling a list of allowed pairs from a table of costs."""

import re
from argparse import Namespace

from monge.cli.match.problem import column_list, first_column, forbidding_marks, holds_names, is_id_column
from monge.errors import InputError
from monge.files import Table
from monge.files.header import is_id_title
from monge.table.names import words
from monge.table.numbers import form_a_series

_COST_TITLE = re.compile(
    r"\b(costs?|price|score|weight|distance|dist|km|miles|time|duration|eta|minutes|mins?|hours|seconds|value|profit)\b"
)
_SIDE_TITLE = re.compile(
    r"(to|target|dest|destination|dst|j|col|column|right|node|job|task|worker|driver|rider|order|customer|item|"
    r"machine|project|shift|store|vehicle)( ?id| 2| b)?"
)


def find_pair_columns(table: Table, args: Namespace) -> list[int] | None:
    """The two columns of names and the column of costs, or None if the file is a table of costs."""
    if args.pairs:
        columns = column_list(table, args.pairs)
        if len(columns) != 3:
            raise InputError("--pairs takes three columns, as in --pairs driver,job,minutes.")
        return columns
    if args.table or args.row_names is not None or len(table.columns) < 3 or table.row_names is False:
        return None
    start, titles = first_column(table), table.names
    columns = list(range(start, len(titles)))
    if form_a_series(table.header[start + 1 :] if table.header else []) and not holds_names(table, start + 1, args):
        return None
    # Two columns of text rule out a table of costs. Beyond the first few, looking would slow down wide tables.
    text = [k for k in columns[:12] if (table.holds_text(k) if k == 0 else holds_names(table, k, args))]
    numeric = [k for k in columns if k not in text]
    titled = [k for k in numeric if _COST_TITLE.search(words(titles[k])) and not is_id_column(titles[k])]
    cost = titled[0] if len(titled) == 1 else (numeric or columns)[-1]
    if len(text) > 2 and titled:
        text = [k for k in text if k < cost] if text[1] < cost else text  # remarks may follow the cost
    sides = text if len(text) == 2 else [k for k in columns if k != cost]
    ask = f"name a list's columns with --pairs FROM,TO,COST (from {', '.join(titles[:12])})"
    if text not in ([], [start]):
        if len(sides) == 2 and (len(numeric) == 1 or len(titled) == 1 or len(columns) == 3):
            return [*sides, cost]
        raise InputError(
            f"{table.source} has text in column {titles[text[-1]]}. "
            f"If a word there forbids a pair, pass --forbid WORD; else remove the column, or {ask}."
        )

    # The second side, if this is a list, goes by numbers.
    first, second = table.text(sides[0]), table.text(sides[1])
    ids = set(second if text else first + second) - {"", *forbidding_marks(args)}
    if not all(name.removesuffix(".0").isdecimal() for name in ids):
        return None
    repeats = [len(set(names)) < len(table) for names in (first, second)]
    if table.header is None and not text:
        looks_listed = len(columns) == 3 and len(table) > 3 and all(repeats)
    else:
        looks_listed = repeats[0] and len(columns) == 3
    looks_listed = looks_listed and len(set(zip(first, second, strict=True))) == len(table)
    second_title = titles[sides[1]]
    names_a_side = is_id_title(second_title) or is_id_column(second_title) or _SIDE_TITLE.fullmatch(words(second_title))
    # A column called Miles may be a person's, so its title alone does not make a list.
    titled_as_list = len(titled) == 1 and (names_a_side or looks_listed)
    if len(columns) == 3 and (titled_as_list or (is_id_column(second_title) and not is_id_column(titles[cost]))):
        return [*sides, cost]
    if looks_listed or names_a_side or 0 < len(titled) < len(numeric) - (not text):
        raise InputError(f"{table.source} may be a list of pairs or a table of costs. Pass --table, or {ask}.")
    return None
