"""Dimension from the shape of neighbourhoods: a gap in their variances parts the data's directions from the rest."""

from dataclasses import dataclass

import numpy as np

from monge.arrays import Floats, Indices
from monge.structure.dimension.neighbours import squared_distances
from monge.structure.dimension.quadratics import leeway, rows_to_fit, unexplained

MANY_PATCHES = 40  # enough to speak of a part of them

_SIZES = (6, 10, 16, 24, 40, *(2**power for power in range(6, 15)))
_WIDEST = 96  # principal components of the cloud that patches are seen in
_LARGEST = 2500  # rows fitted in one patch; a wider patch is thinned
_EQUATION_ANCHORS = 12


@dataclass(frozen=True, eq=False)
class Gap:
    """Patches of `size` rows are thin in all but `dimension` directions, which bounds the dimension from above."""

    dimension: int
    size: int
    strength: float  # 1 is just enough to believe
    flat: bool  # whether the whole cloud is as thin, so that no bending bears the gap out
    white: bool  # whether what lies under it is level, as noise is
    variances: Floats  # of the typical patch
    strengths: Floats  # patch by patch
    anchors: Indices


def find_gaps(points: Floats, radii: Floats) -> list[Gap]:
    """Every gap, at any scale, that is at least half strong enough or is plain in a part of the data."""
    count, span = points.shape
    if span < 2:
        return []
    variances = points.var(axis=0)
    leading = points[:, :_WIDEST]
    order = np.argsort(squared_distances(leading[: len(radii)], leading), axis=1)
    reach = _reach(radii)
    core = _core(leading)
    gaps: list[Gap] = []
    for size in [*(size for size in _SIZES if size < count / 1.5), count]:
        whole = np.flatnonzero(reach >= size)
        if len(whole) < len(reach) / 2:
            return gaps
        anchors = whole[: 1 if size == count else max(3072 // size, 3)]
        members = order[anchors, :size] if size < count else core[None]
        members = members[:, :: -(-size // _LARGEST)]
        gaps += _judge(unexplained(leading[members]), members.shape[1], size, variances, anchors)
    fitted = leading[core[:_LARGEST]]
    implicit = _judge(leeway(fitted, _EQUATION_ANCHORS), len(fitted), count, variances, core[:_EQUATION_ANCHORS])
    return gaps + [gap for gap in implicit if not gap.flat] + _judge(variances[None], count, count, variances, anchors)


def _core(points: Floats) -> Indices:
    """The rows without their long tails, which a quadratic would fit one by one."""
    lengths = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return np.flatnonzero(lengths <= 2 * np.quantile(lengths, 0.75))


def _reach(radii: Floats) -> Indices:
    """For each anchor, the most rows that a patch can hold before it crosses a void to another cluster.

    Without this, three clusters would pass for a plane. In d dimensions, the logarithm of the step from the j-th
    neighbour to the next is about 1/(d j).
    """
    logs, ranks = np.log(radii), np.arange(1, radii.shape[1])
    last_doubling = logs[:, :-1] - logs[:, (ranks - 1) // 2]
    cautious_dimension = np.where(ranks > 5, np.maximum(0.4 / np.maximum(last_doubling, 0.05), 1), 1)
    voids = np.diff(logs) * np.minimum(ranks, ranks[::-1]) * cautious_dimension > 15
    reach: Indices = np.where(voids.any(axis=1), voids.argmax(axis=1) + 2, radii.shape[1] + 1)
    return reach


def _judge(left: Floats, fitted: int, size: int, variances: Floats, anchors: Indices) -> list[Gap]:
    """The gaps in the spectra of some patches, each of which was measured on `fitted` rows."""
    width = left.shape[1]
    dimensions = np.arange(1, min(width - 1, fitted // 3) + 1)
    beyond = np.arange(width) >= dimensions[:, None]
    # White noise counts for its largest component only, however many it has: its spectrum ends at the
    # Marchenko-Pastur edge. Whatever stands above that edge is added.
    aspect = (width - dimensions) / (max(fitted, min(len(variances), _WIDEST)) - dimensions)
    edges = left @ beyond.T / (width - dimensions) * (1 + np.sqrt(aspect)) ** 2
    excess = np.maximum(left[:, None] - edges[:, :, None], 0) * (np.arange(width) > dimensions[:, None])
    ratios = left[:, dimensions - 1] / (left[:, dimensions] + excess.sum(axis=2))
    medians = np.median(left, axis=0)
    flat = medians[dimensions] > variances[dimensions] / 4
    white = np.median(left[:, dimensions] / edges, axis=0) < 2
    # Chance gives ratios near 2, and more in small patches. A flat gap may be just an oblong cloud, so it must be
    # wider, the more so the fewer directions lie under it.
    needed = np.where(flat, 6 + 96 / (len(variances) - dimensions), 4.5) + 80 / fitted
    strengths = ratios / needed
    typical, best = np.quantile(strengths, [0.6, 0.85], axis=0)
    places = np.flatnonzero((typical > 0.5) | ((best > 10) & (len(anchors) >= MANY_PATCHES))).tolist()
    return [Gap(k + 1, size, float(typical[k]), flat[k], white[k], medians, strengths[:, k], anchors) for k in places]


def standing(gaps: list[Gap]) -> list[Gap]:
    """The gaps that no closer look refutes, by rising dimension and then by falling strength.

    From afar a ribbon is a curve. Smaller patches refute that if they show a sheet where they could have shown a
    curve. But a torus also lies in some sheet, so a clean gap yields only to one no wider than what passed for noise.
    """

    def refuted(gap: Gap) -> bool:
        d = gap.dimension
        first_seen = min(other.size for other in gaps if other is gap or (other.dimension == d and other.strength > 1))
        clean = not gap.flat and (gap.white or gap.strength > 30)
        return any(
            other.dimension > d
            and 2 * rows_to_fit(d) <= other.size < first_seen
            and not (clean and other.variances[d] > 3 * gap.variances[d])
            for other in gaps
            if other.strength > 1 and (gap.flat or not other.flat)
        )

    return sorted((gap for gap in gaps if not refuted(gap)), key=lambda gap: (gap.dimension, -gap.strength))
