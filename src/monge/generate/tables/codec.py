"""The table codec: rows to states and codes, and back with every rule kept."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.generate.tables import habits
from monge.generate.tables.formats import Format
from monge.generate.tables.habits import DAY
from monge.generate.tables.variable import Variable
from monge.structure.rules import Lookup, Rule, Sequence, from_json
from monge.table.cells import differ, overwrite
from monge.table.column import Column
from monge.table.frame import Frame

# Where a derived value comes from. A copy names its column after the prefix.
RULE, GREATER_ROOT, OFFSET, MADE_UP, COPY = "rule", "greater root", "offset", "made up", "copy of "
_NO_STATE = -2
_MOST_COMPARISONS = 400_000_000  # of cells, in the search for copies and offsets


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
class Codec:
    formats: dict[str, Format]
    filling: list[Rule]  # in an order in which their targets can be filled
    holding: list[Rule]
    ties: dict[str, list[str]]  # the columns that a column often equals
    neighbours: dict[str, list[str]]  # those, and the columns that it is often close to
    anchors: dict[str, str]  # the column from which a column is drawn as an offset
    variables: list[Variable]
    leading: list[str]  # the conditions, which come first so that other columns can follow them

    @classmethod
    def fit(
        cls,
        frame: Frame,
        once: Frame,
        formats: dict[str, Format],
        filling: list[Rule],
        holding: list[Rule],
        exact: Collection[str],
    ) -> Self:
        """The `exact` columns are conditions, whose values must be given directly. `once` is as in `once_each`."""
        codec, earlier = cls(formats, filling, holding, {}, {}, {}, [], list(exact)), dict[str, Floats]()
        stride = 1 + len(frame) * len(formats) ** 2 // _MOST_COMPARISONS
        for name in codec.order:
            shape, filled = formats[name], name in codec.rules and name not in codec.by_place
            if shape.role != "number" or filled or len(frame[name].distinct) <= habits.FEW_VALUES:
                continue
            numbers = shape.read(frame[name])[::stride]
            if name not in exact and name not in codec.rules:
                kind = shape.like.kind if shape.timed else None
                alike = {
                    k: x for k, x in earlier.items() if (formats[k].like.kind if formats[k].timed else None) == kind
                }
                if anchor := habits.anchor(numbers, alike, shape.timed):
                    codec.anchors[name] = anchor
                else:
                    ties, near = habits.copied(numbers, alike), [] if shape.timed else habits.neighbours(numbers, alike)
                    if ties:
                        codec.ties[name] = ties
                    if ties or near:  # the chain heeds the first few, and one's neighbours add little to each other
                        codec.neighbours[name] = list(dict.fromkeys([*ties[:1], *near[:1], *near[-1:], *ties]))
            earlier[name] = numbers
        for name in formats:
            echoes = once[name].gaps & ~frame[name].gaps
            codec.variables.extend(codec._variables_for(name, frame, echoes, name in exact or name in codec.timeline))
        return codec

    def _variables_for(self, name: str, frame: Frame, echoes: Bools, direct: bool) -> list[Variable]:
        shape, (parts, derived) = self.formats[name], self._parts(name, frame)
        if shape.role != "number":
            ordered = shape.like.kind not in ("text", "boolean") and shape.like.storage.categories is None
            return [Variable.of_categories(name, parts["whole"], derived, ordered and len(shape.like) > 2)]
        names = ["whole"]
        if shape.like.kind == "time" and not direct and shape.bounds[1] - shape.bounds[0] > 3 * DAY:
            names = ["day", "clock"] if len(np.unique(parts["clock"][~frame[name].gaps])) > 1 else names
        names += ["offset"] * (name in self.anchors)
        direct |= any(name in sources for sources in self.ties.values())  # a copy depends on the value it copies
        return [
            Variable.of_numbers(
                name, part, parts[part], derived if k == 0 else {}, echoes, shape.decimals, shape.timed, direct
            )
            for k, part in enumerate(names)
        ]

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return {str(rule.target): rule for rule in self.filling}

    @cached_property
    def by_place(self) -> list[str]:
        """The columns that follow from a row's place in the table."""
        found: list[str] = []
        for name, rule in self.rules.items():
            found += [name] * (set(rule.sources) <= set(found) and bool(rule.sources or isinstance(rule, Sequence)))
        return found

    @cached_property
    def running(self) -> list[str]:
        """Running totals and what follows from them, which can be filled only once the rows before are final."""
        found: list[str] = []
        for name, rule in self.rules.items():
            found += [name] * bool(rule.sources if isinstance(rule, Sequence) else set(rule.sources) & set(found))
        return found

    @cached_property
    def unbounded(self) -> set[str]:
        """The columns that go on growing in a longer table."""
        found = {*self.by_place, *self.running}
        for name in self.order:
            sources = self.rules[name].sources if name in self.rules else [self.anchors.get(name, name)]
            found |= {name} if found.intersection(sources) else set()
        return found

    @cached_property
    def timeline(self) -> list[str]:
        """Those of `by_place` for which the other columns are drawn, so that trends and seasons are kept."""
        return [name for name in self.by_place if self.formats[name].role != "identifier"]

    @cached_property
    def length(self) -> int:
        """The rows of the table that was fitted."""
        return max(sum(state.rows for state in variable.states) for variable in self.variables)

    @cached_property
    def order(self) -> list[str]:
        """The columns, each after those that its values can come from."""
        free = [name for name in [*self.leading, *self.formats] if name not in self.rules]
        return list(dict.fromkeys([*self.by_place, *free, *self.rules]))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Each column's variables. The first says whether it is a gap or derived."""
        return {name: [k for k, each in enumerate(self.variables) if each.column == name] for name in self.formats}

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
        low, high = self.formats[variable.column].bounds
        return variable.codes_of(np.where((numbers >= low) & (numbers <= high), habits.uncommon(numbers), np.nan))

    def _parts(self, name: str, frame: Frame) -> tuple[dict[str, Floats], dict[str, Bools]]:
        """The numbers for each variable that a column may have, and the rows whose value comes from elsewhere."""
        shape, column, rule = self.formats[name], frame[name], self.rules.get(name)
        numbers, derived = shape.read(column), {}
        parts = {"whole": numbers}
        if name in self.timeline:
            pass
        elif rule is not None:
            told = np.ones(len(frame), bool)
            if isinstance(rule, Lookup):  # a row whose entry was too rare to keep has no other way either
                keys = [self.formats[source].unlisted(frame[source]) | frame[source].gaps for source in rule.sources]
                told = ~np.any(keys, axis=0)
            elif not isinstance(rule, Sequence):
                told = ~rule.fill(frame, shape.like).gaps
            greater = rule.hint(frame) if rule.kind == "quadratic" else np.zeros(len(frame), bool)
            derived = {RULE: told & ~column.gaps & ~greater, GREATER_ROOT: told & ~column.gaps & greater}
        elif shape.role == "identifier":
            derived = {MADE_UP: ~column.gaps}
        elif anchor := self.anchors.get(name):
            parts["offset"] = shape.tidy(numbers - self.formats[anchor].read(frame[anchor]))
            derived = {OFFSET: ~np.isnan(parts["offset"])}
        if shape.makes_up:
            derived[MADE_UP] = shape.unlisted(column) & ~derived.get(RULE, column.gaps)
        rest = habits.uncommon(numbers)
        for source in self.ties.get(name, ()):
            derived[COPY + source] = rest == self.formats[source].read(frame[source])
            rest = np.where(derived[COPY + source], np.nan, rest)
        if shape.like.kind == "time":
            own = np.where(np.any([column.gaps, *derived.values()], axis=0), np.nan, numbers)
            parts |= {"day": own // DAY * DAY, "clock": shape.tidy(own % DAY)}
        return parts, derived

    def encode(self, frame: Frame) -> Encoded:
        cells = []
        for name, places in self.places.items():
            parts, derived = self._parts(name, frame)
            cells += [self.variables[k].encode(parts[self.variables[k].part], derived) for k in places]
        guides = np.empty((len(frame), len(self.links)))
        for place, link in enumerate(self.links):
            name = self.variables[link.source].column
            guides[:, place] = self.guide(link, self.formats[name].read(frame[name]))
        return Encoded(*(np.stack(each, axis=1) for each in zip(*cells, strict=True)), guides)  # type: ignore[call-arg]

    def decode(
        self, states: Indices, codes: Floats, places: Indices, fixed: Mapping[str, Column]
    ) -> tuple[Frame, Bools]:
        """Rows for these places in the table, and which of them are whole. `fixed` columns replace what was drawn."""
        columns: dict[str, Column] = {}
        whole = np.ones(len(states), bool)
        for name in self.order:
            shape, first = self.formats[name], self.places[name][0]
            variable, frame = self.variables[first], Frame(list(columns.values()), len(states))
            drawn = {
                self.variables[k].part: self.variables[k].decode(states[:, k], codes[:, k]) for k in self.places[name]
            }
            numbers = drawn["whole"] if "whole" in drawn else drawn["day"] + drawn["clock"]
            gaps = np.isin(states[:, first], variable.where("gap"))
            sources = {variable.states[k].detail: states[:, first] == k for k in variable.where("derived")}
            for source in self.ties.get(name, ()):
                numbers = np.where(sources.get(COPY + source, False), self.formats[source].read(frame[source]), numbers)
            if anchor := self.anchors.get(name):
                start = self.formats[anchor].read(frame[anchor])
                numbers = np.where(np.isnan(start) | gaps, numbers, start + drawn["offset"])
            column = fixed[name] if name in fixed else shape.write(numbers)
            if shape.makes_up and MADE_UP in sources and name not in fixed:
                rows = np.flatnonzero(sources[MADE_UP])
                column = overwrite(column, rows, shape.made_up(places[rows]))
            if name in self.running:
                column = shape.write(np.where(gaps, np.nan, 0.0))
            elif name in self.rules and not isinstance(self.rules[name], Sequence):
                column = self.filled(name, frame, column, gaps, sources.get(GREATER_ROOT))
            elif shape.role == "identifier":
                column = replace(fixed[name] if name in fixed else shape.made_up(places), gaps=gaps)
            if name not in fixed or name in self.rules:
                whole &= column.gaps == gaps
                if shape.role == "number" and name not in self.unbounded and (sources or "day" in drawn):
                    numbers = shape.read(column)
                    whole &= ~((numbers < shape.bounds[0]) | (numbers > shape.bounds[1]))
            columns[name] = column
        frame = Frame([columns[name] for name in self.formats], len(states))
        return frame, whole & (self.breaches(frame, self.running) == 0)

    def filled(self, name: str, frame: Frame, drawn: Column, gaps: Bools, hint: Any = None) -> Column:
        """A determined column: what its rule gives or, where that is nothing, what was drawn."""
        rule, shape = self.rules[name], self.formats[name]
        if rule.kind == "quadratic" and hint is None:
            hint = np.zeros(len(frame), bool)
        column = self._looked_up(rule, frame) if isinstance(rule, Lookup) else rule.fill(frame, shape.like, hint)
        if isinstance(rule, Lookup) and name in self.unbounded:  # a key from beyond the end of the table
            column = overwrite(column, np.flatnonzero(column.gaps), rule.entries[-1].take(slice(1)))
        if shape.role != "identifier" and not (shape.makes_up and rule.kind == "copy"):
            column = shape.write(shape.read(column))
        open_rows = np.flatnonzero(column.gaps & ~drawn.gaps)
        column = overwrite(column, open_rows, drawn.take(open_rows)) if len(open_rows) else column
        return replace(column, gaps=column.gaps | gaps)

    def _looked_up(self, rule: Lookup, frame: Frame) -> Column:
        """An amount that has no entry takes that of its two neighbours, if they agree."""
        like, (key, *others) = self.formats[rule.target].like, rule.keys
        if others or key.part or self.formats[key.column].role != "number" or frame[key.column].gaps.all():
            return rule.fill(frame, like)
        listed, asked = rule.entries[0].distinct, frame[key.column]
        places = (
            np.searchsorted(listed.numbers, asked.numbers, "right") - 1,
            np.searchsorted(listed.numbers, asked.numbers),
        )
        nearest = (replace(listed.take(each.clip(0, len(listed) - 1)), name=key.column) for each in places)
        below, above = (rule.fill(Frame([keys], len(frame)), like) for keys in nearest)
        return replace(below, gaps=below.gaps | asked.gaps | differ(below, above))

    def following(self, frame: Frame) -> Frame:
        """With the missing columns that rules determine from those that are there."""
        for name, rule in self.rules.items():
            if name not in frame and not isinstance(rule, Sequence) and all(each in frame for each in rule.sources):
                nothing = self.formats[name].write(np.full(len(frame), np.nan))
                frame = Frame([*frame, self.filled(name, frame, nothing, ~nothing.gaps)], len(frame))
        return frame

    def breaches(self, frame: Frame, ignored: Collection[str] = ()) -> Indices:
        """How many rules each row breaks, but for those on the order of rows or on the `ignored` columns."""
        count = np.zeros(len(frame), np.int64)
        for rule in self.filling + self.holding:
            if not isinstance(rule, Sequence) and not set(rule.columns) & set(ignored):
                if isinstance(rule, Lookup):  # its own test also compares rows with one another
                    count += differ(self._looked_up(rule, frame), frame[rule.target])
                else:
                    count += rule.broken(frame)
        return count

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [shape.to_json() for shape in self.formats.values()],
            "filling": [rule.to_json() for rule in self.filling],
            "holding": [rule.to_json() for rule in self.holding],
            "ties": self.ties,
            "neighbours": self.neighbours,
            "anchors": self.anchors,
            "leading": self.leading,
            "variables": [variable.to_json() for variable in self.variables],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        formats = {column["name"]: Format.from_json(column) for column in saved["columns"]}
        filling, holding = ([from_json(rule) for rule in saved[key]] for key in ("filling", "holding"))
        variables = [Variable.from_json(variable) for variable in saved["variables"]]
        relations = saved["ties"], saved["neighbours"], saved["anchors"]
        return cls(formats, filling, holding, *relations, variables, saved.get("leading", []))
