"""The search for orderings, for values that some keys fix, and for gaps that go together."""

import math
from collections.abc import Iterator

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.structure.rules import Case, Formula, Gaps, Ordering, Rule
from monge.structure.rules.lookups import mode
from monge.structure.search.bits import MARGIN, arrangement_bits, exception_bits
from monge.structure.search.survey import FEW_VALUES, Survey, Variable, count_distinct, shuffled_rows
from monge.table.column import Column
from monge.table.frame import Frame

_MOST_WRONG = 0.05  # of all rows
_MOST_LEFT = 0.15  # of the rows that would be wrong by chance
_MOST_LEVELS = 32


def find_orderings(survey: Survey, rules: list[Rule]) -> Iterator[Rule]:
    """Pairs that keep their order although their ranges overlap, less those that follow from the others."""
    twins = {
        rule.target for rule in rules if isinstance(rule, Formula) and len(rule.columns) == 2 and rule.numbers == 0
    }
    kept = [
        k for k, v in enumerate(survey.variables) if not v.name.part and v.distinct > 2 and v.name.column not in twins
    ]
    variables, values = [survey.variables[k] for k in kept], survey.values[kept]
    shuffled = values[:, np.roll(shuffled_rows(values.shape[1], values.shape[1]), 1)]
    shuffled[shuffled == 0] = np.nan  # that an area is 0 where its count is 0 orders nothing
    ordered = np.zeros((len(kept), len(kept)), bool)
    for k, low in enumerate(values):
        wrong, right = (low > values).sum(axis=1), (low < values).sum(axis=1)
        chance = (low > shuffled).sum(axis=1) / np.maximum((~np.isnan(low + shuffled)).sum(axis=1), 1)
        for j in np.flatnonzero((chance > 0.05) & (wrong <= 0.1 * right) & (right > 0)):
            kinds = {variables[k].kind, variables[j].kind}
            if len(kinds) == 1 or kinds == {"integer", "float"}:
                ordered[k, j] = _is_ordered(survey, low, values[j], (variables[k], variables[j]), float(chance[j]))
    formulas = [rule for rule in rules if isinstance(rule, Formula)]
    between = ordered.astype(np.float32) @ ordered.astype(np.float32) > 0
    for k, j in np.argwhere(ordered & ~between):
        pair = variables[k].name.column, variables[j].name.column
        if not _is_accident(set(pair), formulas, variables[k].is_timed):
            yield Ordering(*pair)


def _is_accident(pair: set[str], formulas: list[Formula], is_timed: bool) -> bool:
    """Whether formulas join two columns, so that their order follows from those, or is an accident of units.

    Two sources of one formula, such as hits and tries, are not joined by it. Nor are the ends of a span of time.
    """
    if shared := [rule for rule in formulas if pair <= set(rule.columns)]:
        return any(rule.subject in pair and (len(rule.columns) == 2 or not is_timed) for rule in shared)
    reached = {min(pair)}
    while (more := {name for rule in formulas if reached & set(rule.columns) for name in rule.columns}) - reached:
        reached |= more
    return pair <= reached and not is_timed


def _is_ordered(survey: Survey, low: Floats, high: Floats, pair: tuple[Variable, Variable], chance: float) -> bool:
    variable = pair[1]
    rows = ~np.isnan(low + high) & ((low != 0) | (high != 0))
    room = high[rows] - low[rows]
    count, wrong = len(room), int((room < 0).sum())
    if wrong > min(_MOST_WRONG, _MOST_LEFT * chance) * count or (room > 0).sum() < 0.1 * count:
        return False
    evidence = min(count, 3 * count_distinct(np.array([low[rows], high[rows]])))  # repeated rows add little
    saved = -evidence * math.log2(1 - min(chance, 0.5)) - exception_bits(wrong, count) * evidence / count
    if saved < 2 * survey.name_bits + MARGIN:
        return False
    shares_unit = variable.is_timed or pair[0].precision.step == variable.precision.step or (room == 0).mean() > 0.01
    if wrong and not shares_unit:
        return False
    # Correlated columns thin out towards equality and spill over it. A rule is a wall, with bad rows far beyond it.
    band = np.quantile(room[room > 0], 0.1)
    if ((room < 0) & (room >= -band)).sum() > 0.35 * wrong:
        return False
    touching = (room >= 0) & (room <= max(band / 2, variable.precision.step))
    low_spread, high_spread = (np.ptp(np.quantile(cells[rows], [0.1, 0.9])) for cells in (low, high))
    alike = max(low_spread, high_spread) < 1.8 * min(low_spread, high_spread)
    return variable.is_timed or bool(touching.mean() > 0.025) or bool(alike and chance > 0.1)


def _levels(frame: Frame) -> list[Column]:
    """The columns that can serve as a condition: a few names or counts, but not measurements that repeat."""
    few = [column for column in frame if 1 < len(column.distinct) <= _MOST_LEVELS]
    return [column for column in few if column.kind != "float" or not (column.distinct.numbers % 1).any()]


def _tally(key: Column, mask: Bools, rows: Bools | None = None) -> tuple[Indices, Indices]:
    """For each value of the key, its rows with the mask set, and all its rows."""
    codes = key.codes + 1 if rows is None else np.where(rows, key.codes + 1, 0)
    counts = np.bincount(2 * codes + mask, minlength=2 * len(key.distinct) + 2)[2:].reshape(-1, 2)
    return counts[:, 1], counts.sum(axis=1)


def find_cases(sample: Frame, rules: list[Rule]) -> Iterator[Rule]:
    """An amount that sticks at one value, most often 0, for some values of a key."""
    keys, bits = _levels(sample), 2 * math.log2(len(sample.columns))
    for column in sample:
        if column.is_category or len(column.distinct) < FEW_VALUES + 2:
            continue
        related = {name for rule in rules if column.name in rule.columns for name in rule.columns}
        stuck = column.codes == mode(column)
        share = stuck.sum() / (~column.gaps).sum()
        if share < 0.02 or any(rule.target == column.name for rule in rules):
            continue
        options = []
        for key in (key for key in keys if key.name not in related | {column.name}):
            hits, counts = _tally(key, stuck, ~column.gaps)
            levels = (hits >= 0.97 * counts) & (-hits * math.log2(share) > 2 * MARGIN + bits)
            inside, wrong = hits[levels].sum(), (counts - hits)[levels].sum()
            explains = inside > 0.75 * stuck.sum() and hits[~levels].sum() < 0.2 * counts[~levels].sum()
            if explains and wrong <= _MOST_LEFT * (1 - share) * inside and levels.sum() <= 3:
                # Exceptions that lie next to the value are the tail of a tendency, and not bad rows.
                distances = np.abs(column.codes - mode(column))
                odd = distances[np.append(levels, False)[key.codes] & ~stuck & ~column.gaps]
                if wrong < 0.005 * inside or np.median(odd) > np.quantile(distances[~stuck & ~column.gaps], 0.25):
                    options.append((inside - 10 * wrong, key.distinct.take(levels)))
        if options:
            where = max(options, key=lambda option: option[0])[1]
            yield Case(column.distinct.take(np.array([mode(column)])), where)


def find_gaps(frame: Frame, sample: Frame) -> Iterator[Rule]:
    count, name_bits = len(frame), math.log2(len(frame.columns))
    gappy = [column for column in frame if 0 < column.gaps.sum() < count]
    packed = np.array([np.packbits(column.gaps) for column in gappy])
    keys = _levels(sample) if gappy else []
    loose = np.ones(len(gappy), bool)
    conditioned: dict[tuple[str, bytes], tuple[list[str], Column, bool]] = {}
    for k, column in enumerate(gappy):
        others = [key for key in keys if key.name != column.name]
        if found := _condition(others, sample[column.name].gaps, 2 * name_bits):
            loose[k] = False
            # Columns share a rule only if they share its exceptions.
            same = str(Gaps(("",), *found)), packed[k].tobytes()
            conditioned.setdefault(same, ([], *found))[0].append(column.name)
    for names, where, present in conditioned.values():
        yield Gaps(tuple(names), where, present)

    for k, column in enumerate(gappy):
        if loose[k]:
            missing = int(column.gaps.sum())
            unlike = np.bitwise_count(packed ^ packed[k]).sum(axis=1)
            most_unlike = min(_MOST_WRONG * count, _MOST_LEFT * min(missing, count - missing))
            group = np.flatnonzero(loose & (unlike <= most_unlike))
            loose[group] = False
            whole = arrangement_bits(np.array([missing, count - missing]))
            if sum(whole - exception_bits(int(unlike[j]), count) for j in group[1:]) > len(group) * name_bits + MARGIN:
                yield Gaps(tuple(gappy[j].name for j in group))


def _condition(keys: list[Column], gaps: Bools, bits: float) -> tuple[Column, bool] | None:
    """The few values of a key for which, and only for which, the cells are present or missing."""
    options = []
    for key in (key for key in keys if key.gaps[gaps].sum() <= 0.2 * gaps.sum()):
        missing, counts = _tally(key, gaps)
        absent = 2 * missing > counts
        rows = counts.sum()
        wrong = np.minimum(missing, counts - missing).sum()
        rarer = min(missing.sum(), rows - missing.sum())
        present = 2 * absent.sum() >= len(absent)
        levels = ~absent if present else absent
        saved = exception_bits(rarer, rows) - exception_bits(wrong, rows) - len(absent) - 2 * math.log2(rarer + 1)
        if wrong <= min(_MOST_WRONG * rows, _MOST_LEFT * rarer) and 0 < levels.sum() <= 4 and saved > bits + MARGIN:
            options.append((saved, key.distinct.take(levels), bool(present)))
    return max(options, key=lambda option: option[0])[1:] if options else None
