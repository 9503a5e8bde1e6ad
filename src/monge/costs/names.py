"""The caller's names for rows and columns, for results and errors."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_SHOWN = 6


class Names(NamedTuple):
    rows: Sequence[Any] | None = None
    cols: Sequence[Any] | None = None

    def of(self, axis: int, indices: Iterable[int]) -> list[Any]:
        """The names at these indices, or the indices if that axis has no names."""
        names = self[axis]
        return [int(index) if names is None else names[index] for index in indices]

    def phrase(self, axis: int, indices: Sequence[int]) -> str:
        """For instance "row 3", or "columns 'Oslo', 'Bergen'"."""
        shown = [repr(str(name)) if isinstance(name, str) else str(name) for name in self.of(axis, indices[:_SHOWN])]
        more = f" and {len(indices) - _SHOWN:,} more" if len(indices) > _SHOWN else ""
        return f"{('row', 'column')[axis]}{'s' * (len(indices) > 1)} {', '.join(shown)}{more}"
