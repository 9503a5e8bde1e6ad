"""From the rules that `inspect` finds to those that a model keeps, with nothing in them that singles out a row."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from monge.arrays.columns import Column
from monge.arrays.frames import Frame
from monge.generate.tables.formats import Role, counts_of, guess_role, named_as_identifier, rare_share
from monge.generate.tables.habits import FEWEST_ROWS
from monge.structure.cells import codes_among
from monge.structure.rules import Case, Formula, Gaps, Lookup, Rule, Sequence
from monge.structure.rules.equations import Equation


def choose_roles(frame: Frame, rules: list[Rule], asked: Mapping[str, Role]) -> dict[str, Role]:
    roles = {column.name: guess_role(column) for column in frame}
    for rule in rules:
        for name in rule.columns:
            alone = sum(name in other.columns for other in rules) == 1
            counts_rows = isinstance(rule, Sequence) and alone and _is_counter(rule, frame)
            if counts_rows:
                roles[name] = "identifier"
            elif rule.is_arithmetic and rule.target and roles[name] == "identifier":
                roles[name] = "identifier" if named_as_identifier(frame[name]) else "number"
    for rule in rules:
        for key in rule.keys if isinstance(rule, Lookup) else ():
            # Any other value would have no entry. In bands of amounts, though, its neighbours tell.
            listable = rare_share(frame[key.column]) <= (0.02 if _is_banded(rule) else 0.5)
            if listable and not key.part and roles[key.column] == "number":
                roles[key.column] = "category"
    return roles | dict(asked)


def _is_banded(rule: Rule) -> bool:
    if not isinstance(rule, Lookup) or len(rule.keys) > 1:
        return False
    keys, targets = rule.entries
    return bool(np.count_nonzero(np.diff(targets.codes[np.argsort(keys.numbers)])) < 0.2 * len(keys))


def _is_counter(rule: Sequence, frame: Frame) -> bool:
    column = frame[str(rule.target)]
    plain = column.kind == "integer" and not rule.sources and rule.low is None
    return plain and (named_as_identifier(column) or (rule.start in ("0", "1") and rule.step == "1"))


def plan(
    frame: Frame, rules: list[Rule], roles: Mapping[str, Role], given: Collection[str]
) -> tuple[list[Rule], list[Rule]]:
    """The rules that fill a column, in an order in which they can, and those that sampled rows are only held to.

    The `given` columns are not filled, unless an equation could hold in no other way.
    """
    identifiers = {name for name, role in roles.items() if role == "identifier"}
    kept = [safe for rule in rules if _usable(rule, identifiers) and (safe := _without_rare(rule, frame, roles))]
    steps = {rule.target: rule.step for rule in rules if isinstance(rule, Sequence) and _is_counter(rule, frame)}
    for name in sorted(identifiers):
        if frame[name].kind != "text":
            kept.append(Sequence(str(_fresh_start(frame[name])), steps.get(name, "1").lstrip("-"), target=name))
    for k, rule in enumerate(kept):
        if isinstance(rule, Formula):
            kept[k] = _best_target(rule, kept[:k] + kept[k + 1 :], frame, roles, given)
    held = [
        rule
        for rule in kept
        if rule.target in given and not (isinstance(rule, Equation) and roles[str(rule.target)] == "number")
    ]
    filling = _ordered(rule for rule in kept if rule not in held)
    return filling, [rule for rule in kept if rule not in filling and not isinstance(rule, Sequence)]


def _usable(rule: Rule, identifiers: set[str]) -> bool:
    if isinstance(rule, Gaps):
        return rule.where is None or rule.where.name not in identifiers
    return identifiers.isdisjoint(rule.columns) or (rule.kind == "copy" and identifiers.issuperset(rule.columns))


def _fresh_start(column: Column) -> int:
    """The power of ten above every identifier, or 1 if the type has no room there."""
    start = 10 ** len(str(int(np.abs(column.distinct.numbers).max(initial=0))))
    room = np.iinfo(column.values.dtype).max if column.kind == "integer" else 1 / np.finfo(np.float32).eps
    return start + 1 if 2 * start < min(2**50 if column.values.itemsize == 8 else room, 2**50) else 1


def _without_rare(rule: Rule, frame: Frame, roles: Mapping[str, Role]) -> Rule | None:
    """The rule without its exceptions, and without values that only a row or two hold. None if too little is left."""
    rule = replace(rule, exceptions=[])
    if isinstance(rule, Lookup):
        places = Column(rule.target, np.arange(rule.numbers), np.zeros(rule.numbers, bool))
        entries = replace(rule, entries=(*rule.entries[:-1], places)).fill(frame, places)
        counts = np.bincount(entries.values[~entries.gaps & ~rule.broken(frame)], minlength=rule.numbers)
        shared = counts >= FEWEST_ROWS
        usable = 2 * counts[shared].sum() >= max(counts.sum(), 1)
        return replace(rule, entries=tuple(column.take(shared) for column in rule.entries)) if usable else None
    if isinstance(rule, Case | Gaps) and rule.where is not None:
        column = frame[rule.where.name]
        where = rule.where.take(counts_of(column)[codes_among(rule.where, column)] >= FEWEST_ROWS)
        return replace(rule, where=where) if len(where) else None
    if isinstance(rule, Sequence) and rule.sources and frame[str(rule.target)].kind in ("integer", "float"):
        return replace(
            rule, start=f"{float(f'{frame[str(rule.target)].numbers[:3].mean():.0e}'):.15g}".replace("nan", "0")
        )
    if rule.kind == "constant" and 0 < (~frame[str(rule.target)].gaps).sum() < FEWEST_ROWS:
        return None
    return rule


def _best_target(
    rule: Formula, others: list[Rule], frame: Frame, roles: Mapping[str, Role], given: Collection[str]
) -> Rule:
    """Fill the column that repeats its values least: a sum of drawn numbers has no spikes and no round numbers."""

    def repeats(name: str) -> float:
        counts = counts_of(frame[name])
        if name in given or roles[name] == "category":
            return 10.0 + (name in given) + 100 * (name != rule.target)
        return float((counts**2).sum() / max(counts.sum(), 1) ** 2) / (3 if name == rule.target else 1)

    if rule.undetermined is None:  # a quotient would seldom come out at the column's precision
        return rule
    for name in sorted(set(rule.solvable) - {other.target for other in others}, key=lambda name: (repeats(name), name)):
        try:
            _ordered([*others, turned := replace(rule, target=name)])
        except CycleError:
            continue
        return turned
    return rule


def _ordered(rules: Iterable[Rule]) -> list[Rule]:
    by_target = {rule.target: rule for rule in rules if rule.target is not None}
    order = TopologicalSorter({name: rule.sources for name, rule in by_target.items()}).static_order()
    return [by_target[name] for name in order if name in by_target]
