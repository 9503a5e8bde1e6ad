"""One modelled quantity. A row is in one of its states, and the state may leave a number for the flow to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from monge.arrays import Array, Bools, Floats, Indices
from monge.generate.tables import marginals
from monge.generate.tables.formats import Format
from monge.generate.tables.quantiles import Quantiles
from monge.table.roles import FEWEST_SUBJECTS

UNSEEN = -1  # the state of a value that the model does not hold
_LUMPY = 0.04  # the share of spikes and copies from which the chain draws a column
_FEW_DISTINCT, _ROWS_FOR_EACH = 100, 20  # so does a column with so few values, which so many rows have on average
_FEWEST_FOR_A_GRID = 50  # smooth values, to show a step of their own
_FEWEST_FOR_A_SCALE = 200  # smooth values, unless they are most, to give the spikes their levels

Part = Literal["whole", "day", "clock", "offset", "zone"]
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
    part: Part
    states: list[State]
    decimals: int | None = None
    grid: tuple[float, float] = (0.0, 0.0)  # the finest step, and its origin
    pieces: Sequence[Quantiles] = ()  # the values that are no spikes, in clusters that each have codes of their own
    chained: bool = False  # whether the chain draws its codes, and not the flow

    @classmethod
    def of_categories(cls, column: str, part: Part, numbers: Floats, derived: Derived, ordered: bool) -> Self:
        """`numbers` are places in a list of categories, or -1 for one that is not listed."""
        rest = _rest(numbers, derived)
        values = _values(np.unique(rest[rest >= 0]), rest if ordered else None)
        return cls(column, part, values)._counted(numbers, derived)

    @classmethod
    def of_numbers(
        cls, fmt: Format, part: Part, numbers: Floats, derived: Derived, echoes: Bools, direct: bool
    ) -> Self:
        """A `direct` variable goes to the chain whatever it holds, so that its value can be given.

        The `echoes` are rows that repeat one person's value, and do not make it a common one.
        """
        rest = _rest(np.where(echoes, np.nan, numbers), derived)
        grid = marginals.finest_grid(rest, fmt.decimals)
        spikes = marginals.spikes(rest, grid[0], len(numbers)) if len(rest) else rest
        smooth = rest[~np.isin(rest, spikes)]
        variable = cls(fmt.name, part, _values(spikes, rest), fmt.decimals, grid)
        if len(smooth) < np.clip(len(numbers) / 100, FEWEST_SUBJECTS + 1, marginals.FEWEST_SMOOTHED):
            # The step between a spike and a lone value would give that value away.
            return replace(variable, grid=marginals.finest_grid(spikes, fmt.decimals))._counted(numbers, derived)
        if len(smooth) > _FEWEST_FOR_A_GRID:
            variable = replace(variable, grid=marginals.finest_grid(smooth, fmt.decimals))
        variable = variable._smoothed(smooth, fmt.timed)
        if len(variable.pieces) == 1 and len(smooth) > min(_FEWEST_FOR_A_SCALE, len(rest) / 2):
            levels = variable.pieces[0].encode(spikes).clip(-3, 3).round(3).tolist()
            listed = [state._replace(level=level) for state, level in zip(variable.states, levels, strict=False)]
            variable = replace(variable, states=listed + variable.states[len(listed) :])
        lumps = len(rest) - len(smooth) + sum(int(rows.sum()) for rows in derived.values())
        is_lumpy = lumps >= _LUMPY * (lumps + len(smooth))
        has_few_values = len(np.unique(rest)) <= min(_FEW_DISTINCT, len(rest) / _ROWS_FOR_EACH)
        chained = bool(variable.pieces and (direct or has_few_values or is_lumpy))
        return replace(variable, chained=chained)._counted(numbers, derived)

    def _smoothed(self, smooth: Floats, timed: bool) -> Self:
        """With a piece for each cluster of these values, and a state for each grid that a piece is rounded to."""
        states = list(self.states)
        pieces: list[Quantiles] = []
        step = self.grid[0]
        for cluster in marginals.clusters(smooth, step):
            low, high = self.rounded(np.array(marginals.bounds(cluster))).tolist()
            if low < high:
                coarse_grids = marginals.roundings(cluster, step, timed)
                widths = np.full(len(cluster), step)
                for grid in reversed(coarse_grids):
                    widths[marginals.on_grid(cluster, *grid)] = grid[0]
                dequantized = cluster + widths * np.random.default_rng(0).uniform(-0.5, 0.5, len(cluster))
                states += [State("grid", (*grid, len(pieces))) for grid in [*coarse_grids, self.grid]]
                pieces.append(Quantiles.fit(dequantized, low - step / 2, high + step / 2))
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
    def rows(self) -> int:
        return sum(state.rows for state in self.states)

    @cached_property
    def flows(self) -> bool:
        return bool(len(self.where("grid"))) and not self.chained

    @cached_property
    def values(self) -> Floats:
        """For each state, and last for `UNSEEN`, the value that it stands for, or NaN."""
        return np.array([state.detail if state.kind == "value" else np.nan for state in self.states] + [np.nan])

    @cached_property
    def coded(self) -> Bools:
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
        listed = self.where("value")
        pieces = self._nearest_piece(numbers)
        for k in self.where("grid")[::-1]:
            step, origin, piece = self.states[k].detail
            fits = (states == UNSEEN) | marginals.on_grid(numbers, step, origin) if step else True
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
            x = numbers[rows]
            steps = self._grids[states[rows], 0]
            # A wide cell at an end of the range is cut there, as `decode` cuts it.
            first = np.minimum(x - self.grid[0] / 2, quantiles.values[0])
            last = np.maximum(x + self.grid[0] / 2, quantiles.values[-1])
            low[rows] = quantiles.encode(np.clip(x - steps / 2, first, last))
            high[rows] = quantiles.encode(np.clip(x + steps / 2, first, last))
            width = (high - low)[rows]
            slope = quantiles.slope(x)
            mass = np.where(width > 1e-9, width, slope * steps)
            density = np.where(steps, mass / (self.grid[0] or 1), slope)
            log_slope[rows] = np.log(np.maximum(density, 1e-300))
        return Cells(states, low, high, log_slope)

    def codes_of(self, numbers: Floats) -> Floats:
        """Where numbers of any state lie among the codes."""
        codes = np.full(len(numbers), np.nan)
        pieces = self._nearest_piece(numbers)
        for piece, quantiles in enumerate(self.pieces):
            codes = np.where(pieces == piece, quantiles.encode(numbers).clip(-4, 4), codes)
        return codes

    def decode(self, states: Indices, codes: Floats) -> Floats:
        """The values, with NaN for gaps and for those that are derived."""
        numbers = self.values[states]
        for piece, quantiles in enumerate(self.pieces):
            rows = np.flatnonzero(self.piece_of(states) == piece)
            low, high = quantiles.values[0] + self.grid[0] / 2, quantiles.values[-1] - self.grid[0] / 2
            x = quantiles.decode(codes[rows])
            grids = self._grids[states[rows]]
            if grids[:, 0].any():
                x = self.rounded(x, grids)
                low, high = self.rounded(np.array([low, high]))
                out = np.flatnonzero((x < low) | (x > high))  # rounded past an end, so go one step back
                x[out] = self.rounded(x[out] + grids[out, 0] * np.sign(low - x[out]), grids[out])
            numbers[rows] = np.clip(x, low, high)
        return numbers

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        pieces = [Quantiles(**piece) for piece in saved["pieces"]]
        states = [State(**state) for state in saved["states"]]
        return cls(**{**saved, "states": states, "pieces": pieces})

    def to_json(self) -> dict[str, Any]:
        return asdict(replace(self, states=[])) | {"states": [state._asdict() for state in self.states]}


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
