"""Many sparse regressions at once, each of which sheds its bad rows as it goes.

Forward selection by orthogonal least squares alternates with weights that fall with a row's residual. All targets
share one dictionary of features, so a step is one matrix product.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Bools, Floats, Indices

_ROUNDS = 7
_WILD = 8  # spreads from the median; such a cell is set aside, or it would hide its column from the selection
_AT_ONCE = 200_000  # cells of targets
_SMALL = 96  # rows; fewer get several starts, each without a random quarter of the rows


class Fits(NamedTuple):
    """For each target."""

    path: Indices  # the features in the order chosen; -1 past those that were worth choosing
    weights: Floats  # their coefficients
    is_exact: Bools  # whether most rows fit to within their rounding


def quantile(values: Floats, share: float) -> Floats:
    """Of each row's values that are not NaN, as a column. NumPy's own is slow with NaN."""
    counts = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    return np.take_along_axis(np.sort(values), (counts * share).astype(int), axis=-1)


def _standardise(values: Floats, errors: Floats) -> tuple[list[Array], Floats]:
    """The values, their errors and the cells that are present, in units of each row's spread; and those spreads."""
    values = values - quantile(values, 0.5)
    spread = np.nan_to_num(quantile(np.where(values == 0, np.nan, np.abs(values)), 0.85), nan=1.0)
    present = np.abs(values) <= _WILD * spread
    return [np.where(present, values / spread, 0), np.where(present, errors / spread, 0), present], spread


def pursue(features: tuple[Floats, Floats], targets: tuple[Floats, Floats], allowed: Bools, steps: int) -> Fits:
    """Explain each target by a constant and at most `steps` of its allowed features.

    Features and targets are pairs of values and rounding errors, with a row for each and NaN for gaps.
    """
    count, length = targets[0].shape
    starts = 1 if length >= _SMALL else 4
    steps = max(min(steps, len(features[0]), length // 2), 1)
    x, feature_spread = _standardise(*features)
    repeats = np.repeat(np.arange(count), starts)
    y, y_spread = _standardise(targets[0][repeats], targets[1][repeats])
    in_start = np.random.default_rng(0).random((len(repeats), length)) < 0.75
    in_start[::starts] = True

    size = max(_AT_ONCE // length, 1)
    blocks = [
        _fit(x, [each[rows] for each in y], in_start[rows], allowed[repeats[rows]], steps)
        for rows in (slice(low, low + size) for low in range(0, len(repeats), size))
    ]
    path, weights, is_exact, score = map(np.concatenate, zip(*blocks, strict=True))
    best = np.arange(count) * starts + score.reshape(count, starts).argmin(axis=1)
    return Fits(path[best], (weights * y_spread / feature_spread[path, 0])[best], is_exact[best])


def _fit(features: list[Array], targets: list[Array], in_start: Bools, allowed: Bools, steps: int) -> tuple[Array, ...]:
    """The fields of `Fits`, and a score by which the best start is chosen."""
    x, x_errors, x_present = features
    y, y_errors, y_present = targets
    path, coefficients = np.full((len(y), steps), -1), np.zeros((len(y), steps))
    is_exact, miss = np.zeros(len(y), bool), np.full(len(y), np.inf)
    x_gaps = (~x_present).astype(np.float64)
    active, weights = np.arange(len(y)), (in_start & y_present).astype(np.float64)
    for round_ in range(_ROUNDS):
        chosen, fitted, constant = _select(x, y[active], weights, allowed[active], steps)
        path[active], coefficients[active] = chosen, fitted
        dense = np.zeros((len(active), len(x) + 1))
        np.put_along_axis(dense, chosen, fitted, axis=1)
        dense = dense[:, :-1]
        residual = np.abs(y[active] - dense @ x - constant)
        bound = y_errors[active] + np.abs(dense) @ x_errors + 1e-6  # the normal equations resolve no more
        usable = y_present[active] & ((dense != 0) @ x_gaps == 0)

        # Rows at the target's usual value would agree with any rule that says nothing.
        telling = usable & (y[active] != 0)
        narrow: Array = np.where(telling, residual, np.nan).astype(np.float32)  # sorts three times as fast
        typical = np.nan_to_num(quantile(narrow, 0.7), nan=np.inf).astype(np.float64)
        close = residual <= 1.3 * bound
        within = (usable & close).sum(axis=1) >= 0.8 * usable.sum(axis=1)
        within &= (telling & close).sum(axis=1) >= 0.7 * telling.sum(axis=1)
        is_exact[active] = within & (typical[:, 0] < 0.12) & (chosen[:, 0] >= 0)

        improving = typical[:, 0] < (0.8 if round_ > 1 else 4) * miss[active]
        miss[active] = typical[:, 0]
        go_on = improving & (typical[:, 0] > 1e-7) & (typical[:, 0] < (0.3 if round_ else np.inf))
        if not go_on.any():
            break
        width = (np.minimum(bound, 10 * typical) ** 2 + 4 * typical**2)[go_on]
        weights = usable[go_on] * width / (width + residual[go_on] ** 2) ** 2
        weights /= weights.max(axis=1, keepdims=True)
        active = active[go_on]
    return path, coefficients, is_exact, (path >= 0).sum(axis=1) + np.where(is_exact, 0, 100 + 100 * miss)


def _select(x: Floats, y: Floats, weights: Floats, allowed: Bools, steps: int) -> tuple[Indices, Floats, Floats]:
    """Weighted forward selection, by a pivoted Cholesky factor of each target's own Gram matrix."""
    every = np.arange(len(y))
    total = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    factor = np.empty((len(y), steps + 1, len(x)))
    factor[:, 0] = weights @ x.T / np.sqrt(total)
    y_mean = (weights * y).sum(axis=1, keepdims=True) / total
    norms = weights @ (x * x).T
    left, least = norms - factor[:, 0] ** 2, 1e-11 * norms + 1e-300
    products = (weights * (y - y_mean)) @ x.T

    path, along = np.zeros((len(y), steps), int), np.zeros((len(y), steps))
    for k in range(steps):
        gains = np.where(allowed & (left > least), products**2 / np.maximum(left, least), 0)
        path[:, k] = best = gains.argmax(axis=1)
        scale = np.where(gains[every, best] > 0, np.maximum(left[every, best], 1e-300) ** -0.5, 0)
        known = (factor[every, : k + 1, best][:, None] @ factor[:, : k + 1])[:, 0]
        factor[:, k + 1] = new = ((weights * x[best]) @ x.T - known) * scale[:, None]
        along[:, k] = products[every, best] * scale
        products -= along[:, k, None] * new
        left -= new**2

    start = (weights * (y - y_mean) ** 2).sum(axis=1, keepdims=True)
    misses = np.maximum(start - np.cumsum(np.pad(along**2, ((0, 0), (1, 0))), axis=1), 1e-12 * start + 1e-300)
    rows, sizes = total**2 / np.maximum((weights**2).sum(axis=1, keepdims=True), 1e-300), np.arange(steps + 1)
    costs = rows * np.log(misses / np.maximum(rows - sizes - 1, 0.01)) + sizes * (2 * np.log(len(x)) + 2)
    used = (sizes[:-1] < costs.argmin(axis=1)[:, None]) & (along != 0)

    triangle = np.triu(np.take_along_axis(factor[:, 1:], path[:, None], axis=2))
    triangle = np.where(used[:, None] & used[:, :, None], triangle, np.eye(steps))
    fitted = np.linalg.solve(triangle, (along * used)[..., None])[..., 0]
    means = np.take_along_axis(factor[:, 0], path, axis=1) / np.sqrt(total)
    return np.where(used, path, -1), fitted, y_mean - (fitted * means).sum(axis=1, keepdims=True)
