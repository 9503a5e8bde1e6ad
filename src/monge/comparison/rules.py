"""The reference's rules, held against other tables."""

from scipy.special import bdtrc

from monge.comparison.results import BrokenRule
from monge.structure.checking import Breach, Rules
from monge.structure.inspection import inspect
from monge.table.frame import Frame

MOST_COLUMNS = 200  # more are pixels or features, and take long to search
_FALSE_ALARMS = 0.01  # for all rules together
_ROWS_AN_ENTRY = 20  # that make a lookup a definition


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
        rules = self._found[key]
        breaches = [each for each in rules.judge(other).breaches if _chance(each) * len(rules.rules) < _FALSE_ALARMS]
        return [
            BrokenRule(str(rule), list(rule.columns), other.row_names(rows), len(rows), checked, len(rule.exceptions))
            for rule, rows, checked in sorted(((b.rule, b.rows, b.checked) for b in breaches), key=lambda b: -len(b[1]))
        ]


def _chance(breach: Breach) -> float:
    """That so many of both tables' breaches fall to the other table, if the two come from one source.

    An ordering or a constant may hold only because its exceptions are rare. A definition that never failed does not.
    """
    rule = breach.rule
    # A lookup is fitted: the first row with a key cannot break it, and of two that disagree only one does.
    entries, before = (rule.numbers, 2 * len(rule.exceptions)) if rule.kind == "lookup" else (0, len(rule.exceptions))
    defines = rule.target is not None and rule.kind != "constant" and rule.checked >= _ROWS_AN_ENTRY * max(entries, 1)
    if defines and not before:
        return 0.0
    share = breach.checked / (breach.checked + max(rule.checked - entries, 0))
    return float(bdtrc(len(breach.rows) - 1, len(breach.rows) + before, share))
