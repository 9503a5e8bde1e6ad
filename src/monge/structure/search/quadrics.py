"""A relation of the second degree, left unsolved."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from monge.structure.search.constants import Constant, Speller, decimal, digits, simplest, snap, through
from monge.structure.search.phrasing import Phrasing
from monge.structure.search.terms import ONE, alone, term
from monge.structure.search.wording import Summand, join


def quadrics(phrasing: Phrasing) -> Iterator[str]:
    """With the squares completed, if no product of two columns is in the way."""
    parts = phrasing.relation.parts
    degrees = {k: sum(power for _, power in each) for k, _, each in phrasing.terms}
    squares = {v: parts.index(alone(term(v, v))) for v in phrasing.variables if alone(term(v, v)) in parts}
    if not squares or max(degrees.values()) > 2 or any(a.function for _, _, each in phrasing.terms for a, _ in each):
        return
    may_be_lines = len(phrasing.variables) == 2 and 1 not in degrees.values()
    crossed = len(squares) < sum(degree == 2 for degree in degrees.values())
    lines = {v: parts.index(alone(term(v))) for v in squares if alone(term(v)) in parts and not crossed}
    for unit in list(squares.values())[:3]:
        with suppress(OverflowError, ZeroDivisionError):
            text = _quadric(phrasing, unit, squares, lines, degrees)
            if not (may_be_lines and text.endswith(" = 0")):
                yield text


def _quadric(
    phrasing: Phrasing, unit: int, squares: dict[int, int], lines: dict[int, int], degrees: dict[int, int]
) -> str:
    def bend(settled: Mapping[int, Constant], variable: int) -> float:
        return -1.0 if squares[variable] == unit else settled[squares[variable]].value or 1e-300

    def centre_of(variable: int) -> Speller:
        def spell_centre(low: float, high: float, settled: Mapping[int, Constant]) -> Constant:
            twice = 2 * bend(settled, variable)
            return through(lambda weight: weight / twice, lambda shift: shift * twice, decimal)(low, high, settled)

        return spell_centre

    def absorbed(settled: Mapping[int, Constant]) -> float:
        return sum(settled[k].value ** 2 / (4 * bend(settled, variable)) for variable, k in lines.items())

    def radius(low: float, high: float, settled: Mapping[int, Constant]) -> Constant:
        return decimal(low - absorbed(settled), high - absorbed(settled))

    spellers: dict[int, Speller] = {k: centre_of(variable) for variable, k in lines.items()}
    spellers |= {} if phrasing.constant is None else {phrasing.constant: radius}
    staged = {k: (-degree, spellers.get(k, simplest)) for k, degree in degrees.items() if k != unit}
    weights = snap(phrasing.relation, unit, staged, phrasing.slack) | {unit: Constant(-1.0)}
    right = weights[phrasing.constant].value if phrasing.constant is not None else float(f"{-absorbed(weights):.12g}")
    shifted = {
        variable: f"({phrasing.name(variable)} {'+' if shift > 0 else '-'} {weights[k].top or 1})"
        for variable, k in lines.items()
        if (shift := weights[k].value * bend(weights, variable))
    }
    hidden = [ONE, *(term(variable) for variable in lines)]
    left = [Summand(constant.negated(), each) for constant, each in phrasing.summands(weights) if each not in hidden]
    return f"{phrasing.writer(shifted=shifted).sum(left)} = {join([(right, digits(right) or '1')])}"
