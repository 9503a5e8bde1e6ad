"""Finding rules. Candidates come from samples, so only the last check of each rule reads every row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monge.structure.rules import Rule, Sequence
from monge.structure.rules.equations import Equation
from monge.structure.search.basis import Basis
from monge.structure.search.constraints import find_cases, find_gaps, find_orderings
from monge.structure.search.equations import find_equations, settle
from monge.structure.search.lookups import find_constants, find_copies, find_lookups
from monge.structure.search.sequences import find_sequences
from monge.structure.search.survey import Survey
from monge.table.frame import Frame


def find_rules(frame: Frame, progress: Callable[[str, int, int], None]) -> tuple[list[Rule], list[Rule]]:
    """An independent set of rules with their exceptions, simplest first, and the exact lookups that it implies."""
    survey, basis = Survey(frame), Basis()
    sequences = list(find_sequences(survey))
    cycles = [found for found in sequences if isinstance(found.rule, Sequence) and found.rule.low]
    basis.choose([*find_constants(frame), *find_copies(frame), *(each for each in sequences if each not in cycles)])
    find_equations(survey, basis, progress)
    spare = [found for found in find_lookups(frame, survey.rows, progress) if not basis.add(found)]
    for found in cycles:  # last, for a rule that holds in any order of the rows says more
        basis.add(found)

    determining = sorted(
        basis.chosen.values(), key=lambda found: (found.rule.kind == "lookup", len(found.rule.columns), found.bits)
    )
    rules = [settle(survey, rule) if isinstance(rule, Equation) else rule for rule, *_ in determining]
    implied = [found.rule for found in spare if found.is_exact and not _restates(found.rule, rules)]
    constraints = [*find_orderings(survey, rules), *find_cases(survey.rows, rules), *find_gaps(frame, survey.rows)]
    rules += [found.rule for found in constraints]
    return [_with_exceptions(rule, frame) for rule in rules], implied


def _restates(lookup: Rule, rules: list[Rule]) -> bool:
    return any(set(lookup.columns) == set(rule.columns) and isinstance(rule, Equation) for rule in rules)


def _with_exceptions(rule: Rule, frame: Frame) -> Rule:
    checked, broken = rule.judge(frame)
    exceptions = rule.violations(frame, np.flatnonzero(broken)) if broken.any() else []
    return replace(rule, exceptions=exceptions, checked=int(checked.sum()))
