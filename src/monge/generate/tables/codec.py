"""The table codec: rows to states and codes, and back with every rule kept."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.generate.tables import relations
from monge.generate.tables.filling import KeptRules
from monge.generate.tables.formats import Format
from monge.generate.tables.marginals import DAY, FEW_VALUES, midnight
from monge.generate.tables.population import Population
from monge.generate.tables.variable import Part, Variable
from monge.structure.rules import Lookup, Rule, Sequence, from_json
from monge.table.cells import overwrite
from monge.table.column import Column
from monge.table.frame import Frame

# Where a derived value comes from. A copy names its column after the prefix.
RULE, GREATER_ROOT, OFFSET, MADE_UP, COPY = "rule", "greater root", "offset", "made up", "copy of "
_NO_STATE = -2
_MOST_COMPARISONS = 400_000_000  # of cells, in the search for copies and offsets
_SHORTEST_CALENDAR = 3 * DAY  # over a longer span, the day and the time of day are drawn apart


class Link(NamedTuple):
    """A variable is often close to the source, and in this state, if it has one, a copy of it."""

    variable: int
    state: int
    source: int


class Encoded(NamedTuple):
    """Arrays of rows by variables. Codes are NaN where the state says all."""

    states: Indices
    low: Floats
    high: Floats
    log_slope: Floats
    guides: Floats  # rows by `Codec.links`: the value of the source, as a code of the variable

    @property
    def codes(self) -> Floats:
        return (self.low + self.high) / 2


@dataclass(frozen=True, eq=False)
class Codec(KeptRules):
    copied: dict[str, list[str]]  # the columns that a column often equals
    neighbours: dict[str, list[str]]  # those, and the columns that it is often close to
    anchors: dict[str, str]  # the column from which a column is drawn as an offset
    variables: list[Variable]
    leading: list[str]  # the conditions, which come first so that other columns can follow them
    population: Population | None

    @classmethod
    def fit(cls, frame: Frame, once: Frame, kept: KeptRules, leading: list[str], population: Population | None) -> Self:
        """The values of the `leading` columns must be given directly. `once` has gaps for what subjects repeat."""
        codec = cls(kept.formats, kept.filling, kept.holding, kept.day_orders, {}, {}, {}, [], leading, population)
        codec._find_relations(frame)
        for name in codec.formats:
            echoes = once[name].gaps & ~frame[name].gaps
            codec.variables.extend(codec._variables_for(name, frame, echoes))
        return codec

    def _find_relations(self, frame: Frame) -> None:
        stride = 1 + len(frame) * len(self.formats) ** 2 // _MOST_COMPARISONS
        earlier: dict[str, dict[str, Floats]] = {"time": {}, "duration": {}, "number": {}}
        for name in self.order:
            fmt = self.formats[name]
            is_filled = name in self.rules and name not in self.by_place
            if fmt.role != "number" or is_filled or len(frame[name].distinct) <= FEW_VALUES:
                continue
            numbers = fmt.read(frame[name])[::stride]
            alike = earlier[fmt.like.kind if fmt.timed else "number"]
            if name not in self.leading and name not in self.rules:
                self._relate(name, numbers, alike)
            alike[name] = numbers

    def _relate(self, name: str, numbers: Floats, others: Mapping[str, Floats]) -> None:
        timed = self.formats[name].timed
        origins = {other: self._origin(name, other, values) for other, values in others.items()}
        if anchor := relations.anchor(numbers, origins, timed):
            self.anchors[name] = anchor
            return
        copied = relations.copied(numbers, others)
        near = [] if timed else relations.neighbours(numbers, others)
        if copied:
            self.copied[name] = copied
        if copied or near:  # the chain heeds the first few, and one's neighbours add little to each other
            self.neighbours[name] = list(dict.fromkeys([*copied[:1], *near[:1], *near[-1:], *copied]))

    def _origin(self, name: str, anchor: str, numbers: Floats) -> Floats:
        return midnight(numbers) if (anchor, name) in self.day_orders else numbers

    def origins(self, name: str, frame: Frame) -> Floats:
        """What an anchored column's offsets count from: its anchor or, for a date after a moment, that moment's day."""
        anchor = self.anchors[name]
        return self._origin(name, anchor, self.formats[anchor].read(frame[anchor]))

    def _variables_for(self, name: str, frame: Frame, echoes: Bools) -> list[Variable]:
        fmt = self.formats[name]
        numbers, derived = self._parts(name, frame)
        zone = [Variable.of_categories(name, "zone", numbers["zone"], {}, False)] if fmt.utc_offsets else []
        if fmt.role != "number":
            ordered = not fmt.like.is_category and len(fmt.like) > 2
            return [Variable.of_categories(name, "whole", numbers["whole"], derived, ordered), *zone]
        is_given = name in self.leading or name in self.timeline
        spans_days = fmt.like.kind == "time" and fmt.bounds[1] - fmt.bounds[0] > _SHORTEST_CALENDAR
        parts: list[Part] = ["whole"]
        if spans_days and not is_given and len(np.unique(numbers["clock"][~frame[name].gaps])) > 1:
            parts = ["day", "clock"]
        if name in self.anchors:
            parts.append("offset")
        is_copied = any(name in sources for sources in self.copied.values())  # a copy depends on the value it copies
        variables = [
            Variable.of_numbers(fmt, part, numbers[part], {} if k else derived, echoes, is_given or is_copied)
            for k, part in enumerate(parts)
        ]
        return variables + zone

    @cached_property
    def growing(self) -> set[str]:
        """The columns that go on growing in a longer table."""
        found = set(self.running)
        for name in self.order:
            rule = self.rules.get(name)
            is_counter = isinstance(rule, Sequence) and rule.low is None
            if is_counter or self.anchors.get(name) in found or (rule and found.intersection(rule.sources)):
                found.add(name)
        return found

    @cached_property
    def length(self) -> int:
        """The rows of the table that was fitted."""
        return max(variable.rows for variable in self.variables)

    @cached_property
    def order(self) -> list[str]:
        """The columns, each after those that its values can come from."""
        moments = [moment for moment, _ in self.day_orders]
        free = [name for name in [*self.leading, *moments, *self.formats] if name not in self.rules]
        return list(dict.fromkeys([*self.by_place, *free, *self.rules]))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Each column's variables. The first says whether it is a gap or derived."""
        return {name: [k for k, each in enumerate(self.variables) if each.column == name] for name in self.formats}

    def variables_of(self, name: str) -> dict[Part, Variable]:
        return {self.variables[k].part: self.variables[k] for k in self.places[name]}

    def first_variable(self, name: str) -> Variable:
        return self.variables[self.places[name][0]]

    @cached_property
    def pseudonymous(self) -> list[str]:
        """The categories whose values are made up. They come last in the chain, so that a density can do without."""
        return [name for name, fmt in self.formats.items() if fmt.is_pseudonymous]

    @cached_property
    def flowing(self) -> list[int]:
        return [k for k, variable in enumerate(self.variables) if variable.flows]

    @cached_property
    def links(self) -> list[Link]:
        """The neighbours among the chain's variables."""
        drawn = {each.column: k for k, each in enumerate(self.variables) if each.part == "whole" and not each.flows}
        links = []
        for name, sources in self.neighbours.items():
            if name in drawn and (variable := self.variables[drawn[name]]).chained:
                copies = {variable.states[state].detail: int(state) for state in variable.where("derived")}
                links += [
                    Link(drawn[name], copies.get(COPY + each, _NO_STATE), drawn[each])
                    for each in sources
                    if each in drawn
                ]
        return links

    def guide(self, link: Link, numbers: Floats) -> Floats:
        """The source's values as codes of the variable, or NaN where it could not copy them."""
        variable = self.variables[link.variable]
        outside = self.formats[variable.column].outside(numbers)
        return variable.codes_of(np.where(outside, np.nan, relations.without_zeros(numbers)))

    def _parts(self, name: str, frame: Frame) -> tuple[dict[Part, Floats], dict[str, Bools]]:
        """The numbers for each variable that a column may have, and the rows whose value comes from elsewhere."""
        fmt, column = self.formats[name], frame[name]
        numbers = fmt.read(column)
        parts: dict[Part, Floats] = {"whole": numbers}
        derived = {}
        if name in self.rules:
            derived = {} if name in self.timeline else self._derived_by_rule(self.rules[name], frame)
        elif fmt.role == "identifier":
            derived = {MADE_UP: ~column.gaps}
        elif name in self.anchors:
            parts["offset"] = fmt.rounded(numbers - self.origins(name, frame))
            derived = {OFFSET: ~np.isnan(parts["offset"])}
        if fmt.makes_up:
            derived[MADE_UP] = fmt.unlisted(column) & ~derived.get(RULE, column.gaps)
        rest = relations.without_zeros(numbers)
        for source in self.copied.get(name, ()):
            derived[COPY + source] = rest == self.formats[source].read(frame[source])
            rest = np.where(derived[COPY + source], np.nan, rest)
        if fmt.like.kind == "time":
            own = np.where(np.any([column.gaps, *derived.values()], axis=0), np.nan, numbers)
            parts["day"], parts["clock"] = fmt.day_and_clock(own)
        if fmt.utc_offsets:
            parts["zone"] = fmt.zones_of(column)
        return parts, derived

    def _derived_by_rule(self, rule: Rule, frame: Frame) -> dict[str, Bools]:
        name = str(rule.target)
        determined = ~frame[name].gaps
        if isinstance(rule, Lookup):  # a row whose entry was too rare to keep has no other way either
            for source in rule.sources:
                determined &= ~self.formats[source].unlisted(frame[source]) & ~frame[source].gaps
        elif not isinstance(rule, Sequence):
            determined &= ~rule.fill(frame, self.formats[name].like).gaps
        greater = rule.hint(frame) if rule.kind == "quadratic" else np.zeros(len(frame), bool)
        return {RULE: determined & ~greater, GREATER_ROOT: determined & greater}

    def encode(self, frame: Frame) -> Encoded:
        cells = []
        for name in self.formats:
            numbers, derived = self._parts(name, frame)
            cells += [variable.encode(numbers[part], derived) for part, variable in self.variables_of(name).items()]
        guides = np.empty((len(frame), len(self.links)))
        for place, link in enumerate(self.links):
            name = self.variables[link.source].column
            guides[:, place] = self.guide(link, self.formats[name].read(frame[name]))
        states, low, high, log_slope = (np.stack(each, axis=1) for each in zip(*cells, strict=True))
        return Encoded(states, low, high, log_slope, guides)

    def decode(
        self, states: Indices, codes: Floats, places: Indices, fixed: Mapping[str, Column]
    ) -> tuple[Frame, Bools]:
        """Rows for these places in the table, and which of them are valid. `fixed` columns replace what was drawn."""
        columns: dict[str, Column] = {}
        valid = np.ones(len(states), bool)
        for name in self.order:
            earlier = Frame(list(columns.values()), len(states))
            columns[name], fits = self._decode_column(name, states, codes, earlier, places, fixed.get(name))
            if name not in fixed or name in self.rules:
                valid &= fits
        frame = Frame([columns[name] for name in self.formats], len(states))
        return frame, valid & (self.breaches(frame, self.running) == 0)

    def _decode_column(
        self, name: str, states: Indices, codes: Floats, earlier: Frame, places: Indices, fixed: Column | None
    ) -> tuple[Column, Bools]:
        """The column, and the cells that are within its bounds and are gaps just where gaps were drawn."""
        fmt, first = self.formats[name], self.first_variable(name)
        own_states = states[:, self.places[name][0]]
        gaps = np.isin(own_states, first.where("gap"))
        derived = {first.states[k].detail: own_states == k for k in first.where("derived")}
        drawn = {self.variables[k].part: self.variables[k].decode(states[:, k], codes[:, k]) for k in self.places[name]}

        numbers = drawn["whole"] if "whole" in drawn else drawn["day"] + drawn["clock"]
        for source in self.copied.get(name, ()):
            numbers = np.where(derived.get(COPY + source, False), self.formats[source].read(earlier[source]), numbers)
        if name in self.anchors:
            origins = self.origins(name, earlier)
            numbers = np.where(np.isnan(origins) | gaps, numbers, origins + drawn["offset"])
        column = fmt.write(numbers) if fixed is None else fixed
        if fmt.makes_up and MADE_UP in derived and fixed is None:
            rows = np.flatnonzero(derived[MADE_UP])
            column = overwrite(column, rows, fmt.made_up(places[rows]))
        if fmt.utc_offsets and column.offsets is None:
            column = fmt.in_zones(column, drawn["zone"])

        if name in self.running:
            column = fmt.write(np.where(gaps, np.nan, 0.0))
        elif name in self.rules and not isinstance(self.rules[name], Sequence):
            column = self.filled(name, earlier, column, gaps, derived.get(GREATER_ROOT))
            column = fmt.in_zones(column, drawn["zone"]) if fmt.utc_offsets else column
        elif fmt.role == "identifier":
            column = replace(fmt.made_up(places) if fixed is None else fixed, gaps=gaps)

        fits = column.gaps == gaps
        is_worked_out = derived or "day" in drawn  # any other value was drawn within its bounds
        if fmt.role == "number" and is_worked_out and name not in self.growing:
            fits &= ~fmt.outside(fmt.read(column))
        return column, fits

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [fmt.to_json() for fmt in self.formats.values()],
            "filling": [rule.to_json() for rule in self.filling],
            "holding": [rule.to_json() for rule in self.holding],
            "day_orders": self.day_orders,
            "ties": self.copied,
            "neighbours": self.neighbours,
            "anchors": self.anchors,
            "leading": self.leading,
            "population": self.population and asdict(self.population),
            "variables": [variable.to_json() for variable in self.variables],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(
            formats={column["name"]: Format.from_json(column) for column in saved["columns"]},
            filling=[from_json(rule) for rule in saved["filling"]],
            holding=[from_json(rule) for rule in saved["holding"]],
            day_orders=[(moment, date) for moment, date in saved.get("day_orders", [])],
            copied=saved["ties"],
            neighbours=saved["neighbours"],
            anchors=saved["anchors"],
            variables=[Variable.from_json(variable) for variable in saved["variables"]],
            leading=saved.get("leading", []),
            population=Population(**saved["population"]) if saved.get("population") else None,
        )
