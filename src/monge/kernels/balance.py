"""Rough transport prices from Sinkhorn's iteration on a few pairs a row, drawn from the row's Gibbs distribution.

Source: Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums" (2007), for the draw.
"""

import numpy as np

from monge.arrays import Floats
from monge.kernels.jit import as_int, kernel
from monge.kernels.lanes import WIDTH, address_of, below, gather, least, load, maximum, minimum, store, total, where
from monge.kernels.rows import CostRows
from monge.kernels.shortlist import Scratch, Shortlists, list_values, refresh

LIFT = 8.0  # noise is never negative, or a tree's boxes would not bound it
_MOMENTUM = 0.8
_DAMPING = 0.02
_REACH = 2.0  # in units of epsilon: a sample says little about prices further from those it was drawn at


@kernel
def draw_rows(
    lo: int,
    hi: int,
    scratch: Scratch,
    cost: CostRows,
    lists: Shortlists,
    noise: Floats, epsilon: float,
    weights: Floats,
) -> None:  # fmt: skip
    """List for each row a random sample of columns, likelier as exp(-value / epsilon), with weights that undo the bias.

    `noise` holds `LIFT` plus logarithms of uniform numbers, times `epsilon`; there are more of them than columns.
    """
    m, price = cost.width, lists.price
    for i in range(lo, hi):
        part, shaken = noise[(i * 2654435761 >> 8) % (len(noise) - m - WIDTH) :], scratch.prices
        if cost.boxes and i != cost.last:
            shaken, scratch.noise[0] = price, address_of(part)
        else:
            for j in range(m):
                shaken[j] = price[j] + part[j]
        refresh(cost, i, Shortlists(lists.cols, lists.costs, lists.bound, shaken), scratch, as_int(1))
        scratch.noise[0] = 0
        values = list_values(lists, i)
        listed = below(values, np.inf)
        values = minimum(values, lists.bound[i] - LIFT * epsilon)
        power = maximum((values - least(values)) * (-1 / 32 / epsilon) + 1.0, 0.25)
        for _ in range(5):  # (1 + x / 32) ** 32 is near enough to exp(x)
            power = power * power
        store(weights, i * WIDTH, where(listed, power, 0.0))


@kernel
def balance(
    lists: Shortlists, weights: Floats, a: Floats, b: Floats, epsilon: float, rounds: int, shares: Floats, work: Floats
) -> float:
    """Move the prices so that each column draws its mass. Returns the mass that is still misplaced."""
    appeal, drawn, speed, change, cols = work[0], work[1], work[2], work[3], lists.cols
    for j in range(len(b)):
        appeal[j], drawn[j], speed[j], change[j] = b[j], 0.0, 0.0, 0.0
    error = 0.0
    for turn in range(rounds):
        for i in range(len(a)):
            drawing = load(weights, i * WIDTH) * gather(appeal, cols, i * WIDTH)
            store(shares, i * WIDTH, drawing * (a[i] / (total(drawing) + 1e-300)))
        for i in range(len(a)):
            for k in range(WIDTH):
                drawn[cols[i, k]] += shares[i * WIDTH + k]
        for j in range(len(b) if turn == rounds - 1 else 0):
            error += abs(drawn[j] - b[j])
        for j in range(len(b)):
            speed[j] = _MOMENTUM * speed[j] + 2 * (drawn[j] - b[j]) / (drawn[j] + b[j]) - _DAMPING * change[j]
            change[j] = min(max(change[j] + speed[j], -_REACH), _REACH) if drawn[j] else -1.0
            power = 1 - change[j] / 32
            for _ in range(5):
                power *= power
            appeal[j], drawn[j] = power * b[j], 0.0
    for j in range(len(b)):
        lists.price[j] += epsilon * change[j]
    return error
