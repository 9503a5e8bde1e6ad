"""The simplest constants that fit a relation: 2.54 and not 2.5399, a third and not 0.3333."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monge.structure.expressions import Expression, Number
from monge.structure.search.fitting import Relation, regress
from monge.table.calendar import UNITS, spell_time

# Bytes; and pounds, ounces, feet, miles, gallons, calories and knots in metric units, all exact by definition.
_FACTORS = "1024 1048576 1073741824 0.45359237 28.349523125 0.3048 1.609344 1609.344 3.785411784 4.184 1.852"


class Constant(NamedTuple):
    """A number whose size is written as top / bottom. An empty text stands for 1."""

    value: float
    top: str = ""
    bottom: str = ""

    @property
    def bits(self) -> float:
        return text_bits(self.top) + text_bits(self.bottom) + 1.5 * bool(self.bottom)

    def negated(self) -> "Constant":
        return self._replace(value=-self.value)


_UNIT_FACTORS = [
    each for text in _FACTORS.split() for each in (Constant(float(text), text), Constant(1 / float(text), "", text))
]


class Slack(NamedTuple):
    """By how much simple constants may raise the squared residual: shares of itself, and of rounding's bound."""

    of_residual: float
    of_rounding: float


# From the interval that a part's weight may lie in, and the weights settled so far, to a constant.
Speller = Callable[[float, float, Mapping[int, Constant]], Constant]


@lru_cache(4096)
def text_bits(text: str) -> float:
    """The length of the description of a constant."""
    if not text or text == "0":
        return 0.0
    if re.match(r"'?\d\d(:|\d\d-)", text):
        return 4.0 + len(text)
    if text in _FACTORS.split():
        return 9.0
    if " * " in text:
        return sum(map(text_bits, text.split(" * ")))
    mantissa, _, exponent = text.split(" ")[0].partition("e")
    digits = mantissa.replace(".", "").strip("0")
    zeros = mantissa.removeprefix("0.").count("0") - digits.count("0") + abs(int(exponent or 0))
    per_zero = 0.9 if mantissa.startswith("0") or "-" in exponent else 0.4  # people would rather write 200 than 0.005
    return 6.0 if text == "pi" else 1 + 3.32 * (len(digits) - 0.4 * (digits == "1")) + per_zero * min(zeros, 8)


def constant_bits(expression: Expression) -> float:
    return sum(text_bits(node.text) for node in expression.nodes if isinstance(node, Number))


def shortest(low: float, high: float) -> float:
    """The number with the fewest digits in an interval, and nearest to its middle."""
    if low <= 0 <= high:
        return 0.0
    if not math.isfinite(middle := low / 2 + high / 2):
        raise OverflowError("a constant past float64")
    ten = math.copysign(10.0 ** min(round(math.log10(abs(middle))), 308), middle)
    options = (ten, *(float(f"{middle:.{digits}e}") for digits in range(16)))
    return next((option for option in options if low <= option <= high), middle)


def digits(value: float) -> str:
    if not math.isfinite(size := abs(float(value))):
        raise OverflowError("a constant past float64")
    return "" if size == 1 else repr(size).removesuffix(".0")


def decimal(low: float, high: float, _: object = None) -> Constant:
    value = shortest(low, high)
    return Constant(value, digits(value))


def simplest(low: float, high: float, _: object = None) -> Constant:
    """A decimal, its reciprocal, a small fraction, or a small fraction of pi."""
    best = decimal(low, high)
    if best.value in (0, 1, -1):
        return best
    options = [best]
    divisor = shortest(1 / high, 1 / low)
    if abs(divisor) > 1 or not best.top.isdigit():
        options.append(Constant(1 / divisor, "", digits(divisor)))
    for unit, word, largest in ((1.0, "", 12), (math.pi, "pi", 4), (math.pi / 180, "pi", 1)):
        above, below = _nearest_fraction((low / 2 + high / 2) / unit, largest)
        if low <= (value := above / below * unit) <= high and abs(above) < (100 if largest > 1 else 2):
            top = " * ".join(filter(None, [digits(above), word]))
            options.append(Constant(value, top, digits(below) if largest > 1 else "180"))
    options += [each for each in _UNIT_FACTORS if low <= each.value <= high]
    if abs(best.value) < 0.1 and best.value == 1 / divisor and digits(divisor).strip("0") == "1":
        return options[1]  # people write / 100
    return min(options, key=lambda option: option.bits)


def _nearest_fraction(value: float, largest_denominator: int) -> tuple[int, int]:
    """As `Fraction.limit_denominator`, which takes several times as long."""
    value = min(max(value, -1e15), 1e15)  # so that no multiple overflows
    misses = [abs(round(value * below) / below - value) for below in range(1, largest_denominator + 1)]
    below = misses.index(min(misses)) + 1
    return round(value * below), below


def _spans(low: float, high: float) -> Iterator[Constant]:
    for unit, seconds in reversed(UNITS.items()):
        count = shortest(low / seconds, high / seconds)
        if count == round(count) or unit == "microsecond":
            yield Constant(count * seconds, f"1 {unit}" if abs(count) == 1 else f"{digits(count)} {unit}s")


def _span_bits(constant: Constant) -> float:
    return constant.bits + 4 * ("week" in constant.top + constant.bottom)


def span(low: float, high: float, _: object = None) -> Constant:
    """A duration, as in 30 days."""
    return min(_spans(low, high), key=_span_bits)


def rate(low: float, high: float, _: object = None) -> Constant:
    """An amount for each unit of time, as in 50 / 1 day."""
    if low <= 0 <= high:
        return Constant(0.0, "0")
    options = [Constant(1 / each.value, "", each.top) for each in _spans(1 / high, 1 / low)]
    for unit, seconds in UNITS.items():
        amount = shortest(low * seconds, high * seconds)
        options.append(Constant(amount / seconds, digits(amount), f"1 {unit}"))
    return min(options, key=_span_bits)


def moment(low: float, high: float, _: object = None) -> Constant | None:
    """A time, as round as can be, if a calendar holds it."""
    middle = low / 2 + high / 2
    rounded = (round(middle / unit) * unit for unit in (86400, 3600, 60, 1, 1e-3))
    value = next((each for each in rounded if low <= each <= high), middle)
    return Constant(value, f"'{spell_time(value)}'") if -3e10 < value < 2e11 else None


def through(forward: Callable[[float], float], back: Callable[[float], float], spell: Speller = simplest) -> Speller:
    """Spell a monotonic function of the weight, and keep the weight as the value."""

    def speller(low: float, high: float, settled: Mapping[int, Constant]) -> Constant:
        found = spell(*sorted((forward(low), forward(high))), settled)  # type: ignore[call-arg, arg-type]
        return found._replace(value=back(found.value))

    return speller


def snap(
    relation: Relation, unit: int, spellers: Mapping[int, tuple[int, Speller]], slack: Slack
) -> dict[int, Constant]:
    """Weights under which the other parts sum to the part `unit`, with a squared residual near the least.

    Weights are settled one by one, in the stages that `spellers` gives, the simplest first, and the rest fitted again.
    """
    root, free = relation.root, list(spellers)
    pivot = root[:, unit]
    settled: dict[int, Constant] = {}
    budget = None
    while free:
        weights, stiffness, miss = regress(root[:, free], pivot)
        if budget is None:
            chance = (9 + len(free)) / max(relation.rows - len(free), 1)
            noise = float(1e-13 * np.linalg.norm(root[:, free], axis=0) @ np.abs(weights)) ** 2 * slack.of_residual
            budget = miss * (1 + slack.of_residual + chance) + noise + slack.of_rounding * relation.rows
        room = np.sqrt(max(budget - miss, 1e-4 * budget)) / stiffness
        stage = min(spellers[k][0] for k in free)
        options = {
            k: spellers[k][1](float(weight - reach), float(weight + reach), settled)
            for k, weight, reach in zip(free, weights, room, strict=True)
            if spellers[k][0] == stage
        }
        k = min(options, key=lambda k: options[k].bits)
        settled[k] = options[k]
        pivot = pivot - options[k].value * root[:, k]
        free.remove(k)
    return settled
