"""The reference's rules, held against other tables."""

import math

from monge.arrays.frames import Frame
from monge.comparison.results import BrokenRule
from monge.structure.checking import Breach, Rules
from monge.structure.inspection import inspect

MOST_COLUMNS = 200  # more are pixels or features, and take long to search


class RuleBook:
    """Finds the rules among a set of the reference's columns once, however many tables are checked."""

    def __init__(self, reference: Frame) -> None:
        self._reference = reference
        self._found: dict[tuple[str, ...], Rules] = {}

    def broken_by(self, other: Frame, names: list[str]) -> list[BrokenRule]:
        if (key := tuple(names)) not in self._found:
            found = inspect(self._reference.select(names))
            # A sequence is about the order of the rows, which a comparison ignores.
            self._found[key] = Rules([rule for rule in found.rules if rule.kind != "sequence"], found.types)
        breaches = filter(_is_worse, self._found[key].check(other).breaches)
        return [
            BrokenRule(str(rule), list(rule.columns), other.row_names(rows), len(rows), checked, len(rule.exceptions))
            for rule, rows, checked in sorted(((b.rule, b.rows, b.checked) for b in breaches), key=lambda b: -len(b[1]))
        ]


def _is_worse(breach: Breach) -> bool:
    """Whether a rule had no exceptions, or now has more than chance explains."""
    before, ratio = len(breach.rule.exceptions), breach.checked / max(breach.rule.checked, 1)
    return not before or len(breach.rows) - ratio * before > 3 * math.sqrt(ratio * (before + len(breach.rows)))
