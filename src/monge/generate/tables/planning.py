"""From the rules that `inspect` finds to those that a model keeps, with nothing in them that singles out a row."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from monge.arrays import Bools
from monge.generate.tables import relations
from monge.generate.tables.disguise import fresh_start
from monge.generate.tables.filling import KeptRules
from monge.generate.tables.formats import NEGLIGIBLE, Format, Role
from monge.generate.tables.marginals import FEW_VALUES
from monge.structure.rules import Case, Formula, Gaps, Lookup, Rule, Sequence
from monge.structure.rules.equations import Equation
from monge.table.cells import codes_among
from monge.table.column import Column
from monge.table.field import LAST_OF_AN_AXIS, Field
from monge.table.frame import Frame
from monge.table.roles import FEWEST_SUBJECTS, rare_share
from monge.table.schema import Schema

_MOST_LEVELS = 1000
_SHUFFLES, _CONFINED = 15, 1.5  # of a running total's steps, and how much farther they must lead than in their order
_MOST_RARE = 0.5  # of the rows of a lookup's key
_TRIALS, _MOST_BROKEN = 500, 0.9  # rows that a formula is tried on, and the share that may be drawn again
_LARGEST_FILLED = 1e150
_ROUNDING = 1e-4  # of a range, by which a sequence of floats may miss its end
_SUBJECT_BONUS = 3  # times as many repeats as a formula's own target may have, and stay its target


def with_axes(roles: Mapping[str, Role], schema: Schema, rules: list[Rule]) -> dict[str, Role]:
    """Keys become numbers where a rule shows that they measure something."""
    roles = dict(roles)
    for rule in rules:
        for name in rule.columns:
            if roles[name] == "identifier" and _is_axis(schema[name], rule):
                roles[name] = "number"
    return roles


def _is_axis(field: Field, rule: Rule) -> bool:
    """Whether small numbers that never repeat are a quantity after all, as hertz or the x of a formula are."""
    if field.asked or field.is_headed_as_key or not field.is_serial or not (rule.is_arithmetic and rule.target):
        return False
    counts_rows = isinstance(rule, Sequence) and _is_counter(rule)
    return not counts_rows and bool(field.column.distinct.numbers[0] < LAST_OF_AN_AXIS)


def with_listed_keys(roles: Mapping[str, Role], frame: Frame, once: Frame, rules: list[Rule]) -> dict[str, Role]:
    """Numbers that are the keys of lookups become categories, since any other value would have no entry.

    Here and below, `once` is the table with each subject's own values counted once.
    """
    roles = dict(roles)
    counters = {rule.target for rule in rules if isinstance(rule, Sequence)}
    for rule in rules:
        if not isinstance(rule, Lookup) or _skews(rule, frame, once):
            continue
        for name in [key.column for key in rule.keys if not key.part and roles[key.column] == "number"]:
            column = once[name]
            is_long_axis = (column.kind == "time" or name in counters) and len(column.distinct) > _MOST_LEVELS
            most_rare = NEGLIGIBLE if _is_banded(rule) else _MOST_RARE  # in bands of amounts, the neighbours tell
            if rare_share(column.counts) <= most_rare and not is_long_axis:
                roles[name] = "category"
    return roles


def _shared_entries(rule: Lookup, frame: Frame, once: Frame) -> tuple[Bools, Bools]:
    """The entries that enough rows share, and the rows that have one of those."""
    places = Column(rule.target, np.arange(rule.numbers), np.zeros(rule.numbers, bool))
    entries = replace(rule, entries=(*rule.entries[:-1], places)).fill(frame, places)
    counted = ~entries.gaps & ~rule.broken(frame) & ~(once[rule.target].gaps & ~frame[rule.target].gaps)
    shared = np.bincount(entries.values[counted], minlength=rule.numbers) >= FEWEST_SUBJECTS
    return shared, shared[entries.values] & ~entries.gaps


def _skews(rule: Lookup, frame: Frame, once: Frame) -> bool:
    """Whether the shared entries alone would leave out most rows, or most of those with some common targets."""
    target, listed = once[rule.target], _shared_entries(rule, frame, once)[1]
    keyed = ~np.any([target.gaps, *(frame[source].gaps for source in rule.sources)], axis=0)
    real, kept = (np.bincount(target.codes[rows], minlength=len(target.distinct)) for rows in (keyed, keyed & listed))
    lost = (real >= FEWEST_SUBJECTS) & (kept * real.sum() <= (0 if _is_banded(rule) else 0.5) * real * kept.sum())
    return bool(2 * kept.sum() < max(real.sum(), 1) or real[lost].sum() > NEGLIGIBLE * real.sum())


def _is_banded(rule: Rule) -> bool:
    if not isinstance(rule, Lookup) or len(rule.keys) > 1:
        return False
    keys, targets = rule.entries
    return bool(np.count_nonzero(np.diff(targets.codes[np.argsort(keys.numbers)])) < 0.2 * len(keys))


def _is_counter(rule: Sequence) -> bool:
    return not rule.sources and rule.low is None and rule.start in ("0", "1") and rule.step == "1"


def plan(
    frame: Frame, once: Frame, rules: list[Rule], formats: Mapping[str, Format], given: Collection[str]
) -> tuple[list[Rule], list[Rule]]:
    """The rules that fill a column, in an order in which they can, and those that sampled rows are only held to.

    The `given` columns are not filled, unless an equation could hold in no other way.
    """
    roles = {name: fmt.role for name, fmt in formats.items()}
    identifiers = {name for name, role in roles.items() if role == "identifier"}
    numbered = {name for name in identifiers if frame[name].kind != "text"}
    usable = [rule for rule in rules if _usable(rule, identifiers)]
    kept = [safe for rule in usable if (safe := _without_rare(rule, frame, once, formats))]
    kept += [Sequence(str(fresh_start(frame[name])), "1", target=name) for name in sorted(numbered)]
    for formula in [rule for rule in kept if isinstance(rule, Formula)]:
        place = kept.index(formula)
        turned = _best_target(formula, kept[:place] + kept[place + 1 :], frame, formats, given)
        kept[place : place + 1] = [turned] if turned else []
    held = []
    for rule in kept:
        gives_amount = isinstance(rule, Equation) and roles.get(str(rule.target)) == "number"
        if rule.target in given and not gives_amount:
            held.append(rule)
    filling = _ordered(rule for rule in kept if rule not in held)
    return filling, [rule for rule in kept if rule not in filling and not isinstance(rule, Sequence)]


def within_bounds(kept: KeptRules, frame: Frame) -> KeptRules:
    """Without the rules on the rows' places that lead out of a column's range, which no second draw could mend.

    A sequence that starts again a few times does so, and so does a formula that fits the table by accident. So would
    a running total such as a rate or a stock, if its steps were drawn with no regard for its level.
    """
    expected = kept.following(kept.counted(len(frame)))
    for name, rule in kept.rules.items():
        if name in kept.timeline and not frame[name].is_category:
            is_unsafe = _leaves_range(kept.formats[name], expected[name], frame[name])
        else:
            is_unsafe = isinstance(rule, Sequence) and bool(rule.sources) and _is_confined(frame[name])
        if is_unsafe:
            return within_bounds(replace(kept, filling=[each for each in kept.filling if each is not rule]), frame)
    return kept


def _is_confined(total: Column) -> bool:
    """Whether a running total keeps above zero, or to a range, as its steps would not in another order."""
    levels = total.numbers[~total.gaps]
    steps = np.random.default_rng(0).permuted(np.tile(np.diff(levels), (_SHUFFLES, 1)), axis=1)
    walks = levels[0] + steps.cumsum(axis=1)
    stays_positive = levels.min() >= 0 > np.median(walks.min(axis=1))
    return bool(stays_positive or np.median(np.ptp(walks, axis=1)) > _CONFINED * np.ptp(levels))


def _leaves_range(fmt: Format, expected: Column, real: Column) -> bool:
    in_utc = fmt.utc_offsets and expected.storage.zone  # a formula gives moments, which have no offsets yet
    numbers, known = (column.numbers if in_utc else fmt.unrounded.read(column) for column in (expected, real))
    low, high = np.nanmin(known), np.nanmax(known)
    slack = _ROUNDING * (high - low) if real.kind == "float" or fmt.decimals else 0
    return bool(((numbers < low - slack) | (numbers > high + slack)).any())


def with_day_orders(kept: KeptRules, frame: Frame) -> KeptRules:
    names = [name for name, fmt in kept.formats.items() if fmt.like.kind == "time" and fmt.role == "number"]
    times = {name: kept.formats[name].read(frame[name]) for name in names if name not in kept.running}
    return replace(kept, day_orders=[pair for pair in relations.day_orders(times) if pair[1] not in kept.by_place])


def _usable(rule: Rule, identifiers: set[str]) -> bool:
    if isinstance(rule, Gaps):
        return rule.where is None or rule.where.name not in identifiers
    return identifiers.isdisjoint(rule.columns) or (rule.kind == "copy" and identifiers.issuperset(rule.columns))


def _without_rare(rule: Rule, frame: Frame, once: Frame, formats: Mapping[str, Format]) -> Rule | None:
    """The rule without its exceptions, and without values that only a row or two hold. None if too little is left."""
    rule = replace(rule, exceptions=[])
    if isinstance(rule, Lookup):
        shared = _shared_entries(rule, frame, once)[0]
        drawn = len(rule.keys) == 1 and formats[rule.keys[0].column].makes_up  # for a made-up key, the target is drawn
        usable = shared.any() and (drawn or not _skews(rule, frame, once))
        return replace(rule, entries=tuple(column.take(shared) for column in rule.entries)) if usable else None
    if isinstance(rule, Case | Gaps) and rule.where is not None:
        column = once[rule.where.name]
        where = rule.where.take(column.counts[codes_among(rule.where, column)] >= FEWEST_SUBJECTS)
        return replace(rule, where=where) if len(where) else None
    if isinstance(rule, Sequence) and rule.sources and frame[str(rule.target)].kind in ("integer", "float"):
        opening = np.nan_to_num(frame[str(rule.target)].numbers[:FEWEST_SUBJECTS].mean())
        to_one_digit = float(f"{opening:.0e}")
        return replace(rule, start=f"{np.clip(to_one_digit, *formats[str(rule.target)].bounds):.15g}")
    if rule.kind == "constant" and 0 < (~once[str(rule.target)].gaps).sum() < FEWEST_SUBJECTS:
        return None
    return rule


def _best_target(
    rule: Formula, others: list[Rule], frame: Frame, formats: Mapping[str, Format], given: Collection[str]
) -> Rule | None:
    """Fill the column that repeats its values least: a sum of drawn numbers has no spikes and no round numbers.

    None if no column can be filled so that the formula holds.
    """

    def reluctance(name: str) -> tuple[bool, bool, bool, float, str]:
        is_target = name == rule.target
        if name in given or formats[name].role == "category":
            return True, not is_target, name in given, 0.0, name
        counts = frame[name].counts
        repeats = float((counts**2).sum() / max(counts.sum(), 1) ** 2)
        return False, False, False, repeats / _SUBJECT_BONUS if is_target else repeats, name

    # A quotient seldom comes out at a column's precision, so only a sum is turned without need.
    names = sorted(set(rule.solvable) - {other.target for other in others}, key=reluctance)
    for name in names if rule.undetermined is not None else [str(rule.target), *names]:
        try:
            _ordered([*others, turned := replace(rule, target=name)])
        except CycleError:
            continue
        if _survives_rounding(turned, frame, formats):
            return turned
    return rule if _survives_rounding(rule, frame, formats) else None


def _survives_rounding(rule: Formula, frame: Frame, formats: Mapping[str, Format]) -> bool:
    """Whether the formula still holds in some new rows, once its target has the column's precision."""
    fmt = formats[str(rule.target)]
    if fmt.role != "number" or fmt.utc_offsets:
        return True
    random = np.random.default_rng(0)
    sources = [_trial_values(frame[name], formats[name], random) for name in rule.sources]
    filled = rule.fill(Frame(sources, _TRIALS), fmt.like)
    filled = replace(filled, gaps=~(np.abs(filled.numbers) < _LARGEST_FILLED))
    checked, broken = rule.judge(Frame([*sources, fmt.write(fmt.read(filled))], _TRIALS))
    return bool(broken.sum() <= _MOST_BROKEN * checked.sum())


def _trial_values(column: Column, fmt: Format, random: np.random.Generator) -> Column:
    """Some of a column's cells or, for floats that a model would smooth, numbers between them."""
    cells = column.take(random.integers(len(column), size=_TRIALS))
    if fmt.role != "number" or column.kind != "float" or len(column.distinct) <= FEW_VALUES:
        return cells
    numbers = cells.numbers
    return fmt.write(numbers + (np.roll(numbers, 1) - numbers) * random.random(_TRIALS))


def _ordered(rules: Iterable[Rule]) -> list[Rule]:
    by_target = {rule.target: rule for rule in rules if rule.target is not None}
    order = TopologicalSorter({name: rule.sources for name, rule in by_target.items()}).static_order()
    return [by_target[name] for name in order if name in by_target]
