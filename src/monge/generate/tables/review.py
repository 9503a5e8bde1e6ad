"""What a fit tells its user: what became of each column, and how good the samples are."""

from typing import Any

import numpy as np

from monge.arrays import Indices
from monge.comparison import Comparison, compare
from monge.generate.job import Job
from monge.generate.tables.codec import Codec
from monge.generate.tables.formats import Format
from monge.generate.tables.networks import Networks
from monge.generate.tables.recoding import Recoding
from monge.generate.tables.sampling import Sampler
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import Split
from monge.structure.rules import Rule, Sequence
from monge.structure.rules.equations import Equation
from monge.table.cells import quoted
from monge.table.frame import Frame
from monge.table.names import listed
from monge.table.roles import FEWEST_SUBJECTS
from monge.table.schema import Schema
from monge.table.subjects import Subjects

_FIGURES = "distance", "noise_floor", "p_value", "changed", "collapsed"
_FEWEST_DRAWN = 100
_FEWEST_COMPARED, _MOST_COMPARED = 20, 1500
_ROWS_WHEN_LATE, _COLUMNS_WHEN_LATE = 300, 40  # a comparison looks at every pair of columns


def notes(
    schema: Schema, codec: Codec, recoding: Recoding, once: Frame, states: Indices, found: list[Rule]
) -> list[str]:
    """They name columns and rules, and never a value that the model left out."""
    said = [f"{name}: {note}" for name, note in schema.notes.items() if name in recoding.formats]
    if subjects := schema.subjects:
        count, key = len(subjects.sizes), " and ".join(subjects.key)
        said.append(f"The rows belong to {count:,} subjects, told apart by {key}. Each counts once.")
    rare, amounts = [], []
    for name, fmt in codec.formats.items():
        if name not in schema.frame:
            continue
        if fmt.is_hidden:
            said.append(f"{name} is hidden, because {schema.verdict(name).reason}. {_stand_ins(codec, fmt)}")
        elif fmt.role == "category":
            if strays := int(schema.strays(name).sum()):
                said.append(f"{name} has values that name people, and made-up ones stand in for those: {strays:,}.")
            count = int((once[name].counts < FEWEST_SUBJECTS).sum())
            if count and fmt.makes_up:
                said.append(f"{name} has {count:,} values that are too rare to keep. Text such as {name}#1 stands in.")
            elif count:
                rare.append(f"{name} ({count:,})")
        elif count := int((states[:, codec.places[name][0]] == UNSEEN).sum()):
            amounts.append(f"{name} ({count:,})")
    if rare:
        said.append(f"Categories of only one or two rows or subjects are not kept, and never drawn: {listed(rare)}.")
    if amounts:
        said.append(f"Numbers too few to learn without copying them are not kept, and never drawn: {listed(amounts)}.")
    return said + _lost_rules(codec, found)


def _stand_ins(codec: Codec, fmt: Format) -> str:
    if isinstance(rule := codec.rules.get(fmt.name), Sequence):
        return f"Samples count from {rule.start}."
    examples = fmt.like.take(slice(1)) if fmt.is_pseudonymous else fmt.made_up(np.zeros(1, int))
    return f"Samples hold made-up values such as {listed(quoted(examples))}."


def _lost_rules(codec: Codec, found: list[Rule]) -> list[str]:
    said = []
    hidden = {name for name, fmt in codec.formats.items() if fmt.is_hidden}
    by_subject = set(codec.population.keys) if codec.population else set()
    found = [rule for rule in found if rule.kind != "lookup" or not by_subject.issuperset(rule.sources)]
    kept = {(rule.kind, frozenset(rule.columns)) for rule in codec.filling + codec.holding}
    late = {(rule.kind, frozenset(rule.columns)) for rule in codec.holding if set(rule.columns) & set(codec.running)}
    for rule in found:
        if (rule.kind, frozenset(rule.columns)) not in kept - late:
            reason = "rests on identifiers or rare values"
            if set(rule.columns) & set(codec.running):
                reason = "rests on a running total"
            elif isinstance(rule, Sequence | Equation) and not hidden.intersection(rule.columns):
                reason = "would lead out of the table's range"
            said.append(f"The {rule.kind} rule on {listed(list(rule.columns))} {reason}, and is not kept.")
    return said


def quality(
    networks: Networks, frame: Frame, split: Split, subjects: Subjects | None, job: Job
) -> dict[str, Any] | None:
    """Samples against the training rows for copies, and against held-out rows if there are enough."""
    codec = networks.codec
    random = np.random.default_rng([job.seed, 8])
    is_late = job.left <= 0
    most = _ROWS_WHEN_LATE if is_late else _MOST_COMPARED
    left_out = {*codec.growing, *codec.by_place, codec.population and codec.population.cohort}
    names = [
        name
        for name, fmt in codec.formats.items()
        if not fmt.is_hidden and name not in left_out and len(frame[name].distinct) > 1
    ]
    if not names:
        return None
    skipped = max(len(names) - _COLUMNS_WHEN_LATE, 0) if is_late else 0
    names = names[: len(names) - skipped]
    count = len(frame) if codec.timeline else min(max(len(frame), _FEWEST_DRAWN), most)
    sample = Sampler(networks, random).single_rows(count)
    sample = sample.select(names).take(random.permutation(len(sample))[:most])
    training, held_out = split
    if subjects:  # the test takes rows to be independent
        held_out = held_out[np.unique(subjects.of_rows[held_out], return_index=True)[1]]
    types = {name: codec.formats[name].role for name in names}

    def against(rows: Indices) -> Comparison:
        return compare(frame.select(names).take(np.sort(rows)), sample, types=types, rules=False)

    copies = against(training).copies
    quality: dict[str, Any] = {"skipped_columns": skipped}
    quality["copies"] = copies and {"share": copies.share, "expected": copies.expected, "copied": copies.rows_copied}
    if len(held_out) >= _FEWEST_COMPARED:
        found = against(held_out)
        quality |= {name: getattr(found, name) for name in _FIGURES}
        quality["changed_columns"] = [column.name for column in found.columns if column.changed]
    return quality
