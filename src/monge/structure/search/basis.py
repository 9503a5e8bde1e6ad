"""An independent set of rules: each determines a column of its own, and none depends on its own result."""

from collections import Counter, defaultdict
from dataclasses import replace

from monge.structure.rules import Rule
from monge.structure.search.bits import Found


class Basis:
    def __init__(self) -> None:
        self.offered: list[Found] = []
        self.chosen: dict[str, Found] = {}  # by target

    def choose(self, offered: list[Found]) -> None:
        """Choose afresh from all that was ever offered, cheapest first. An equation may get another target."""
        if not offered:
            return
        self.offered += offered
        kept: list[Found] = []
        used: set[str] = set()
        by_column = defaultdict(list)
        for found in self.offered:
            for name in found.rule.columns:
                by_column[name].append(found)
        for found in sorted(self.offered, key=lambda found: found.cost):
            if any(_outdoes(other, found) for other in by_column[found.rule.columns[0]]):
                continue
            if set(found.rule.solvable) - used or _targets([each.rule for each in (*kept, found)]):
                kept.append(found)
                used.update(found.rule.columns)
        targets = _targets([found.rule for found in kept]) or {}
        self.chosen = {
            target: kept[k]._replace(rule=replace(kept[k].rule, target=target)) for k, target in sorted(targets.items())
        }

    def add(self, found: Found) -> bool:
        """Take one more rule if it fits beside those chosen, as they are."""
        target = str(found.rule.target)
        if target in self.chosen or self.dependants(target) & set(found.rule.sources):
            return False
        self.chosen[target] = found
        return True

    def dependants(self, column: str) -> set[str]:
        """The columns that are filled in from this one, in any number of steps."""
        reached: set[str] = set()
        latest = {column}
        while latest:
            latest = {
                name for name, found in self.chosen.items() if not latest.isdisjoint(found.rule.sources)
            } - reached
            reached |= latest
        return reached


def _outdoes(better: Found, found: Found) -> bool:
    """Whether one equation only approximates another: on the same columns, or as the same sum less a rare term."""
    columns, others = set(found.rule.columns), set(better.rule.columns)
    if columns == others:
        return better.sharpness > found.sharpness + 3 > 3 and better.bits < found.bits + 30
    if found.is_exact or not columns < others:
        return False
    own, full = found.rule.undetermined, better.rule.undetermined
    ratios = [slope / full[name] for name, slope in own.items()] if own and full else []
    return bool(ratios) and max(ratios) - min(ratios) < 1e-9 * abs(ratios[0])


def _targets(rules: list[Rule]) -> dict[int, str] | None:
    """A column for each rule such that they can be filled in some order, if there is one.

    The rule to be filled last has a column that no other rule mentions. Taking it away loses no solution.
    """
    mentions = Counter(name for rule in rules for name in rule.columns)
    left, targets = dict(enumerate(rules)), {}
    while left:
        ready = {k: rule.solvable[0] for k, rule in left.items() if mentions[rule.solvable[0]] == 1}
        if not ready:
            others = ((k, name) for k, rule in reversed(left.items()) for name in rule.solvable if mentions[name] == 1)
            if (other := next(others, None)) is None:
                return None
            ready = dict([other])
        targets.update(ready)
        for k in ready:
            mentions.subtract(left.pop(k).columns)
    return targets
