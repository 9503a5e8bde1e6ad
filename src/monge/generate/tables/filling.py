"""The rules that a model keeps: filling in the columns that they determine, and holding rows to the others."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monge.arrays import Bools, Indices
from monge.generate.tables.formats import Format
from monge.generate.tables.marginals import midnight
from monge.structure.rules import Lookup, Rule, Sequence
from monge.table.cells import differ, overwrite
from monge.table.column import Column
from monge.table.frame import Frame


@dataclass(frozen=True, eq=False)
class KeptRules:
    formats: dict[str, Format]
    filling: list[Rule]  # in an order in which their targets can be filled
    holding: list[Rule]
    day_orders: list[tuple[str, str]]  # a moment, and a date that is on its day or later

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """Those of `filling`, by target."""
        return {str(rule.target): rule for rule in self.filling}

    @cached_property
    def by_place(self) -> list[str]:
        """The columns that follow from a row's place in the table."""
        found: list[str] = []
        for name, rule in self.rules.items():
            if (rule.sources or isinstance(rule, Sequence)) and set(rule.sources) <= set(found):
                found.append(name)
        return found

    @cached_property
    def counters(self) -> list[str]:
        """Those of `by_place` from which the others follow."""
        return [name for name in self.by_place if isinstance(self.rules[name], Sequence)]

    @cached_property
    def timeline(self) -> list[str]:
        """Those of `by_place` for which the other columns are drawn, so that trends and seasons are kept."""
        return [name for name in self.by_place if self.formats[name].role != "identifier"]

    @cached_property
    def running(self) -> list[str]:
        """Running totals and what follows from them, which can be filled only once the rows before are final."""
        found: list[str] = []
        for name, rule in self.rules.items():
            is_total = isinstance(rule, Sequence) and rule.sources
            if is_total or set(rule.sources) & set(found):
                found.append(name)
        return found

    def counter_like(self, name: str) -> Column:
        """The type in which a sequence is filled. One on a calendar steps on local clocks, whatever their offsets."""
        rule, fmt = self.rules[name], self.formats[name]
        return fmt.write(np.zeros(0)) if isinstance(rule, Sequence) and rule.calendar else fmt.like

    def counted(self, length: int) -> Frame:
        """The counters of a table of this length."""
        empty = Frame([], length)
        return Frame([self.rules[name].fill(empty, self.counter_like(name)) for name in self.counters], length)

    def filled(self, name: str, frame: Frame, drawn: Column, gaps: Bools, greater_root: Bools | None = None) -> Column:
        """A determined column: what its rule gives or, where that is nothing, what was drawn."""
        rule, fmt = self.rules[name], self.formats[name]
        if isinstance(rule, Lookup):
            column = self._looked_up(rule, frame)
            if name in self.by_place or name in self.running:  # a key from beyond the end of the table
                column = overwrite(column, np.flatnonzero(column.gaps), rule.entries[-1].take(slice(1)))
        else:
            if rule.kind == "quadratic" and greater_root is None:
                greater_root = np.zeros(len(frame), bool)
            column = rule.fill(frame, fmt.like, greater_root)
        is_made_up = fmt.role == "identifier" or (fmt.makes_up and rule.kind == "copy")
        if not is_made_up and not fmt.utc_offsets:
            column = fmt.write(fmt.read(column))
        if len(open_rows := np.flatnonzero(column.gaps & ~drawn.gaps)):
            column = overwrite(column, open_rows, drawn.take(open_rows))
        return replace(column, gaps=column.gaps | gaps)

    def _looked_up(self, rule: Lookup, frame: Frame) -> Column:
        """An amount that has no entry takes that of its two neighbours, if they agree."""
        like = self.formats[rule.target].like
        key = rule.keys[0]
        asked = frame[key.column]
        if len(rule.keys) > 1 or key.part or self.formats[key.column].role != "number" or asked.gaps.all():
            return rule.fill(frame, like)
        listed = replace(rule.entries[0].distinct, name=key.column)

        def entries_at(places: Indices) -> Column:
            return rule.fill(Frame([listed.take(places.clip(0, len(listed) - 1))], len(frame)), like)

        below = entries_at(np.searchsorted(listed.numbers, asked.numbers, "right") - 1)
        above = entries_at(np.searchsorted(listed.numbers, asked.numbers))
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
            if isinstance(rule, Sequence) or set(rule.columns) & set(ignored):
                continue
            if isinstance(rule, Lookup):  # its own test also compares rows with one another
                count += differ(self._looked_up(rule, frame), frame[rule.target])
            else:
                count += rule.broken(frame)
        for moment, date in self.day_orders:
            count += self.formats[date].read(frame[date]) < midnight(self.formats[moment].read(frame[moment]))
        return count
