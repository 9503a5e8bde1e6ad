"""The pairing of two batches on the device."""

import numpy as np
import torch

from monge.gpu import OPTIMAL, upload
from monge.gpu.assign import describe, solve, terms_of

_GUESS_FROM = 200  # samples; with fewer, the guess takes longer than the paths that it saves
_FIRST_HEAT, _COOLING, _STEPS = 0.3, 0.93, 70  # in units of a typical cost


def pair(x: torch.Tensor, y: torch.Tensor, groups: torch.Tensor | None) -> torch.Tensor:
    """Queue the pairing of float64 samples of shape (n, d). `groups` has shape (n, k)."""
    n = len(x)
    # Moving or scaling a side changes no pairing. About the medians, outliers cost the other products no digits.
    x, y = (side - side.sort(0).values[n // 2] for side in (x, y))
    x, y = (side / side.abs().amax().clamp(min=1e-300) for side in (x, y))
    costs = -(x @ y.T)
    if groups is not None:
        costs.masked_fill_((groups[:, None] != groups).any(2), torch.inf)
    if n >= _GUESS_FROM:
        costs -= guess_prices(costs)
    shapes = np.array([[n, n]])
    table, terms = upload([describe(shapes), terms_of()], x.device)
    cols, status = solve(costs.view(-1), table, terms, shapes).padded
    torch._assert_async(status[0] == OPTIMAL, "monge.pair: a sample, condition or group holds NaN or infinity.")
    return cols[0]


def guess_prices(costs: torch.Tensor) -> torch.Tensor:
    """The rows' prices, by Sinkhorn's iteration under epsilon scaling. They affect time only."""
    scale = costs.diagonal().abs().sort().values[3 * len(costs) // 4].clamp(min=1e-30)
    first = costs / (-_FIRST_HEAT * scale)
    logs = first.float()
    for _ in range(_STEPS):  # three launches
        logs = logs.log_softmax(0).log_softmax(1).div_(_COOLING)
    # The plan's logarithm is the costs over epsilon, less a price for the row and one for the column.
    gaps = logs.double() * _COOLING**_STEPS - first
    return (gaps.nanmean(1, keepdim=True) * (_FIRST_HEAT * scale)).nan_to_num(0, 0, 0)
