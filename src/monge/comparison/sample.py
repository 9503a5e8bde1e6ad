"""One side of a comparison: a table, and vectors that belong to its rows."""

from dataclasses import dataclass, field

from monge.arrays import Array, Floats
from monge.comparison.results import Note
from monge.table.frame import Frame

LABEL = "label"


@dataclass(frozen=True)
class Sample:
    name: str
    frame: Frame
    vectors: dict[str, Array] = field(default_factory=dict)  # under a column's name, they stand for its text
    weights: Floats | None = None
    notes: list[Note] = field(default_factory=list)
