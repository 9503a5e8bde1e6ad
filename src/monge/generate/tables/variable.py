"""One modelled quantity. A row is in one of its states, and the state may leave a number for the flow to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from monge.arrays import Array, Bools, Floats, Indices
from monge.generate.tables import habits
from monge.generate.tables.quantiles import Quantiles

UNSEEN = -1  # the state of a value that the model does not hold
_LUMPY = 0.04  # the share of spikes and copies from which the chain draws a column
_SMALL_INTEGERS = 100

Derived = Mapping[str, Bools]  # rows whose value comes from elsewhere, under the name of its source


class State(NamedTuple):
    kind: Literal["gap", "derived", "value", "grid"]
    detail: Any = None  # the source; the value; step, origin and piece
    level: float | None = None  # of a value that has an order: its Gaussian score
    rows: int = 0
    traits: Sequence[int] = ()  # what else its rows all have in common, numbered through the table


class Cells(NamedTuple):
    states: Indices
    low: Floats  # the codes that decode to each value lie between these; NaN where the state says all
    high: Floats
    log_slope: Floats  # codes to a unit of the value


@dataclass(frozen=True, eq=False)
class Variable:
    column: str
    part: Literal["whole", "day", "clock", "offset"]
    states: list[State]
    decimals: int | None = None
    grid: tuple[float, float] = (0.0, 0.0)  # the finest step, and its origin
    pieces: Sequence[Quantiles] = ()  # the values that are no spikes, in clusters that each have codes of their own
    chained: bool = False  # whether the chain draws its codes, and not the flow

    @classmethod
    def of_categories(cls, column: str, numbers: Floats, derived: Derived, ordered: bool) -> Self:
        """`numbers` are places in a list of categories, or -1 for one that is not listed."""
        rest = _rest(numbers, derived)
        values = _values(np.unique(rest[rest >= 0]), rest if ordered else None)
        return cls(column, "whole", values)._counted(numbers, derived)

    @classmethod
    def of_numbers(
        cls,
        column: str,
        part: Any,
        numbers: Floats,
        derived: Derived,
        echoes: Bools,
        decimals: int | None,
        timed: bool,
        direct: bool,
    ) -> Self:
        """A `direct` variable goes to the chain whatever it holds, so that its value can be given.

        The `echoes` are rows that repeat one person's value, and do not make it a common one.
        """
        rest = _rest(np.where(echoes, np.nan, numbers), derived)
        grid = habits.finest_grid(rest, decimals)
        spikes = habits.spikes(rest, grid[0], len(numbers)) if len(rest) else rest
        smooth = rest[~np.isin(rest, spikes)]
        variable = cls(column, part, _values(spikes, rest), decimals, grid)
        if len(smooth) < np.clip(len(numbers) / 100, habits.FEWEST_ROWS + 1, habits.FEWEST_SMOOTHED):
            # The step between a spike and a lone value would give that value away.
            return replace(variable, grid=habits.finest_grid(spikes, decimals))._counted(numbers, derived)
        variable = replace(variable, grid=habits.finest_grid(smooth, decimals) if len(smooth) > 50 else grid)
        variable = variable._smoothed(smooth, timed)
        if len(variable.pieces) == 1 and len(smooth) > min(200, len(rest) / 2):  # spikes get the scale of the codes
            levels = variable.pieces[0].encode(spikes).clip(-3, 3).round(3).tolist()
            listed = [state._replace(level=level) for state, level in zip(variable.states, levels, strict=False)]
            variable = replace(variable, states=listed + variable.states[len(listed) :])
        lumps = len(rest) - len(smooth) + sum(int(rows.sum()) for rows in derived.values())
        few = len(np.unique(rest)) <= min(_SMALL_INTEGERS, len(rest) / 20)
        chained = direct or few or lumps >= _LUMPY * (lumps + len(smooth))
        return replace(variable, chained=bool(chained and variable.pieces))._counted(numbers, derived)

    def _smoothed(self, smooth: Floats, timed: bool) -> Self:
        """With a piece for each cluster of these values, and a state for each grid that a piece is rounded to."""
        states, pieces, step = list(self.states), list[Quantiles](), self.grid[0]
        for cluster in habits.clusters(smooth, step):
            low, high = self.rounded(np.array(habits.bounds(cluster))).tolist()
            if low < high:
                grids, widths = [*habits.roundings(cluster, step, timed), self.grid], np.full(len(cluster), step)
                for grid in grids[-2::-1]:
                    widths[habits.on_grid(cluster, *grid)] = grid[0]
                spread = cluster + widths * np.random.default_rng(0).uniform(-0.5, 0.5, len(cluster))
                states += [State("grid", (*grid, len(pieces))) for grid in grids]
                pieces.append(Quantiles.fit(spread, low - step / 2, high + step / 2))
        return replace(self, states=states, pieces=pieces)

    def _counted(self, numbers: Floats, derived: Derived) -> Self:
        """With the states that rows are in, and how many."""
        states = [State("gap"), *(State("derived", source) for source in derived), *self.states]
        counts = np.bincount(replace(self, states=states).states_of(numbers, derived) + 1, minlength=len(states) + 1)
        kept = [state._replace(rows=int(rows)) for state, rows in zip(states, counts[1:], strict=True) if rows]
        return replace(self, states=kept or [State("gap", rows=1)])

    def where(self, kind: str) -> Indices:
        return np.flatnonzero([state.kind == kind for state in self.states])

    @cached_property
    def flows(self) -> bool:
        return bool(len(self.where("grid"))) and not self.chained

    @cached_property
    def values(self) -> Floats:
        """For each state, and last for `UNSEEN`, the value that it stands for, or NaN."""
        return np.array([state.detail if state.kind == "value" else np.nan for state in self.states] + [np.nan])

    @cached_property
    def open(self) -> Bools:
        """Likewise, whether it leaves the value to a code."""
        return np.array([state.kind == "grid" for state in self.states] + [False])

    @cached_property
    def _grids(self) -> Array:
        """Likewise, its step, origin and piece."""
        none = (*self.grid, -1)
        return np.array([state.detail if state.kind == "grid" else none for state in self.states] + [none])

    def piece_of(self, states: Indices) -> Array:
        return np.take(self._grids[:, 2], states)

    def _nearest_piece(self, numbers: Floats) -> Indices:
        return np.searchsorted([(a.values[-1] + b.values[0]) / 2 for a, b in pairwise(self.pieces)], numbers)

    def rounded(self, numbers: Any, grids: Array | None = None) -> Any:
        step, origin = self.grid if grids is None else grids.T[:2]
        placed = np.where(step, origin + step * np.rint((numbers - origin) / np.where(step, step, 1)), numbers)
        return (placed if self.decimals is None else np.round(placed, self.decimals)) + 0.0

    def states_of(self, numbers: Floats, derived: Derived) -> Indices:
        """Each row's state. Later assignments win: a spike over a grid, and a wide grid over a fine one."""
        states = np.full(len(numbers), UNSEEN)
        listed, pieces = self.where("value"), self._nearest_piece(numbers)
        for k in self.where("grid")[::-1]:
            step, origin, piece = self.states[k].detail
            fits = (states == UNSEEN) | habits.on_grid(numbers, step, origin) if step else True
            states[fits & (pieces == piece)] = k
        if len(listed):
            nearest = listed[np.searchsorted(self.values[listed], numbers).clip(max=len(listed) - 1)]
            states = np.where(self.values[nearest] == numbers, nearest, states)
        states[np.isnan(numbers)] = next(iter(self.where("gap")), UNSEEN)
        for k in self.where("derived"):
            states[derived.get(self.states[k].detail, slice(0))] = k
        return states

    def encode(self, numbers: Floats, derived: Derived) -> Cells:
        states = self.states_of(numbers, derived)
        low, high, log_slope = np.full(len(states), np.nan), np.full(len(states), np.nan), np.zeros(len(states))
        for piece, quantiles in enumerate(self.pieces):
            rows = self.piece_of(states) == piece
            x, steps = numbers[rows], self._grids[states[rows], 0]
            # A wide cell at an end of the range is cut there, as `decode` cuts it.
            first, last = (
                np.minimum(x - self.grid[0] / 2, quantiles.values[0]),
                np.maximum(x + self.grid[0] / 2, quantiles.values[-1]),
            )
            low[rows], high[rows] = (quantiles.encode(np.clip(x + side * steps, first, last)) for side in (-0.5, 0.5))
            width, slope = (high - low)[rows], quantiles.slope(x)
            mass = np.where(width > 1e-9, width, slope * steps)
            log_slope[rows] = np.log(np.maximum(np.where(steps, mass / (self.grid[0] or 1), slope), 1e-300))
        return Cells(states, low, high, log_slope)

    def codes_of(self, numbers: Floats) -> Floats:
        """Where numbers of any state lie among the codes."""
        codes, pieces = np.full(len(numbers), np.nan), self._nearest_piece(numbers)
        for piece, quantiles in enumerate(self.pieces):
            codes = np.where(pieces == piece, quantiles.encode(numbers).clip(-4, 4), codes)
        return codes

    def decode(self, states: Indices, codes: Floats) -> Floats:
        """The values, with NaN for gaps and for those that are derived."""
        numbers = self.values[states]
        for piece, quantiles in enumerate(self.pieces):
            rows = np.flatnonzero(self.piece_of(states) == piece)
            low, high = quantiles.values[0] + self.grid[0] / 2, quantiles.values[-1] - self.grid[0] / 2
            x, grids = quantiles.decode(codes[rows]), self._grids[states[rows]]
            if grids[:, 0].any():
                x, (low, high) = self.rounded(x, grids), self.rounded(np.array([low, high]))
                out = np.flatnonzero((x < low) | (x > high))
                x[out] = self.rounded(x[out] + grids[out, 0] * np.sign(low - x[out]), grids[out])
            numbers[rows] = np.clip(x, low, high)
        return numbers

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        pieces = [Quantiles(**piece) for piece in saved["pieces"]]
        states = [State(**state) for state in saved["states"]]
        return cls(**{**saved, "states": states, "pieces": pieces})

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"states": [state._asdict() for state in self.states]}


def _rest(numbers: Floats, derived: Derived) -> Floats:
    return numbers[~np.any([np.isnan(numbers), *derived.values()], axis=0)]  # type: ignore[no-any-return]


def _values(values: Floats, among: Floats | None) -> list[State]:
    levels: Sequence[float | None] = [None] * len(values) if among is None else _ranks(values, among)
    return [State("value", value, level) for value, level in zip(values.tolist(), levels, strict=True)]


def _ranks(values: Floats, among: Floats) -> list[float]:
    """Gaussian scores, halfway between the rank among the rows and that among these values."""
    among = np.sort(among)
    by_rows = (np.searchsorted(among, values) + np.searchsorted(among, values, "right")) / (2 * max(len(among), 1))
    return list(ndtri((by_rows + (np.arange(len(values)) + 0.5) / max(len(values), 1)) / 2).round(3).tolist())
