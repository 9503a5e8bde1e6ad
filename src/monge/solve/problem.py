"""What a caller asks of a solver."""

from typing import NamedTuple

from monge.costs import Names


class Terms(NamedTuple):
    """What was asked, beside the cost and the masses."""

    maximize: bool = False
    max_cost: float | None = None
    names: Names = Names()

    @property
    def sign(self) -> float:
        return -1.0 if self.maximize else 1.0
