"""The kinds of rule: what each says, how it is checked, and how it fills in a column."""

from typing import Any

from monge.errors import InputError
from monge.structure.rules.base import Rule, Violation
from monge.structure.rules.constraints import Case, Gaps, Ordering
from monge.structure.rules.equations import Formula, Quadratic
from monge.structure.rules.lookups import Constant, Copy, Lookup
from monge.structure.rules.sequences import Sequence

__all__ = ["Case", "Constant", "Copy", "Formula", "Gaps", "Lookup", "Ordering", "Quadratic", "Rule", "Sequence"]
__all__ += ["Violation", "from_json"]

_KINDS = {rule.kind: rule for rule in (Constant, Copy, Formula, Quadratic, Sequence, Lookup, Ordering, Case, Gaps)}


def from_json(fields: dict[str, Any]) -> Rule:
    """The rule whose `to_json` gave this."""
    if fields["kind"] not in _KINDS:
        raise InputError(f"There is no kind of rule {fields['kind']!r}. The kinds are {', '.join(_KINDS)}.")
    return _KINDS[fields["kind"]].from_json(fields)
