"""The table as a model may see it: with made-up values in place of hidden ones, and each subject counted once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monge.arrays import Bools
from monge.generate.tables.formats import Role
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.made_up import MadeUp
from monge.table.schema import Schema

_MOST_PSEUDONYMS = 1000  # the chain learns each by itself
_MOST_RARE = 0.5  # of a column's cells


@dataclass(frozen=True, eq=False)
class Disguise:
    """A hidden column becomes a category of pseudonyms if subjects share its values, and an identifier otherwise.

    The cells of an identifier are still in `frame`, but a model learns nothing of them except their gaps.
    """

    frame: Frame
    roles: dict[str, Role]
    stand_ins: dict[str, MadeUp]  # for each hidden column
    echoes: dict[str, Bools]  # as `Schema.echoes`

    @classmethod
    def of(cls, schema: Schema, seed: int) -> Self:
        random = np.random.default_rng([seed, 9])
        columns, stand_ins = [], {}
        roles: dict[str, Role] = {}
        people = [each for each in schema.frame if each.kind == "text" and schema.role(each.name) == "personal"]
        for field in schema:
            name, column = field.name, field.column
            roles[name] = "number" if field.is_measure else "category"
            if schema.is_hidden(name):
                stand_ins[name] = MadeUp.like(column, people)
                if _takes_pseudonyms(schema, name):
                    column = _renamed(column, stand_ins[name], schema.is_shared(name), random)
                else:
                    roles[name] = "identifier"
            elif (strays := schema.strays(name)).any():
                column = _without_strays(column, strays, random)
            columns.append(column)
        echoes = {name: schema.echoes(name) for name, role in roles.items() if role != "identifier"}
        return cls(replace(schema.frame, columns=columns), roles, stand_ins, echoes)

    def counted_once(self, frame: Frame) -> Frame:
        """These same rows with gaps for the echoes, so that counting a value's rows counts its subjects."""
        columns = [replace(column, gaps=column.gaps | self.echoes.get(column.name, False)) for column in frame]
        return Frame(columns, len(frame))


def fresh_start(column: Column) -> int:
    """The power of ten above every key, or 1 if the type has no room there."""
    start = 10 ** len(str(int(np.abs(column.distinct.numbers).max(initial=0))))
    if column.values.itemsize == 8:
        room = 2.0**50  # sequences are worked out in float64
    else:
        room = np.iinfo(column.values.dtype).max if column.kind == "integer" else 1 / float(np.finfo(np.float32).eps)
    return start + 1 if 2 * start < room else 1


def _takes_pseudonyms(schema: Schema, name: str) -> bool:
    names_subjects = schema.subjects is not None and name in schema.subjects.key
    if names_subjects or schema[name].asked == "key" or schema.role(name) == "free text":
        return False
    return len(schema.frame[name].distinct) <= _MOST_PSEUDONYMS and schema.rare_share(name) <= _MOST_RARE


def _renamed(column: Column, stand_ins: MadeUp, is_shared: Bools, random: np.random.Generator) -> Column:
    """In an order that tells nothing. The values that the model will keep get the first numbers."""
    numbers = np.argsort(np.lexsort((random.random(len(is_shared)), ~is_shared)))
    if column.kind == "text":
        return _with_words(column, stand_ins.spell(numbers.tolist()))
    renamed = column.with_numbers(np.where(column.gaps, np.nan, fresh_start(column) + numbers[column.codes]))
    return _declared_anew(renamed)


def _without_strays(column: Column, strays: Bools, random: np.random.Generator) -> Column:
    words = np.array(column.distinct.cells(), object)
    stand_ins = MadeUp.like(column.distinct.take(strays))
    words[strays] = stand_ins.spell(random.permutation(np.count_nonzero(strays)).tolist())
    return _with_words(column, words.tolist())


def _with_words(column: Column, words: list[str]) -> Column:
    return _declared_anew(Column.of_text(column.name, column.codes, words, column.gaps, column.storage))


def _declared_anew(column: Column) -> Column:
    if column.storage.categories is None:
        return column
    storage = replace(column.storage, categories=tuple(column.distinct.cells()), ordered=False)
    return replace(column, storage=storage)
