"""What the other side has taken from the reference: whole rows, or the values that name its subjects."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from monge.arrays import Bools, Indices
from monge.comparison.neighbours import two_nearest
from monge.comparison.pooling import Pooling
from monge.comparison.results import CopiedColumn, Copies
from monge.table.arrow import to_arrow
from monge.table.cells import codes_among
from monge.table.column import Column
from monge.table.field import Field, Role
from monge.table.headings import THING, hints
from monge.table.schema import Schema

_STANDARD_ERRORS = 3  # by which a share must pass what chance gives
_NEARER = 3  # times as near to one row as to any other makes a near copy
_FEWEST_PROBES, _MOST_PROBES = 100, 1000  # rows that are tried for near copies
_PAIRS_FOR_PROBES = 2_000_000
_MANY_VALUES, _FEW_ROWS_EACH = 50, 200  # other categories are judged for privacy only on request, since that is slow
_RARE_REPEATS = 0.2  # of a key's rows. So few are coincidences, and more are the rows of one subject.


def find_copies(pooling: Pooling, sides: tuple[Indices, Indices], is_gate: bool) -> Copies:
    """Count exact copies among all rows, near copies in a sample, and the private values of each column."""
    schema = pooling.stated_schema
    other = pooling.other.frame
    strangers = [column for column in other if column.name not in schema.frame]
    fields = [field for field in schema if not field.is_measure and (field.name in other or strangers)]
    fields = [field for field in fields if is_gate or _may_name_subjects(field)]
    names = [field.name for field in fields if field.names_rows or _may_name_people(schema, field.name)]
    # A column that is gone may be there under another heading.
    pairs = [(name, theirs) for name in names for theirs in ([other[name]] if name in other else strangers)]
    columns = [found for name, theirs in pairs if (found := _copied_column(schema, name, theirs))]
    # A row under another name is still a copy.
    pool = pooling.pool.without(set(names).difference(pooling.reference.vectors))

    reference, rows = sides
    in_reference = pool.tallies[0][pool.identities]
    exact = np.flatnonzero(in_reference[pool.count :]) + pool.count
    share = len(exact) / len(rows)
    expected = float((in_reference[: pool.count] > 1).mean())
    distinct = pool.distinct(reference)
    size = min(max(_PAIRS_FOR_PROBES // len(distinct), _FEWEST_PROBES), _MOST_PROBES)
    probes = rows[in_reference[rows] == 0][:size], reference[in_reference[reference] == 1][:size]
    near = [0.0, 0.0]
    if len(distinct) > 2 and all(map(len, probes)):
        first, second = two_nearest(pool, np.concatenate(probes), distinct)
        near = [float(part.mean()) for part in np.split(_NEARER**2 * first < second, [len(probes[0])])]
    has_exact = is_beyond_chance((share, expected), (len(rows), len(reference)))
    has_near = is_beyond_chance(near, list(map(len, probes)))
    return Copies(
        rows=other.row_names(exact - pool.count),
        count=len(exact),
        share=share,
        expected=expected,
        near_share=near[0] * (1 - share),
        near_expected=near[1] * (1 - expected),
        rows_copied=has_exact or has_near,
        columns=columns,
        copied=has_exact or has_near or bool(columns),
    )


def is_beyond_chance(shares: Sequence[float], counts: Sequence[int]) -> bool:
    """Whether the first share is above the second. Twins come in twos, so the second counts for half of its rows."""
    (share, expected), (count, expected_count) = shares, counts
    if share <= expected:
        return False
    pooled = (share * count + expected * expected_count) / (count + expected_count)
    return share - expected > _STANDARD_ERRORS * math.sqrt(pooled * (1 - pooled) * (1 / count + 2 / expected_count))


def _may_name_subjects(field: Field) -> bool:
    has_many_values = len(field.column.distinct) > max(_MANY_VALUES, len(field.column) / _FEW_ROWS_EACH)
    return field.names_rows or (has_many_values and not hints(field.name, THING) and not field.is_codes)


def _may_name_people(schema: Schema, name: str) -> bool:
    return schema.names_subjects(name) or schema.role(name) == "personal"


def _copied_column(schema: Schema, name: str, theirs: Column) -> CopiedColumn | None:
    ours, values = schema.frame[name].distinct, theirs.distinct
    is_real = _is_real(values, ours)
    if not is_real.any():
        return None
    expected = _share_by_chance(schema[name], schema.role(name), values)
    # Where chance gives none, one is enough.
    if expected and not is_beyond_chance((is_real.mean(), expected), (len(values), len(ours))):
        return None
    return CopiedColumn(theirs.name, int(is_real.sum()), len(values))


def _is_real(values: Column, ours: Column) -> Bools:
    """Whether each is one of `ours`, in any case, and not such as email#1, which any model of the table writes."""
    if values.kind != ours.kind or ours.kind == "time":
        return codes_among(values, ours) >= 0
    if ours.kind != "text":
        return np.isin(values.values, ours.values)
    texts, real = (pc.utf8_lower(to_arrow(each).cast("large_string")) for each in (values, ours))
    is_made_up = pc.starts_with(texts, f"{ours.name.lower()}#")
    return np.asarray(pc.and_not(pc.is_in(texts, real), is_made_up))


def _share_by_chance(field: Field, role: Role, values: Column) -> float:
    """Of these distinct values, the share that the reference would have if they were fresh ones."""
    ours = field.column.distinct
    if field.is_personal_number or (role == "personal" and ours.kind == "text"):
        return 0.0
    counts = field.column.counts
    repeated = float(counts[counts > 1].sum() / counts.sum())  # Good and Turing's estimate
    share = repeated if role == "free text" or repeated < _RARE_REPEATS else 0.0
    if field.is_whole and values.kind != "text" and len(ours) > 1:
        # Serial numbers lie so close that any number would do as well as the next.
        step = np.diff(ours.numbers).min()
        share = max(share, *(float(np.isin(values.numbers + each, ours.numbers).mean()) for each in (step, -step)))
    return share
