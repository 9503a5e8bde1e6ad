"""The parts of a rule's JSON. A key that is not known is an error, or a misspelling would switch a check off."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, get_args

from monge.errors import InputError
from monge.table.cells import cells_from_json, cells_to_json
from monge.table.column import Column, Kind
from monge.table.precision import Precision


def check_keys(fields: Any, known: Collection[str]) -> None:
    if not isinstance(fields, dict):
        raise InputError(f"{fields!r} stands where keys in braces belong.")
    for key in fields:
        if key not in known:
            close = get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys here are {', '.join(known)}."
            raise InputError(f"There is no key {key!r}. {advice}")


def read_precision(fields: dict[str, Any]) -> Precision:
    check_keys(fields, ("step", "digits", "noise"))
    for key, value in fields.items():
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise InputError(f"{key!r} needs a number from 0 up, and is {value!r}.")
    return Precision(**fields)


def read_cells(name: str, kind: str, values: Any) -> Column:
    if kind not in get_args(Kind):
        raise InputError(f"There is no type {kind!r}. The types are {', '.join(get_args(Kind))}.")
    if not isinstance(values, list | tuple):
        raise InputError(f"The values of {name!r} need square brackets.")
    return cells_from_json(name, {"type": kind, "values": values or [None]}).take(slice(len(values)))


def read_named_cells(fields: dict[str, Any]) -> Column:
    check_keys(fields, ("column", "type", "values"))
    if not fields["values"]:
        raise InputError(f"It lists no values of {fields['column']!r}.")
    return read_cells(fields["column"], fields["type"], fields["values"])


def named_cells(cells: Column) -> dict[str, Any]:
    return {"column": cells.name, **cells_to_json(cells)}
