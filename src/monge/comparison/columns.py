"""Each column's change: its own distances, its share of the transport cost, and its rank."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monge.arrays import Array, Floats
from monge.comparison.distance import Distance
from monge.comparison.features import Feature, ranked, show_number
from monge.comparison.permutation import Evidence
from monge.comparison.pool import MISMATCH, Pool
from monge.comparison.results import ColumnChange, Columns, Histogram, Note, percent
from monge.measure.histograms import js_divergence, kl_divergence, total_variation
from monge.measure.wasserstein import wasserstein
from monge.table.names import listed

_BINS = 20  # of equal count, for the divergences of a number
_BARS, _LABELS = 30, 10  # of a picture


@dataclass(frozen=True)
class _Marginal:
    counts: Floats  # shape (2, bins)
    cost: float  # of transporting this column alone
    wasserstein: float | None
    summary: str
    histogram: Histogram


def describe_columns(
    pool: Pool, distance: Distance, evidence: Evidence, changed: bool, alpha: float
) -> tuple[Columns, float]:
    """The columns in order of change, and the least that the changed ones must add to the squared distance."""
    marginals = [_category(pool, each) if each.kind == "category" else _number(pool, each) for each in pool.features]
    own, costs = np.array([each.cost for each in marginals]), distance.plan.feature_costs
    floors = np.zeros((2, len(costs))) if distance.floor_costs is None else distance.floor_costs
    beyond = costs - floors.mean(0)
    alone = evidence.alone < alpha if pool.is_counted else own > 1e-20
    # A column's own change alters its correlations too. That is news only if it leaves much of the cost unexplained.
    partners = _partners(evidence, alone, alpha)
    partners = {k: each for k, each in partners.items() if not alone[k] or beyond[k] > 3 * own[k] + 0.05}
    blamed = alone | np.isin(np.arange(len(costs)), list(partners))
    noise = 2 * floors.std(0, ddof=1) * (~blamed & blamed.any())  # which must not pass for a share
    extra = np.maximum(beyond - noise, own * alone) * changed
    p_values = np.where(blamed, np.min([evidence.alone, evidence.together, evidence.pairs.min(1)], 0), evidence.alone)
    names, columns = [feature.name for feature in pool.features], Columns()
    for k in np.lexsort((-evidence.surprise, -extra, ~blamed)).tolist():
        feature, marginal = pool.features[k], marginals[k]
        before, after = marginal.counts
        linked = [names[j] for j in partners.get(k) or [j for j in partners if k in partners[j]] if j != k]
        columns.append(
            ColumnChange(
                name=feature.name,
                kind=feature.kind,
                changed=bool(blamed[k]),
                alone=bool(alone[k]),
                partners=linked,
                p_value=float(p_values[k]) if pool.is_counted else None,
                share=float(extra[k] / (extra.sum() or 1)),
                cost=float(costs[k]),
                floor_cost=float(costs[k] - beyond[k]),
                wasserstein=marginal.wasserstein,
                total_variation=total_variation(before, after),
                kl_divergence=kl_divergence(after, before),
                js_divergence=js_divergence(before, after),
                gaps=_gap_shares(pool, feature),
                new_categories=_only(feature, after, before),
                lost_categories=_only(feature, before, after),
                summary=_summary(feature, marginal.summary, bool(alone[k]), k in partners, linked),
                histogram=marginal.histogram,
            )
        )
    return columns, float(own @ alone)


def _summary(feature: Feature, own: str, alone: bool, together: bool, partners: list[str]) -> str:
    if not together:
        return f"unchanged, but for its link to {listed(partners, 3)}" if partners and not alone else own
    link = f"goes differently with {listed(partners, 3) or 'the other columns'}"
    if feature.kind == "vector" and not partners:
        link = "its vectors have another shape"
    return f"{own}; {link}" if alone else link


def _only(feature: Feature, here: Floats, there: Floats) -> list[str]:
    """The categories that are counted here and not there, commonest first."""
    codes = np.flatnonzero((here > 0) & (there == 0) & (feature.kind == "category")).tolist()
    return [feature.show(code) for code in sorted(codes, key=lambda code: -here[code]) if code != feature.gap]


def _partners(evidence: Evidence, alone: Array, alpha: float) -> dict[int, list[int]]:
    """Blame the changed pairs on few columns: those that changed alone, then those whose pairs changed most."""
    open_pairs, sizes = evidence.pairs < alpha, evidence.pair_sizes.copy()
    found: dict[int, list[int]] = {}
    while open_pairs.any():
        involved = open_pairs.any(1)
        candidates = involved & alone if (involved & alone).any() else involved
        k = int(np.where(candidates, sizes.sum(1), -np.inf).argmax())
        found[k] = [int(each) for each in np.argsort(-sizes[k], kind="stable") if open_pairs[k, each]]
        open_pairs[k] = open_pairs[:, k] = sizes[k] = sizes[:, k] = 0
    if not found and not alone.any() and evidence.together.min() < alpha:  # no one pair stands out
        k = int(np.where(evidence.together < alpha, evidence.surprise, -np.inf).argmax())
        found[k] = [int(sizes[k].argmax())]
    return found


def _tally(pool: Pool, bins: Array, size: int) -> Floats:
    return np.array([np.bincount(bins[side], pool.weights_of(side), size) for side in pool.sides], np.float64)


def _gap_shares(pool: Pool, feature: Feature) -> tuple[float, float]:
    counts = _tally(pool, np.isnan(feature.values) if feature.is_ordered else feature.values == feature.gap, 2)
    return counts[0, 1].item() / counts[0].sum().item(), counts[1, 1].item() / counts[1].sum().item()


def _category(pool: Pool, feature: Feature) -> _Marginal:
    labels = feature.labels or []
    counts = _tally(pool, feature.values, len(labels))
    shares = counts / counts.sum(1, keepdims=True)
    change = np.abs(shares[1] - shares[0])
    most = int((change / np.sqrt(shares.sum(0) + 1e-300)).argmax())
    summary = f"{labels[most]} {percent(shares[0, most])} → {percent(shares[1, most])}" if change.any() else ""
    size = shares.max(0)
    shown = [k for k in np.argsort(-size - 3 * change, kind="stable")[:_LABELS] if size[k]]
    shown.sort(key=lambda k: -size[k])
    bars, names = shares[:, shown], [labels[k] for k in shown]
    if (rest := np.count_nonzero(size) - len(shown)) > 0:
        bars, names = np.column_stack([bars, np.maximum(1 - bars.sum(1), 0)]), [*names, f"({rest:,} more)"]
    return _Marginal(
        counts, MISMATCH * change.sum() / 2, None, summary, Histogram(bars[0].tolist(), bars[1].tolist(), labels=names)
    )


def _number(pool: Pool, feature: Feature) -> _Marginal:
    """A vector is drawn and binned along the principal component on which the sides lie farthest apart."""
    scaled = np.zeros(len(pool)) if feature.coordinates is None else feature.coordinates[:, 0]
    if feature.kind == "vector":
        apart = [wasserstein(*(line[side] for side in pool.sides)) for line in feature.components.T]
        scaled = feature.components[:, np.argmax(apart)]
    values, ranks = (
        feature.ranks if feature.is_ordered else ranked(np.where(feature.values == feature.gap, np.nan, scaled))
    )
    tally = _tally(pool, ranks, len(values) + 1)
    shares = tally / tally.sum(1, keepdims=True)
    known, gaps, pooled = tally[:, :-1], shares[:, -1], shares[:, :-1].sum(0)
    middles = (np.cumsum(pooled) - pooled / 2) / pooled.sum()
    bins = np.arange(len(values)) if len(values) <= _BINS else np.minimum(middles * _BINS, _BINS - 1).astype(int)
    counts = np.array([np.bincount(np.append(bins, _BINS), side) for side in tally], np.float64)
    cost, distance, summary = MISMATCH * abs(gaps[1] - gaps[0]), None, []
    if known[1].any():
        places = np.empty(len(values) + 1)
        places[ranks] = scaled
        moved = _on_a_line(places[:-1], known, 2) ** 2 * (1 - gaps.max())
        if feature.coordinates is None:  # constant in the reference
            moved = MISMATCH * np.abs(shares[1] - shares[0]).sum() / 2 - cost
        if feature.kind == "vector":
            summary = [_vector_words(pool, feature)]
        else:
            distance = _on_a_line(values, known, 1)
            summary = [_number_words(feature, values, known)] if moved > cost / 4 else []
        cost += moved
    if MISMATCH * abs(gaps[1] - gaps[0]) > cost / 10 and (not summary or gaps.max() > 1.2 * gaps.min()):
        summary.append(f"missing {percent(gaps[0])} → {percent(gaps[1])}")
    return _Marginal(counts, cost, distance, "; ".join(summary), _histogram(values, shares[:, :-1], middles))


def _on_a_line(places: Floats, counts: Floats, p: int) -> float:
    first, second = counts > 0
    places = places / 4  # the largest floats stand for gaps in some files, and steps between them must not overflow
    return 4 * wasserstein(places[first], places[second], counts[0, first], counts[1, second], p=p)


def _vector_words(pool: Pool, feature: Feature) -> str:
    sides = [np.asarray(feature.coordinates)[side] for side in pool.sides]
    means = [side.mean(0, dtype=np.float64) for side in sides]
    spread = np.einsum("ij,ij", sides[1], sides[1], dtype=np.float64) / len(sides[1]) - means[1] @ means[1]
    return f"mean moved by {np.linalg.norm(means[1] - means[0]):.2f}; spread ×{math.sqrt(max(spread, 0)):.2f}"


def _number_words(feature: Feature, values: Floats, counts: Floats) -> str:
    """Name the plainest thing that changed: the unit, the mean, the spread or one value's share."""
    size = np.abs(values).max() or 1.0
    shares, scaled = counts / counts.sum(1, keepdims=True), values / size
    means = shares @ scaled
    spreads = np.sqrt([side @ (scaled - mean) ** 2 for side, mean in zip(shares, means, strict=True)])
    step = abs(means[1] - means[0])
    shown = [_show_mean(feature, mean * size, step * size, spreads[0] * size) for mean in means]
    words = f"mean {shown[0]} → {shown[1]}"
    if feature.kind == "number" and (factor := _unit_factor(scaled, shares)):
        return f"{words}; ×{show_number(factor, 2)} throughout, as if the unit changed"
    spread = f"standard deviation {feature.show_step(spreads[0] * size)} → {feature.show_step(spreads[1] * size)}"
    change = np.abs(shares[1] - shares[0])
    most, widening = int(change.argmax()), abs(spreads[1] - spreads[0])
    was_constant = not spreads[0] and change[most] < 1
    most = int(shares[0].argmax()) if was_constant else most
    if (was_constant or change[most] * spreads[0] > max(step, widening)) and counts[:, most].max() >= 10:
        return f"{feature.show(values[most])} in {percent(shares[0, most])} → {percent(shares[1, most])} of values"
    return spread if widening > 3 * step else f"{words}; {spread}" if widening > step else words


def _show_mean(feature: Feature, mean: float, step: float, spread: float) -> str:
    """With enough digits to show the step."""
    if feature.kind == "time":
        return feature.show(mean // 86400 * 86400 if min(spread, step) > 2 * 86400 else mean)
    digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(step)) + 2 if mean and 0 < step < math.inf else 3
    return feature.show(mean, min(max(digits, 3), 12))


def _unit_factor(values: Floats, shares: Floats) -> float | None:
    """The one factor between the sides' quantiles, if it explains them far better than one shift."""
    shares = shares * (values != 0)
    if np.count_nonzero(shares, axis=1).min() < 3:
        return None
    levels = np.linspace(0.05, 0.95, 19)
    before, after = (values[np.searchsorted(np.cumsum(side), levels * side.sum())] for side in shares)
    factor = float(np.median(after / before))
    if factor <= 0 or 2 / 3 < factor < 3 / 2:
        return None
    miss = np.abs(after - factor * before).mean()
    return factor if miss < 0.15 * min(after.std(), 3 * (after - before).std()) else None


def _histogram(values: Floats, shares: Floats, middles: Floats) -> Histogram:
    """Bars of one width over all but the outer half percents, which the end bars take in."""
    low, high = values[np.searchsorted(middles, [0.005, 0.995]).clip(0, len(values) - 1)]
    low, high = (values[0], values[-1]) if low == high or len(values) <= _BARS else (low, high)
    if (values == np.rint(values)).all() and high < low + 1e6:  # each bar takes as many whole numbers
        width = math.ceil((high - low + 1) / _BARS / 1.5)
        edges = low - 0.5 + width * np.arange(math.ceil((high - low + 1) / width) + 1)
    else:
        steps = np.linspace(0, 1, _BARS + 1)
        edges = low * (1 - steps) + high * steps
    bars = np.searchsorted(edges[1:-1], values, "right")
    before, after = (np.bincount(bars, side, len(edges) - 1).tolist() for side in shares)
    return Histogram(before, after, edges=edges.tolist())


def category_notes(pool: Pool, columns: Columns, other: str) -> Iterator[Note]:
    for feature in pool.features:
        if new := columns[feature.name].new_categories:
            before, after = _tally(pool, feature.values, len(feature.labels or []))
            share = after[: feature.gap] @ (before[: feature.gap] == 0) / after.sum()
            seen_once = np.count_nonzero(before[: feature.gap] == 1) / before.sum()  # Good and Turing's estimate
            chance = f" (chance gives about {percent(seen_once)})" if seen_once and pool.is_counted else ""
            text = f"new in {other}, in {percent(share)} of its rows{chance}: {listed(new, 3)}."
            yield Note(feature.name, "new categories", text)
