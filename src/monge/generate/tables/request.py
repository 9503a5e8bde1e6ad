"""How wishes are met: by telling the chain directly wherever it can be told, and else by drawing again."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.labels import listing
from monge.generate.tables.grids import extent, off_grid
from monge.generate.tables.networks import Networks, Restriction
from monge.generate.tables.variable import UNSEEN, Variable
from monge.generate.tables.wishes import Wish, exactly
from monge.structure.rules import Formula, Sequence
from monge.table.cells import quoted
from monge.table.column import Column
from monge.table.frame import Frame

_WINDOW = 0.01  # a drawn value that is this near in rank to the one asked for may be replaced by it


class Request:
    """The wishes for `length` rows, each of which has its own exact cells.

    Args:
        pilot: Gives rows drawn without any wish, which show what counts as near to a value.
    """

    def __init__(self, networks: Networks, wishes: Mapping[str, Wish], length: int, pilot: Callable[[], Frame]) -> None:
        self.networks, self.codec, self.wishes = networks, networks.codec, wishes
        self.states = np.full((length, len(self.codec.variables)), UNSEEN)
        self.codes = np.full(self.states.shape, np.nan)
        self.cells: dict[str, Column] = {}
        self.windows: dict[str, tuple[Floats, Floats]] = {}
        self.restrictions: list[Restriction] = []
        for name, wish in wishes.items():
            if wish.cells is None:
                self._narrow(name, wish)
            else:
                numbers = np.resize(wish.shape.read(wish.cells), length)
                self.cells[name] = wish.shape.write(numbers)
                if (whole := exactly(wish.shape, wish.cells)).dtype.kind in "iu":
                    self.cells[name] = replace(self.cells[name], values=np.resize(whole, length))
                if not (told := self.tell(name, numbers)).all() and wish.shape.role == "number":
                    self.windows[name] = _windows(numbers, told, wish.shape.read(pilot()[name]))
            if name in self.codec.rules:
                self._narrow_source(name, wish)
        self.first = min(self.restrictions, key=self._share, default=None)

    def tell(self, name: str, numbers: Floats) -> Bools:
        """Give the chain the cells of a column that it draws itself, and return which those are."""
        k, *others = self.codec.places[name]
        variable, cells = self.codec.variables[k], self.codec.variables[k].encode(numbers, {})
        told = np.isnan(numbers)
        if not others and (name not in self.codec.rules or name in self.codec.timeline):
            told |= (cells.states != UNSEEN) & (variable.chained | ~variable.open[cells.states])
            told &= ~(np.abs(numbers) > 0) | (name not in self.codec.ties)  # it might as well be a copy
        self.states[told, k], self.codes[told, k] = cells.states[told], (cells.low + cells.high)[told] / 2
        return told

    def _narrow(self, name: str, wish: Wish) -> None:
        k = self.codec.places[name][0]
        variable = self.codec.variables[k]
        if variable.part != "whole":
            return
        allowed = wish.accepts(wish.shape.write(variable.values[:-1]))
        allowed[variable.where("derived")] = allowed[variable.where("grid")] = True
        within: dict[int, tuple[float, float]] = {}
        if wish.among is not None:
            allowed &= ~variable.open[:-1] | np.isin(
                np.arange(len(allowed)), variable.states_of(wish.shape.read(wish.among), {})
            )
        else:
            ends = np.add(wish.ends, (-variable.grid[0] / 2, variable.grid[0] / 2))
            for piece, quantiles in enumerate(variable.pieces):
                low, high = quantiles.encode(ends.clip(quantiles.values[0], quantiles.values[-1])).tolist()
                for state in np.flatnonzero(variable.piece_of(np.arange(len(allowed))) == piece).tolist():
                    allowed[state] = low < high
                    within |= {state: (low, high)} if variable.chained and low < high else {}
        self._restrict(k, allowed[None], within)

    def _narrow_source(self, name: str, wish: Wish) -> None:
        """If one category decides a determined column, keep to those of its values that give what is wished."""
        for k, variable in enumerate(self.codec.variables):
            shape = self.codec.formats[variable.column]
            if shape.role == "category" and variable.column not in self.codec.rules:
                implied = self.codec.following(Frame([shape.write(variable.values[:-1])], len(variable.states)))
                if name in implied:
                    if name in self.cells:
                        allowed = wish.shape.read(self.cells[name])[:, None] == wish.shape.read(implied[name])
                        allowed |= self.cells[name].gaps[:, None]
                    else:
                        allowed = wish.accepts(implied[name])[None]
                    return self._restrict(k, allowed | implied[name].gaps, {})

    def _restrict(self, k: int, allowed: Bools, within: Mapping[int, tuple[float, float]]) -> None:
        allowed = np.broadcast_to(allowed | ~allowed.any(1, keepdims=True), (len(self.states), allowed.shape[1]))
        only = allowed.argmax(1)
        settled = (allowed.sum(1) == 1) & ~self.codec.variables[k].open[only] & (self.states[:, k] == UNSEEN)
        self.states[settled, k] = only[settled]
        if not settled.all():
            self.restrictions.append(Restriction(k, allowed, within))

    def _share(self, restriction: Restriction) -> float:
        variable = self.codec.variables[restriction.variable]
        rows = np.array([state.rows for state in variable.states], float)
        for state, (low, high) in restriction.within.items():
            rows[state] *= ndtr(high) - ndtr(low)
        return float(restriction.allowed.mean(0) @ rows / sum(state.rows for state in variable.states))

    def check_together(self) -> None:
        """Raise if values that are each possible cannot stand in one row."""
        frame, variables = Frame(list(self.cells.values()), len(self.states)), self.codec.variables
        for rule in self.codec.filling + self.codec.holding:
            checked = set(rule.columns) <= set(self.cells) and not isinstance(rule, Sequence)
            if checked and len(rows := np.flatnonzero(rule.broken(frame))):
                _, column, expected, actual = rule.violations(frame, rows[:1])[0]
                raise InputError(
                    f"The conditions break the rule {rule}: {column!r} is {actual}, and must be {expected}."
                )
        told = np.flatnonzero((self.states != UNSEEN).any(0))
        starts = np.cumsum([0, *(len(variable.states) for variable in variables)])
        clashes = np.array(self.networks.shape["clashes"], np.int64).reshape(-1, 2)
        numbered = np.where(self.states == UNSEEN, -1, self.states + starts[:-1])
        for a, b in ((a, b) for a in told for b in told if a < b):
            clashing = np.isin(numbered[:, a] * starts[-1] + numbered[:, b], clashes @ [starts[-1], 1])
            if len(rows := np.flatnonzero(clashing & (numbered[:, [a, b]] >= 0).all(1))):
                own, other = (self._names(variables[k]) for k in (a, b))
                barred = clashes[clashes[:, 0] == numbered[rows[0], a], 1] - starts[b]
                possible = listing([*dict.fromkeys(word for k, word in enumerate(other) if k not in barred)])
                raise InputError(
                    f"No row has {variables[a].column!r} {own[self.states[rows[0], a]]} with {variables[b].column!r} "
                    f"{other[self.states[rows[0], b]]}. With the first, {variables[b].column!r} can be {possible}."
                )

    def _names(self, variable: Variable) -> list[str]:
        cells = quoted(self.codec.formats[variable.column].write(variable.values[:-1]))
        unlisted = "other values" if len(variable.where("value")) else "present"
        return [
            cell if s.kind in ("gap", "value") else unlisted for cell, s in zip(cells, variable.states, strict=True)
        ]

    def decode(
        self, rows: Indices, states: Indices, codes: Floats, places: Indices, fixed: Mapping[str, Column]
    ) -> tuple[Frame, Bools]:
        """Candidates for these `rows` of the request, and which of them will do."""
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        free = [name for name in cells if name not in self.codec.rules or isinstance(self.codec.rules[name], Sequence)]
        fixed = {**fixed, **{name: cells[name] for name in free if name not in self.windows}}
        frame, fits = self.codec.decode(states, codes, places, fixed)
        if self.windows:
            for name, (low, high) in self.windows.items():
                drawn = self.codec.formats[name].read(frame[name])
                fits &= np.isnan(low[rows]) | ((drawn >= low[rows]) & (drawn <= high[rows]))
            fixed |= {name: cells[name] for name in free}
            asked = Frame([cells.get(column.name, column) for column in frame], len(frame))
            for rule in self.codec.filling:
                if isinstance(rule, Formula) and rule.target in self.windows:
                    fixed |= self._solved(rule, asked)
            moved = self._moved_anchors(frame, asked)
            frame, whole = self.codec.decode(states, codes, places, moved | fixed)
            fits &= whole & self._offsets_hold(frame, moved)
        for name, wish in self.wishes.items():
            if wish.cells is None:
                fits &= wish.accepts(frame[name])
            else:
                own, wanted = frame[name], cells[name]
                same = exactly(wish.shape, own) == exactly(wish.shape, wanted)
                fits &= np.where(own.gaps | wanted.gaps, own.gaps & wanted.gaps, same)
        return frame, fits

    def _moved_anchors(self, drawn: Frame, asked: Frame) -> dict[str, Column]:
        """The columns that given ones are offsets from, moved along with them."""
        formats, moved = self.codec.formats, dict[str, Column]()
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
        codec, fits = self.codec, np.ones(len(frame), bool)
        for name in moved:
            numbers, (low, high) = codec.formats[name].read(frame[name]), codec.formats[name].bounds
            fits &= ~((numbers < low) | (numbers > high) | off_grid(codec, frame[name]))
        for name, anchor in codec.anchors.items():
            if not {name, anchor} <= set(self.cells):
                shape, (low, high) = codec.formats[name], extent(codec.variables[codec.places[name][-1]])
                offsets = shape.read(frame[name]) - codec.formats[anchor].read(frame[anchor])
                slack = max(1e-6 * (high - low), 0 if shape.decimals is None else 10.0**-shape.decimals / 2)
                fits &= ~((offsets < low - slack) | (offsets > high + slack))
        return fits

    def _solved(self, rule: Formula, asked: Frame) -> dict[str, Column]:
        """The widest free source of a formula, moved so that the formula gives the value asked for."""
        free = [self.codec.formats[name] for name in rule.solvable if name not in self.codec.rules | self.cells]
        shapes = [shape for shape in free if self.codec.variables[self.codec.places[shape.name][0]].pieces]
        if not shapes:
            return {}
        shape = max(shapes, key=lambda shape: shape.bounds[1] - shape.bounds[0])
        drawn, solved = map(shape.read, (asked[shape.name], replace(rule, target=shape.name).fill(asked, shape.like)))
        return {
            shape.name: shape.write(np.where((solved >= shape.bounds[0]) & (solved <= shape.bounds[1]), solved, drawn))
        }


def _windows(numbers: Floats, told: Bools, pilot: Floats) -> tuple[Floats, Floats]:
    """The values that count as near to each number, or NaN where it need not be drawn."""
    pilot = np.r_[-np.inf, np.sort(pilot[~np.isnan(pilot)]), np.inf]
    left, right = np.searchsorted(pilot, numbers), np.searchsorted(pilot, numbers, "right")
    reach = np.clip(np.minimum(right, len(pilot) - left) // 4, 4, max(int(_WINDOW * len(pilot)), 4))
    low, high = pilot[(left - reach).clip(0, len(pilot) - 1)], pilot[(right + reach - 1).clip(0, len(pilot) - 1)]
    common = right - left >= reach  # enough rows have the very value
    return np.where(told, np.nan, np.where(common, numbers, low)), np.where(common, numbers, high)
