"""`compare` and `timeline`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from monge.arrays import Indices
from monge.comparison.columns import category_notes, describe_columns
from monge.comparison.distance import measure
from monge.comparison.diversity import measure_diversity
from monge.comparison.groups import find_groups
from monge.comparison.inputs import is_path, read_samples, with_labels, with_weights
from monge.comparison.matching import Roles, match_columns
from monge.comparison.moves import project_moves
from monge.comparison.neighbours import find_copies, find_unmatched
from monge.comparison.permutation import no_evidence, permutation_test
from monge.comparison.results import Comparison, Note, Timeline
from monge.comparison.rules import MOST_COLUMNS, RuleBook
from monge.comparison.sample import Sample
from monge.comparison.side_by_side import side_by_side
from monge.errors import InputError
from monge.progress import Progress, quietly
from monge.table.names import listed

_MOST_ROWS = 20_000  # the costs of that many take 3.2 GB
_NARROW = 64  # columns
Names = str | Iterable[Any]


@dataclass(frozen=True)
class Settings:
    """The options of `compare` that do not concern reading."""

    weights: Any = None
    label: Any = None
    ignore: Names = ()
    keep: Names = ()
    categorical: Names = ()
    rules: bool = True
    rows: int | None = None
    alpha: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        if self.rows is not None and not 2 <= self.rows <= _MOST_ROWS:
            raise InputError(f"`rows` is {self.rows}. Give a number from 2 to {_MOST_ROWS:,}.")
        if not 0.001 < self.alpha < 1:
            raise InputError(f"`alpha` is {self.alpha}. Give a number below 1 and above 0.001, the least p-value.")
        if self.seed < 0:
            raise InputError(f"`seed` is {self.seed}. Give a whole number from 0 up.")


def compare(
    reference: Any,
    other: Any,
    *,
    weights: Any = None,
    label: Any = None,
    ignore: Names = (),
    keep: Names = (),
    categorical: Names = (),
    vectors: bool = False,
    embed: str | None = None,
    rules: bool = True,
    rows: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Find how far `other` is from `reference`, whether that is more than chance, and what moved.

    Args:
        reference, other: Tables, whose columns are matched by name; arrays; images; or paths of files or folders.
        weights: Counts of the rows, as a column's name or a tuple of two arrays. Fractions give no p-value.
        label: Classes to check for collapse one by one, as a column's name or a tuple of two arrays.
        ignore: Columns to leave out.
        keep: Columns to compare though they look like identifiers.
        categorical: Columns of numbers that are names and not amounts.
        vectors: Rows are embeddings, so all their numbers share one scale.
        embed: The Hugging Face model that turns images or free text into vectors.
        rules: Check `other` against the rules that `inspect` finds in `reference`.
        rows: The most distinct rows a side that one distance uses. By default, up to 2,000 are all used, and more
            are subsampled: to 1,000, or to 2,000 if the reference has no more. The p-value uses all rows.
        alpha: The p-value below which a change counts as real.
        seed: For subsamples and permutations.
        progress: Called as `progress(stage, done, total)`.

    Raises:
        ValueError: A side is empty, or the two have nothing to compare.

    Example:
        >>> compare({"x": [0.5, 2.5, 0.5, 2.5]}, {"x": [3.5, 5.5, 3.5, 5.5]}).distance
        3.0
    """
    settings = Settings(weights, label, ignore, keep, categorical, rules, rows, alpha, seed)
    names = [_name(reference, "the reference"), _name(other, "the other")]
    samples = read_samples([reference, other], names, embed, vectors, progress or quietly)
    return compare_samples(samples, settings, progress or quietly)[0]


def timeline(
    reference: Any,
    others: Sequence[Any] | Mapping[Any, Any],
    *,
    vectors: bool = False,
    embed: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Timeline:
    """Compare each of `others`, a list or a mapping from names, with one reference. Options are as for `compare`."""
    if not isinstance(others, Mapping | list | tuple) or not others:
        raise InputError("`others` must be a list of data sets, or a dict of them by name, with at least one.")
    sources = list(others.values() if isinstance(others, Mapping) else others)
    names = (
        list(map(str, others))
        if isinstance(others, Mapping)
        else [_name(each, f"#{k}") for k, each in enumerate(others, 1)]
    )
    settings, names = Settings(**options), [_name(reference, "the reference"), *names]
    samples = read_samples([reference, *sources], names, embed, vectors, progress or quietly)
    return compare_samples(samples, settings, progress or quietly)


def _name(source: Any, otherwise: str) -> str:
    return str(source) if is_path(source) else otherwise


def compare_samples(samples: list[Sample], settings: Settings, progress: Progress) -> Timeline:
    """Compare the first sample with each of the others."""
    known = list(dict.fromkeys(name for sample in samples for name in (*sample.vectors, *sample.frame.names)))
    ignore, keep, categorical = (
        _columns(each, known) for each in (settings.ignore, settings.keep, settings.categorical)
    )
    samples, label = with_labels(samples, settings.label)
    reference, *others = with_weights(samples, settings.weights)
    roles = Roles(ignore, keep, categorical if label is None else categorical | {label})
    book = RuleBook(reference.frame)
    return Timeline(_compare(reference, other, roles, label, book, settings, progress) for other in others)


def _columns(given: Names, known: list[str]) -> frozenset[str]:
    names = frozenset([given] if isinstance(given, str) else map(str, given))
    if unknown := sorted(names.difference(known)):
        raise InputError(f"There is no column {unknown[0]!r}. There are: {listed(known, 20)}.")
    return names


def _compare(
    reference: Sample,
    other: Sample,
    roles: Roles,
    label: str | None,
    book: RuleBook,
    settings: Settings,
    progress: Progress,
) -> Comparison:
    pool, notes = match_columns(reference, other, roles)
    seed, names = settings.seed, (reference.name, other.name)
    sides = pool.observations(seed)
    tested = not pool.is_identical and pool.is_counted

    seeks_rules = settings.rules and pool.weights is None and not pool.is_identical
    ruled = [feature.name for feature in pool.features if feature.kind != "vector" and seeks_rules]
    if len(ruled) > MOST_COLUMNS:
        notes.append(Note(None, "rules", f"No rules were sought, since there are over {MOST_COLUMNS} columns."))

    def name_other(rows: Indices) -> list[Any]:
        return other.frame.row_names(rows - pool.count)

    broken, evidence, distance, copies, lost, new = side_by_side(
        progress,
        len(pool.features) <= _NARROW and all(feature.kind != "vector" for feature in pool.features),
        lambda: book.broken_by(other.frame, ruled) if 0 < len(ruled) <= MOST_COLUMNS else [],
        lambda: permutation_test(pool, sides, seed, settings.alpha) if tested else no_evidence(len(pool.features)),
        lambda: measure(pool, sides, settings.rows, seed),
        lambda: find_copies(pool, sides, name_other) if pool.weights is None else None,
        lambda: find_unmatched(pool, sides, 0, reference.frame.row_names),
        lambda: find_unmatched(pool, sides, 1, name_other),
    )
    changed = evidence.p_value < settings.alpha if pool.is_counted else not pool.is_identical
    columns, least = describe_columns(pool, distance, evidence, changed, settings.alpha)
    groups = find_groups(pool, sides, columns, distance) if changed else []
    cost = float(distance.plan.feature_costs.sum())
    floor = None if distance.floor_costs is None else float(distance.floor_costs.mean(0).sum())
    return Comparison(
        distance=math.sqrt(cost),
        noise_floor=None if floor is None else math.sqrt(floor),
        excess=math.sqrt(min(max(cost - (floor or 0), least), cost)) * changed,
        p_value=evidence.p_value if pool.is_counted else None,
        changed=changed,
        alpha=settings.alpha,
        interval=distance.interval,
        names=names,
        sizes=pool.sizes,
        rows_used=distance.rows_used,
        columns=columns,
        groups=groups,
        new_rows=new,
        lost_rows=lost,
        broken_rules=broken,
        diversity=measure_diversity(pool, sides, label, changed),
        copies=copies,
        notes=list(dict.fromkeys([*reference.notes, *other.notes, *notes, *category_notes(pool, columns, other.name)])),
        moves=project_moves(pool, distance.plan, columns, groups, names) if changed else None,
    )
