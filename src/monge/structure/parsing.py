"""Reading a formula's text into a tree. The grammar has arithmetic and a few functions, and nothing runs as code."""

import math
import re
from functools import lru_cache

import numpy as np

from monge.errors import InputError
from monge.structure.expressions import FUNCTIONS, Expression, Name, Number
from monge.table.calendar import PARTS, UNITS

_BARE = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>\d+\.?\d*(?:[eE][+-]?\d+)?)(?:\s+(?P<unit>{"|".join(UNITS)})s?\b)?
        | '(?P<time>[^']*)' | `(?P<quoted>(?:[^`]|``)*)` | (?P<call>\w+)\( | (?P<bare>{_BARE}) | (?P<sign>[-+*/^()=])
    )""",
    re.VERBOSE,
)
_MOST_TOKENS = 250  # keeps the tree within Python's depth of recursion


def spell(name: Name | str) -> str:
    """A column as a formula names it: in backquotes unless it is a plain word."""
    if isinstance(name, Name):
        return f"{name.part}({spell(name.column)})" if name.part else spell(name.column)
    return name if re.fullmatch(_BARE, name) and name != "pi" else "`" + name.replace("`", "``") + "`"


@lru_cache(1024)
def parse(text: str) -> tuple[Expression, ...]:
    """The sides of an equation, or one expression."""
    parser = _Parser(text)
    sides = [parser.sum()]
    while parser.take("="):
        sides.append(parser.sum())
    if parser.tokens:
        raise parser.error("an operator")
    return tuple(sides)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[re.Match[str]] = []
        position = 0
        while position < len(text.rstrip()):
            token = _TOKEN.match(text, position)
            if token is None or len(self.tokens) == _MOST_TOKENS:
                raise InputError(f"The formula {text[:200]!r} cannot be read from {text[position:][:20]!r} on.")
            self.tokens.append(token)
            position = token.end()

    def error(self, wanted: str) -> InputError:
        place = f"before {self.tokens[0][0].strip()!r}" if self.tokens else "at its end"
        return InputError(f"The formula {self.text!r} needs {wanted} {place}.")

    def take(self, signs: str) -> str:
        found = self.tokens and self.tokens[0]["sign"] in tuple(signs)
        return self.tokens.pop(0)["sign"] if found else ""

    def sum(self) -> Expression:
        total = self.product()
        while sign := self.take("+-"):
            total = Expression(sign, total, self.product())
        return total

    def product(self) -> Expression:
        total = self.power()
        while sign := self.take("*/"):
            total = Expression(sign, total, self.power())
        return total

    def power(self) -> Expression:
        if self.take("-"):
            return Expression("negative", self.power())
        base = self.atom()
        return Expression("^", base, self.power()) if self.take("^") else base

    def atom(self) -> Expression:
        if not self.tokens or self.tokens[0]["sign"] not in (None, "("):
            raise self.error("a number or a column")
        token = self.tokens.pop(0)
        if token["number"]:
            return Number(float(token["number"]) * UNITS.get(token["unit"], 1), token["number"])
        if token["time"] is not None:
            return Number(seconds_of(token["time"]), token["time"])
        if token["quoted"] is not None:
            return Name(token["quoted"].replace("``", "`"))
        if token["bare"]:
            return Number(math.pi, "pi") if token["bare"] == "pi" else Name(token["bare"])
        inner, call = self.sum(), token["call"]
        if not self.take(")"):
            raise self.error("a closing bracket")
        if call in PARTS and isinstance(inner, Name) and not inner.part:
            return Name(inner.column, call)
        if call and call not in FUNCTIONS:
            known = f"{', '.join(FUNCTIONS)} and, of a column of times, {', '.join(PARTS)}"
            raise InputError(f"The formula {self.text!r} calls {call}. The functions are {known}.")
        return Expression(call, inner) if call else inner


def seconds_of(time: str) -> float:
    """Seconds since 1970 for an ISO time, or since midnight for a time of day."""
    moment = np.datetime64(f"1970-01-01 {time}" if time[2:3] == ":" else time, "us")
    return float(moment.astype(np.int64)) / 1e6
