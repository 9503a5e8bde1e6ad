"""Terms: products of powers of variables and of their logarithms. An equation is a few terms that sum to zero."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monge.arrays import Floats


class Atom(NamedTuple):
    variable: int
    function: str = ""  # or "log", "log1p" or "sqrt"


Term = tuple[tuple[Atom, int], ...]
Part = tuple[tuple[int, Term], ...]  # terms with signs, under one coefficient
ONE: Term = ()


@lru_cache(1 << 16)
def term(*variables: int, function: str = "") -> Term:
    return product(*(((Atom(variable, function), 1),) for variable in variables))


def product(*terms: Term) -> Term:
    powers: Counter[Atom] = Counter()
    for each in terms:
        for atom, power in each:
            powers[atom] += power
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def inverse(each: Term) -> Term:
    return tuple((atom, -power) for atom, power in each)


def common_factor(terms: list[Term]) -> Term:
    powers = [dict(each) for each in terms]
    atoms = {atom for each in powers for atom in each}
    return product(tuple((atom, min(each.get(atom, 0) for each in powers)) for atom in atoms))


def alone(each: Term) -> Part:
    return ((1, each),)


def variables_of(*parts: Part) -> list[int]:
    return sorted({atom.variable for part in parts for _, each in part for atom, _ in each})


def is_linear(parts: list[Part]) -> bool:
    return all(part == alone(term(*variables_of(part)[:1])) for part in parts)


class Evaluator:
    """The values of parts from those of the variables, and how far rounding may have moved them."""

    def __init__(self, values: Floats | Mapping[int, Floats], errors: Floats) -> None:
        self.values, self.errors = values, errors

    def __call__(self, parts: list[Part]) -> tuple[Floats, Floats]:
        values, errors = np.zeros((2, len(parts), self.errors.shape[1]))
        for k, part in enumerate(parts):
            for sign, each in part:
                value, error = self._term(each)
                values[k] += sign * value
                errors[k] += error
        unusable = ~(np.abs(values) + errors < 1e150)
        values[unusable], errors[unusable] = np.nan, 0
        return values, errors

    def _term(self, each: Term) -> tuple[Floats | float, Floats | float]:
        value: Floats | float = 1.0
        error: Floats | float = 0.0
        for atom, power in each:
            factor, play = self._atom(atom)
            if power < 0:
                factor, play = 1 / factor, play / factor**2
            for _ in range(abs(power)):
                value, error = value * factor, np.abs(value) * play + (np.abs(factor) + play) * error
        return value, error

    def _atom(self, atom: Atom) -> tuple[Floats, Floats]:
        values, errors = self.values[atom.variable], self.errors[atom.variable]
        match atom.function:
            case "log":  # of the size, so that a product of signed columns shows too
                return np.log(np.abs(values)), errors / np.abs(values) + 1e-15
            case "log1p":
                return np.log1p(values), errors / (1 + values) + 1e-15
            case "sqrt":
                return np.sqrt(values), np.sqrt(values + errors) - np.sqrt(values) + 1e-15 * np.sqrt(values)
        return values, errors
