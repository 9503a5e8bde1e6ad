"""How conditions are met: by telling the chain directly wherever it can be told, and else by drawing again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.tables.conditions import Condition, exactly
from monge.generate.tables.grids import extent, off_grid
from monge.generate.tables.networks import Networks, Restriction
from monge.generate.tables.variable import UNSEEN, Variable
from monge.structure.rules import Formula, Sequence
from monge.table.cells import quoted
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.names import listed

_WINDOW = 0.01  # a drawn value that is this near in rank to the one asked for may be replaced by it
_NARROWEST_WINDOW = 4  # rows of the pilot, to each side


class Request:
    """The conditions for `length` rows, each of which has its own exact cells.

    Args:
        pilot: Gives rows drawn without any condition, which show what counts as near to a value.
    """

    def __init__(
        self, networks: Networks, conditions: Mapping[str, Condition], length: int, pilot: Callable[[], Frame]
    ) -> None:
        self.networks = networks
        self.codec = networks.codec
        self.conditions = conditions
        self.states = np.full((length, len(self.codec.variables)), UNSEEN)
        self.codes = np.full(self.states.shape, np.nan)
        self.cells: dict[str, Column] = {}
        self.windows: dict[str, tuple[Floats, Floats]] = {}
        self.restrictions: list[Restriction] = []
        for name, condition in conditions.items():
            if condition.cells is None:
                self._narrow(name, condition)
            else:
                self._fix(name, condition.cells.take(np.arange(length) % len(condition.cells)), pilot)
            if name in self.codec.rules:
                self._narrow_source(name)
        self.tightest = min(self.restrictions, key=self._share, default=None)

    def _fix(self, name: str, cells: Column, pilot: Callable[[], Frame]) -> None:
        fmt = self.codec.formats[name]
        numbers = fmt.read(cells)
        column = fmt.write(numbers)
        if (whole := exactly(fmt, cells)).dtype.kind in "iu":
            column = replace(column, values=whole)
        if fmt.utc_offsets and cells.storage.zone:
            column = fmt.on_clocks(column, cells.utc_offsets)
            zone = self.codec.places[name][-1]
            self.states[:, zone] = self.codec.variables[zone].states_of(fmt.zones_of(cells), {})
        self.cells[name] = column
        told = self.tell(name, numbers)
        if fmt.role == "number" and not told.all():
            self.windows[name] = _windows(numbers, told, fmt.read(pilot()[name]))

    def tell(self, name: str, numbers: Floats) -> Bools:
        """Give the chain the cells of a column that it draws itself, and return which those are."""
        codec = self.codec
        k, variable = codec.places[name][0], codec.first_variable(name)
        cells = variable.encode(numbers, {})
        told = np.isnan(numbers)
        is_drawn = name not in codec.rules or name in codec.timeline
        if is_drawn and variable.part == "whole" and name not in codec.anchors:
            told |= (cells.states != UNSEEN) & (variable.chained | ~variable.coded[cells.states])
            if name in codec.copied:  # any value but zero might as well be a copy
                told &= np.isnan(numbers) | (numbers == 0)
        self.states[told, k] = cells.states[told]
        self.codes[told, k] = (cells.low + cells.high)[told] / 2
        return told

    def _narrow(self, name: str, condition: Condition) -> None:
        """Keep the column's variable to the states, and the stretches of codes, that can meet the condition."""
        k, variable = self.codec.places[name][0], self.codec.first_variable(name)
        if variable.part != "whole":
            return
        allowed = self._meets(name, condition.fmt.write(variable.values[:-1]))
        allowed[:, variable.where("derived")] = True
        within: dict[int, tuple[float, float]] = {}
        if condition.ends is not None:
            ends = np.add(condition.ends, (-variable.grid[0] / 2, variable.grid[0] / 2))
            for state in variable.where("grid").tolist():
                quantiles = variable.pieces[variable.states[state].detail[2]]
                low, high = quantiles.encode(ends.clip(quantiles.values[0], quantiles.values[-1])).tolist()
                allowed[:, state] = low < high
                if variable.chained and low < high:
                    within[state] = low, high
        elif condition.among is not None:
            reached = variable.states_of(condition.fmt.read(condition.among), {})
            allowed[:, variable.where("grid")] = np.isin(variable.where("grid"), reached)
        self._restrict(k, allowed, within)

    def _narrow_source(self, name: str) -> None:
        """If one category decides a determined column, keep to those of its values that meet the condition."""
        for k, variable in enumerate(self.codec.variables):
            fmt = self.codec.formats[variable.column]
            if fmt.role == "category" and variable.part == "whole" and variable.column not in self.codec.rules:
                implied = self.codec.following(Frame([fmt.write(variable.values[:-1])], len(variable.states)))
                if name in implied:
                    return self._restrict(k, self._meets(name, implied[name]) | implied[name].gaps, {})

    def _meets(self, name: str, values: Column) -> Bools:
        """Rows by values, or one row for all: which of the values each row may have in this column."""
        condition = self.conditions[name]
        numbers = condition.fmt.read(values)
        if name in self.cells:
            wanted = self.cells[name]
            return np.asarray((condition.fmt.read(wanted)[:, None] == numbers) | wanted.gaps[:, None])
        if condition.choices is not None:
            return condition.choices[:, np.nan_to_num(numbers).astype(np.intp)] & ~values.gaps
        return condition.accepts(values)[None]

    def _restrict(self, k: int, allowed: Bools, within: Mapping[int, tuple[float, float]]) -> None:
        allowed = allowed | ~allowed.any(1, keepdims=True)  # a row with no state left is refused later
        allowed = np.broadcast_to(allowed, (len(self.states), allowed.shape[1]))
        only = allowed.argmax(1)
        settled = (allowed.sum(1) == 1) & ~self.codec.variables[k].coded[only] & (self.states[:, k] == UNSEEN)
        self.states[settled, k] = only[settled]
        if not settled.all():
            self.restrictions.append(Restriction(k, allowed, within))

    def _share(self, restriction: Restriction) -> float:
        variable = self.codec.variables[restriction.variable]
        rows = np.array([state.rows for state in variable.states], float)
        for state, (low, high) in restriction.within.items():
            rows[state] *= ndtr(high) - ndtr(low)
        return float(restriction.allowed.mean(0) @ rows / variable.rows)

    def check_together(self) -> None:
        """Raise if values that are each possible cannot stand in one row."""
        frame = Frame(list(self.cells.values()), len(self.states))
        for rule in self.codec.filling + self.codec.holding:
            is_settled = set(rule.columns) <= set(self.cells) and not isinstance(rule, Sequence)
            if is_settled and len(rows := np.flatnonzero(rule.broken(frame))):
                _, column, expected, actual = rule.violations(frame, rows[:1])[0]
                raise InputError(
                    f"The conditions break the rule {rule}: {column!r} is {actual}, and must be {expected}."
                )
        self._check_clashes()

    def _check_clashes(self) -> None:
        variables, clashes = self.codec.variables, self.networks.clashes
        starts = np.cumsum([0, *(len(variable.states) for variable in variables)])
        told = self.states != UNSEEN
        numbered = self.states + starts[:-1]
        for a, b in combinations(np.flatnonzero(told.any(0)), 2):
            clashing = np.isin(numbered[:, a] * starts[-1] + numbered[:, b], clashes @ [starts[-1], 1])
            if len(rows := np.flatnonzero(clashing & told[:, a] & told[:, b])):
                row = rows[0]
                own, other = self._state_names(variables[a]), self._state_names(variables[b])
                barred = clashes[clashes[:, 0] == numbered[row, a], 1] - starts[b]
                possible = listed([*dict.fromkeys(word for k, word in enumerate(other) if k not in barred)])
                raise InputError(
                    f"No row has {variables[a].column!r} {own[self.states[row, a]]} with {variables[b].column!r} "
                    f"{other[self.states[row, b]]}. With the first, {variables[b].column!r} can be {possible}."
                )

    def _state_names(self, variable: Variable) -> list[str]:
        fmt = self.codec.formats[variable.column]
        if variable.part == "zone":
            return ["missing" if np.isnan(k) else f"at {fmt.zone_name(int(k))}" for k in variable.values[:-1]]
        cells = quoted(fmt.write(variable.values[:-1]))
        unlisted = "other values" if len(variable.where("value")) else "present"
        return [
            cell if s.kind in ("gap", "value") else unlisted for cell, s in zip(cells, variable.states, strict=True)
        ]

    def decode(
        self, rows: Indices, states: Indices, codes: Floats, places: Indices, fixed: Mapping[str, Column]
    ) -> tuple[Frame, Bools]:
        """Candidates for these `rows` of the request, and which of them will do."""
        codec = self.codec
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        free = {name: cells[name] for name in cells if name not in codec.rules or name in codec.counters}
        told = {name: column for name, column in free.items() if name not in self.windows}
        frame, fits = codec.decode(states, codes, places, {**fixed, **told})
        if self.windows:  # a value that was drawn near the one asked for gives way to it, and others move along
            for name, (low, high) in self.windows.items():
                drawn = codec.formats[name].read(frame[name])
                fits &= np.isnan(low[rows]) | ((drawn >= low[rows]) & (drawn <= high[rows]))
            asked = Frame([cells.get(column.name, column) for column in frame], len(frame))
            moved = self._moved_anchors(frame, asked)
            frame, valid = codec.decode(states, codes, places, {**moved, **fixed, **free, **self._solved(asked)})
            fits &= valid & self._offsets_hold(frame, moved)
        for name, condition in self.conditions.items():
            if condition.cells is None:
                fits &= condition.take(rows).accepts(frame[name])
            else:
                own, wanted = frame[name], cells[name]
                same = exactly(condition.fmt, own) == exactly(condition.fmt, wanted)
                fits &= np.where(own.gaps | wanted.gaps, own.gaps & wanted.gaps, same)
        return frame, fits

    def _moved_anchors(self, drawn: Frame, asked: Frame) -> dict[str, Column]:
        """The columns that given ones are offsets from, moved along with them."""
        formats = self.codec.formats
        moved: dict[str, Column] = {}
        for name in self.windows:
            shift = formats[name].read(asked[name]) - formats[name].read(drawn[name])
            anchor = self.codec.anchors.get(name)
            while anchor and anchor not in self.codec.rules | self.cells | moved:
                numbers = formats[anchor].read(drawn[anchor])
                shift = np.where(np.isnan(numbers + shift), 0, shift)
                moved[anchor] = formats[anchor].write(numbers + shift)
                anchor = self.codec.anchors.get(anchor)
        return moved

    def _offsets_hold(self, frame: Frame, moved: Mapping[str, Column]) -> Bools:
        """The rows whose moved anchors, and whose offsets but for those between two given columns, could be drawn."""
        codec = self.codec
        fits = np.ones(len(frame), bool)
        for name in moved:
            fmt = codec.formats[name]
            fits &= ~fmt.outside(fmt.read(frame[name])) & ~off_grid(codec, frame[name])
        for name, anchor in codec.anchors.items():
            if not {name, anchor} <= set(self.cells):
                fmt = codec.formats[name]
                low, high = extent(codec.variables_of(name)["offset"])
                offsets = fmt.read(frame[name]) - codec.origins(name, frame)
                slack = max(1e-6 * (high - low), fmt.step / 2)
                fits &= ~((offsets < low - slack) | (offsets > high + slack))
        return fits

    def _solved(self, asked: Frame) -> dict[str, Column]:
        """For each formula whose target is given, its widest free source, moved so that it gives that value."""
        codec, solved = self.codec, {}
        for rule in codec.filling:
            if not isinstance(rule, Formula) or rule.target not in self.windows:
                continue
            free = [name for name in rule.solvable if name not in codec.rules | self.cells]
            if smooth := [codec.formats[name] for name in free if codec.first_variable(name).pieces]:
                fmt = max(smooth, key=lambda fmt: fmt.bounds[1] - fmt.bounds[0])
                needed = fmt.read(replace(rule, target=fmt.name).fill(asked, fmt.like))
                is_possible = ~np.isnan(needed) & ~fmt.outside(needed)
                solved[fmt.name] = fmt.write(np.where(is_possible, needed, fmt.read(asked[fmt.name])))
        return solved


def _windows(numbers: Floats, told: Bools, pilot: Floats) -> tuple[Floats, Floats]:
    """The values that count as near to each number, or NaN where it need not be drawn."""
    pilot = np.r_[-np.inf, np.sort(pilot[~np.isnan(pilot)]), np.inf]
    left, right = np.searchsorted(pilot, numbers), np.searchsorted(pilot, numbers, "right")
    to_the_end = np.minimum(right, len(pilot) - left)  # in a tail, ranks lie far apart
    reach = np.clip(to_the_end // 4, _NARROWEST_WINDOW, max(int(_WINDOW * len(pilot)), _NARROWEST_WINDOW))
    low = pilot.take(left - reach, mode="clip")
    high = pilot.take(right + reach - 1, mode="clip")
    is_common = right - left >= reach  # enough rows have the very value
    return np.where(told, np.nan, np.where(is_common, numbers, low)), np.where(is_common, numbers, high)
