"""What a fit tells its user: what became of each column, and how good the samples are."""

from typing import Any

import numpy as np

from monge.arrays import Indices
from monge.comparison import compare
from monge.errors import InputError
from monge.generate.job import Job
from monge.generate.labels import listing
from monge.generate.tables.codec import Codec
from monge.generate.tables.identifiers import counts_of
from monge.generate.tables.networks import Networks
from monge.generate.tables.recoding import Recoding
from monge.generate.tables.sampling import Sampler
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import Split
from monge.structure.rules import Rule, Sequence
from monge.structure.rules.equations import Equation
from monge.table.cells import quoted
from monge.table.frame import Frame
from monge.table.roles import FEWEST_SUBJECTS

_FEWEST_COMPARED, _MOST_COMPARED = 20, 1500
_ROWS_WHEN_LATE, _COLUMNS_WHEN_LATE = 300, 40  # a comparison looks at every pair of columns


def notes(codec: Codec, recoding: Recoding, frame: Frame, states: Indices, found: list[Rule]) -> list[str]:
    """They name columns and rules, and never a value that the model left out."""
    said = [f"{each.name} is one category, with {len(each.flags)} flags." for each in recoding.groups]
    for each in recoding.marked:
        if each.digits:
            said.append(f"{each.fmt.name} holds dates, written as {each.digits}.")
        if sentinels := quoted(each.fmt.like):
            said.append(f"{each.fmt.name} has sentinels, which are kept and are no amounts: {listing(sentinels)}.")
    marks = [each.marks for each in recoding.marked]
    rare, amounts = [], []
    for name, fmt in codec.formats.items():
        if name in marks:
            continue
        if fmt.role == "identifier":
            rule = codec.rules.get(name)
            new = f"count from {rule.start}" if isinstance(rule, Sequence) else f"hold {name}#1, {name}#2 and so on"
            said.append(f"{name} was taken for an identifier or free text. None of it is kept: samples {new}.")
        elif fmt.role == "category" and (count := int((counts_of(frame[name]) < FEWEST_SUBJECTS).sum())):
            if fmt.makes_up:
                said.append(f"{name} has {count:,} values that are too rare to keep. Text such as {name}#1 stands in.")
            else:
                rare.append(f"{name} ({count:,})")
        elif fmt.role == "number" and (count := int((states[:, codec.places[name][0]] == UNSEEN).sum())):
            amounts.append(f"{name} ({count:,})")
    if rare:
        said.append(f"Categories that only one or two rows had are not kept, and never drawn: {listing(rare)}.")
    if amounts:
        said.append(f"Numbers too few to learn without copying them are not kept, and never drawn: {listing(amounts)}.")
    identifiers = {name for name, fmt in codec.formats.items() if fmt.role == "identifier"}
    kept = {(rule.kind, frozenset(rule.columns)) for rule in codec.filling + codec.holding}
    late = {(rule.kind, frozenset(rule.columns)) for rule in codec.holding if set(rule.columns) & set(codec.running)}
    for rule in found:
        if (rule.kind, frozenset(rule.columns)) not in kept - late:
            reason = "rests on identifiers or rare values"
            if set(rule.columns) & set(codec.running):
                reason = "rests on a running total"
            elif isinstance(rule, Sequence | Equation) and not identifiers.intersection(rule.columns):
                reason = "would lead out of the table's range"
            said.append(f"The {rule.kind} rule on {listing(list(rule.columns))} {reason}, and is not kept.")
    return said


def quality(networks: Networks, frame: Frame, split: Split, job: Job) -> dict[str, Any] | None:
    """Samples against held-out rows, and against the training rows for copies."""
    codec = networks.codec
    random = np.random.default_rng([job.seed, 8])
    is_late = job.left <= 0
    most = _ROWS_WHEN_LATE if is_late else _MOST_COMPARED
    ordered = {*codec.growing, *codec.by_place}
    names = [
        name
        for name, fmt in codec.formats.items()
        if fmt.role != "identifier" and name not in ordered and len(frame[name].distinct) > 1
    ]
    skipped = max(len(names) - _COLUMNS_WHEN_LATE, 0) if is_late else 0
    names = names[: len(names) - skipped]
    count = len(frame) if codec.timeline else min(len(frame), most)
    sample = next(Sampler(networks, random).chunks(count, {}))
    if len(split[1]) < _FEWEST_COMPARED or not names:
        return None
    sample = sample.select(names).take(random.permutation(len(sample))[:most])
    training, held_out = (frame.select(names).take(np.sort(rows)) for rows in split)
    try:
        found, copies = compare(held_out, sample, rules=False), compare(training, sample, rules=False).copies
    except InputError:  # compare takes every column for an identifier
        return None
    return {
        **{name: getattr(found, name) for name in ("distance", "noise_floor", "p_value", "changed", "collapsed")},
        "skipped_columns": skipped,
        "changed_columns": [column.name for column in found.columns if column.changed],
        "copies": copies and {"share": copies.share, "expected": copies.expected, "copied": copies.copied},
    }
