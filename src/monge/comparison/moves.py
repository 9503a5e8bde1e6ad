"""Transport in two dimensions, for a picture."""

import numpy as np

from monge.arrays import Floats, Indices
from monge.comparison.distance import Plan
from monge.comparison.features import Feature, largest
from monge.comparison.pool import MISMATCH, Pool
from monge.comparison.results import Axis, Columns, Group, Moves
from monge.solve.transport import transport

_MOVES, _CATEGORIES = 1000, 7  # drawn, at most
_IN_STEP = 0.99  # a correlation of ranks


def project_moves(pool: Pool, plan: Plan, columns: Columns, groups: list[Group], names: tuple[str, str]) -> Moves:
    """Along the most changed column and the one most bound up with it. A lone column has the two sides up.

    The plan's rows are matched afresh there. The shadow of the whole plan would draw every outer row to the middle.
    """
    named = {feature.name: feature for feature in pool.features}
    kept = np.random.default_rng(0).permutation(len(plan.masses))[:_MOVES]
    rows = np.concatenate([plan.starts[kept], plan.ends[kept]])
    wanted = [columns[0].name, *columns[0].partners[:1], *(name for group in groups[:1] for name in group.columns)]
    wanted += [each.name for each in sorted(columns, key=lambda each: (not each.changed, each.kind == "category"))]
    lines = (line for name in dict.fromkeys(wanted) for line in _lines(named[name], rows))
    across, x = next(lines)
    sides = Axis("", "category", list(names)), np.repeat([0.0, 1.0], len(kept))
    up, y = next((line for line in lines if _opens_a_plane(x, line[1])), sides)
    starts, ends = np.split(np.column_stack([x, y]), 2)
    known = ~np.isnan(np.hstack([starts, ends])).any(1)
    if not known.any():
        return Moves((across, up), [])
    starts, ends, masses = starts[known], ends[known], plan.masses[kept][known]
    cost = _costs(across, starts[:, 0], ends[:, 0]) + _costs(up, starts[:, 1], ends[:, 1])
    moved = transport(cost, masses, masses)
    return Moves((across, up), np.column_stack([starts[moved.rows], ends[moved.cols], moved.amounts]).tolist())


def _costs(axis: Axis, starts: Floats, ends: Floats) -> Floats:
    if axis.labels is not None:
        return np.not_equal.outer(starts, ends) * float(MISMATCH)
    both = np.append(starts, ends)
    both = both.clip(*np.quantile(both, [0.005, 0.995], method="nearest"))  # as far as the picture reaches
    both /= np.abs(both).max() or 1
    return np.subtract.outer(*np.split(both / (both.std() or 1), 2)) ** 2  # type: ignore[no-any-return]


def _opens_a_plane(x: Floats, y: Floats) -> bool:
    """Whether `y` varies, and not only in step with `x`."""
    known = ~np.isnan(x) & ~np.isnan(y)
    a, b = (np.unique(each[known], return_inverse=True)[1] for each in (x, y))
    return bool(b.any() and not (a.any() and abs(np.corrcoef(a, b)[0, 1]) > _IN_STEP))


def _lines(feature: Feature, rows: Indices) -> list[tuple[Axis, Floats]]:
    if feature.kind == "vector":
        points = feature.components[rows]
        starts, ends = np.split(points, 2)
        apart = ((np.sort(starts, axis=0) - np.sort(ends, axis=0)) ** 2).sum(0)
        farthest = np.argsort(-apart, kind="stable")[:2]
        return [(Axis(f"{feature.name}, component {k + 1}", "number"), points[:, k]) for k in farthest]
    values = feature.values[rows]
    if feature.is_ordered:
        return [(Axis(feature.name, feature.kind), np.where(np.isin(values, list(feature.sentinels)), np.nan, values))]
    before, after = (np.bincount(side, minlength=int(values.max()) + 1) for side in np.split(values, 2))
    order = largest(before + after + 5 * np.abs(before - after))  # a small one that changed is shown too
    labels = [feature.show(code) for code in order[:_CATEGORIES]]
    if len(order) > _CATEGORIES:
        labels.append("(others)")
    place = np.full(len(before), float(_CATEGORIES))
    place[order[:_CATEGORIES]] = np.arange(min(len(order), _CATEGORIES))
    return [(Axis(feature.name, "category", labels), place[values])]
