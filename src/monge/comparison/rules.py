"""The reference's rules, held against other tables."""

from scipy.special import bdtrc

from monge.comparison.pooling import Pooling
from monge.comparison.results import UNCHECKED_RULES, BrokenRule, Note
from monge.structure.checking import Breach, Rules
from monge.structure.inspection import MOST_COLUMNS, inspect
from monge.table.schema import Schema

_MOST_COLUMNS_UNASKED = 200  # more are pixels or features, and take long to search
_FEWEST_ROWS = 10  # that can show a rule
_FALSE_ALARMS = 0.01  # for all rules together
_ROWS_AN_ENTRY = 20  # that make a lookup a definition


class RuleBook:
    """Finds the rules among a set of the reference's columns once, however many tables are checked."""

    def __init__(self, is_gate: bool) -> None:
        self._is_gate = is_gate
        self._found: dict[tuple[str, ...], Rules] = {}

    def check(self, pooling: Pooling) -> tuple[list[BrokenRule], list[Note]]:
        """The rules that the other side breaks, and why some or all could not be checked."""
        reference, other = pooling.reference, pooling.other
        names = [field.name for field in pooling.schema if not field.names_rows and field.name not in reference.vectors]
        if not self._is_gate:  # a gate must not pass because a rule's column is gone
            compared = {name for feature in pooling.pool.features for name in feature.flags or [feature.name]}
            names = [name for name in names if name in compared and not pooling.pool.is_identical]
        if len(names) > (most := MOST_COLUMNS if self._is_gate else _MOST_COLUMNS_UNASKED):
            return [], [Note(None, UNCHECKED_RULES, f"No rules were sought, since there are over {most:,} columns.")]
        if self._is_gate and (not names or len(reference.frame) < _FEWEST_ROWS):
            lack = f"under {_FEWEST_ROWS} rows" if names else "no columns but vectors and identifiers"
            return [], [Note(None, UNCHECKED_RULES, f"No rules were sought, since {reference.name} has {lack}.")]
        if not names:
            return [], []
        rules = self._rules_among(names, pooling)
        check = rules.judge(other.frame)
        breaches = [each for each in check.breaches if _chance(each) * len(rules.rules) < _FALSE_ALARMS]
        broken = [
            BrokenRule(
                rule=str(each.rule),
                columns=list(each.rule.columns),
                rows=other.frame.row_names(each.rows),
                count=len(each.rows),
                checked=each.checked,
                exceptions=len(each.rule.exceptions),
            )
            for each in sorted(breaches, key=lambda each: -len(each.rows))
        ]
        return broken, [
            Note(name, UNCHECKED_RULES, f"its rules cannot be checked in {other.name}, where it {fault}.")
            for name, fault in check.unusable.items()
        ]

    def _rules_among(self, names: list[str], pooling: Pooling) -> Rules:
        if (key := tuple(names)) not in self._found:
            types = {name: word for name, word in pooling.types.items() if name in names}
            found = inspect(Schema(pooling.reference.frame.select(names), types))
            # A sequence is about the order of the rows, which a comparison ignores.
            self._found[key] = Rules([rule for rule in found.rules if rule.kind != "sequence"], found.types)
        return self._found[key]


def _chance(breach: Breach) -> float:
    """That so many of both tables' breaches fall to the other table, if the two come from one source.

    An ordering or a constant may hold only because its exceptions are rare. A definition that never failed does not.
    """
    rule = breach.rule
    entries = 0
    exceptions = len(rule.exceptions)
    if rule.kind == "lookup":  # it is fitted: a key's first row cannot break it, and of two that disagree only one does
        entries = rule.numbers
        exceptions *= 2
    defines = rule.target is not None and rule.kind != "constant" and rule.checked >= _ROWS_AN_ENTRY * max(entries, 1)
    if defines and not exceptions:
        return 0.0
    share = breach.checked / (breach.checked + max(rule.checked - entries, 0))
    return float(bdtrc(len(breach.rows) - 1, len(breach.rows) + exceptions, share))
