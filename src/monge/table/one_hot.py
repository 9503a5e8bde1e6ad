"""Flags of which at most one is set in a row. They are one category, as `get_dummies` spreads it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.names import common_prefix

_LEAST_EXPECTED_CLASHES = 8  # that independent flags would have. To see none then has a chance of 1 in 3,000.
_SHORTEST_PREFIX = 2


def find_one_hot(frame: Frame) -> list[tuple[str, ...]]:
    """The groups. Rows with no flag set have the level that was dropped, or a gap."""
    flags = {column.name: column for column in frame if _is_flag(column)}
    named = _whole_by_name(flags.values())
    for name in chain(*named):
        del flags[name]
    runs: list[list[Column]] = [[]]
    taken = np.zeros(len(frame), bool)
    for column in frame:
        is_flag = column.name in flags
        if not is_flag or (taken & (column.values != 0)).any() or _starts_another(runs[-1], column):
            runs.append([])
            taken = np.zeros(len(frame), bool)
        if is_flag:
            runs[-1].append(column)
            taken |= column.values != 0
    neighbours = [tuple(column.name for column in run) for run in runs if len(run) > 1 and _is_no_chance(run)]
    return sorted(named + neighbours, key=lambda group: frame.names.index(group[0]))


def _whole_by_name(flags: Iterable[Column]) -> list[tuple[str, ...]]:
    """Groups such as `city_Oslo` and `city_Rome` with one flag set in every row, wherever their columns stand."""
    by_stem = defaultdict(list)
    for flag in flags:
        by_stem[flag.name.rpartition("_")[0]].append(flag)
    return [
        tuple(flag.name for flag in group)
        for stem, group in by_stem.items()
        if stem and np.all(sum(flag.values != 0 for flag in group) == 1) and _is_no_chance(group)
    ]


def as_levels(flags: Sequence[Column], name: str) -> Column:
    """For each row the place of its flag, or the number of flags if none is set. Two flags, or a gap, give a gap."""
    numbers = np.stack([flag.numbers for flag in flags], axis=1)
    counts = (numbers != 0).sum(axis=1)
    levels = np.where(counts == 0, len(flags), (numbers == 1).argmax(axis=1))
    return Column(name, levels, numbers.sum(axis=1) != np.minimum(counts, 1))


def as_flags(levels: Column, like: Sequence[Column]) -> list[Column]:
    """The inverse of `as_levels`, with the names and types of `like`."""
    return [flag.with_numbers(np.where(levels.gaps, np.nan, levels.values == place)) for place, flag in enumerate(like)]


def _is_flag(column: Column) -> bool:
    if column.kind not in ("boolean", "integer", "float") or column.gaps.any():
        return False
    return bool(((column.values == 0) | (column.values == 1)).all())


def _prefix(flags: Sequence[Column]) -> str:
    return common_prefix([flag.name for flag in flags])


def _starts_another(run: list[Column], flag: Column) -> bool:
    """A rare flag may miss the rows of the group before it by chance, but its name does not start as theirs do."""
    return len(run) > 1 and len(_prefix(run)) >= _SHORTEST_PREFIX > len(_prefix([*run, flag]))


def _is_no_chance(flags: list[Column]) -> bool:
    rows = len(flags[0])
    counts = np.array([np.count_nonzero(flag.values) for flag in flags], float)
    expected_clashes = (counts.sum() ** 2 - (counts**2).sum()) / (2 * rows)
    is_named_whole = counts.sum() == rows and len(_prefix(flags)) >= _SHORTEST_PREFIX
    return bool(expected_clashes >= _LEAST_EXPECTED_CLASHES or (is_named_whole and expected_clashes > 0))
