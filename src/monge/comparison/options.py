"""The options of a comparison, checked before any work is done."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from monge.errors import InputError, option
from monge.files.options import Reading
from monge.progress import Progress, quietly

Names = str | Iterable[Any]

_GATES = "rules", "collapse", "copies"
_MOST_ROWS = 20_000  # the costs of that many take 3.2 GB
_LEAST_P_VALUE = 0.001


@dataclass(frozen=True)
class Options:
    """Those of `compare`, under the same names."""

    weights: Any = None
    label: Any = None
    ignore: Names = ()
    types: Mapping[Any, str] | None = None
    keep: Names = ()
    categorical: Names = ()
    vectors: bool = False
    embed: str | None = None
    rules: bool = True
    rows: int | None = None
    alpha: float = 0.05
    threshold: float | None = None
    fail_on: Names = ()
    seed: int = 0
    progress: Progress = quietly
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From keywords, with those for reading among them. None stands for the default."""
        own = {each.name: given.pop(each.name) for each in fields(cls) if each.name in given}
        for name in own.keys() & {"ignore", "keep", "categorical", "fail_on"}:
            own[name] = _as_list(own[name])
        return cls(**{name: value for name, value in own.items() if value is not None}, reading=Reading(**given))  # type: ignore[typeddict-item]

    def __post_init__(self) -> None:
        if self.rows is not None and not 2 <= self.rows <= _MOST_ROWS:
            raise InputError(f"{option('rows')} is {self.rows}. Give a number from 2 to {_MOST_ROWS:,}.")
        if not _LEAST_P_VALUE < self.alpha < 1:
            raise InputError(
                f"{option('alpha')} is {self.alpha}. Give a number below 1 and above {_LEAST_P_VALUE}, "
                "the least p-value."
            )
        if self.seed < 0:
            raise InputError(f"{option('seed')} is {self.seed}. Give a whole number from 0 up.")
        if self.threshold is not None and not 0 <= self.threshold < math.inf:
            raise InputError(f"{option('threshold')} is {self.threshold}. Give a distance from 0 up, such as 0.2.")
        if unknown := [gate for gate in self.fail_on if gate not in _GATES]:
            raise InputError(f"{option('fail_on')} has {unknown[0]!r}. It takes {', '.join(_GATES)}.")
        if "rules" in self.fail_on and not self.rules:
            raise InputError(
                f"{option('fail_on', 'rules')} needs the rules that {option('rules', False)} skips. Give one of them."
            )
        if "copies" in self.fail_on and self.weights is not None:
            raise InputError(
                f"{option('fail_on', 'copies')} is for rows, and {option('weights')} makes them bins. Give one of them."
            )


def _as_list(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))
