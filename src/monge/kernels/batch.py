"""Many small assignments in one call."""

from monge.arrays import Floats, Indices
from monge.kernels.jit import kernel
from monge.kernels.small import solve_at


@kernel
def solve_batch(
    lo: int, hi: int, problems: Indices, kind: int, sign: float, limit: float, whole: bool, memory: Floats,
    rows: Indices, cols: Indices, prices: Floats, found: Floats,
) -> None:  # fmt: skip
    """`problems` has a column for each: its address (0 to skip it), its shape, and where its pairs and prices go.

    `found` gets what `solve_at` returns.
    """
    for k in range(lo, hi):
        address, n, m, pair, price = problems[0, k], problems[1, k], problems[2, k], problems[3, k], problems[4, k]
        if address:
            found[0, k], found[1, k], found[2, k], found[3, k] = solve_at(
                address, n, kind, sign, limit, whole, memory, rows[pair:], cols[pair:], prices[price : price + n + m]
            )
