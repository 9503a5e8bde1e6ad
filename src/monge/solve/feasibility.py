"""Proofs that a problem has no solution, by Hall's theorem, and the words for them."""

import numpy as np

from monge.arrays import Indices
from monge.costs import Cost, Names
from monge.errors import InfeasibleError


def trapped(cost: Cost, stuck: Indices, rows: Indices, cols: Indices) -> tuple[Indices, Indices]:
    """The rows that the stuck ones could displace, given the chosen pairs, and all the columns open to any of them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    n, m = cost.shape
    allowed_rows, allowed_cols, _ = cost.allowed()
    tails = np.concatenate([allowed_rows, n + cols, np.full(len(stuck), n + m)], dtype=np.int32)
    heads = np.concatenate([n + allowed_cols, rows, stuck], dtype=np.int32)
    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(n + m + 1, n + m + 1))
    reached = np.sort(breadth_first_order(graph, n + m, return_predecessors=False)[1:])
    return reached[reached < n], reached[reached >= n] - n


def too_few(cost: Cost, names: Names, axis: int, group: Indices, reach: Indices) -> InfeasibleError:
    """`group` lies on `axis` and can only be matched within `reach`, which is smaller."""
    n, m = cost.shape
    # In a square cost, the other side outside `reach` is short of partners too. Name rows, unless columns are clearer.
    rows, cols = (n - len(reach), len(group)) if axis else (len(group), n - len(reach))
    if n == m and axis != (rows > 12 and cols < rows):
        axis, group = 1 - axis, np.setdiff1d(np.arange(n), reach)
        reach = trapped(cost.transposed() if axis else cost, group, group[:0], group[:0])[1]
    ours, theirs = group.tolist(), reach.tolist()
    if theirs:
        cause = f"{names.phrase(axis, ours)} compete for only {names.phrase(1 - axis, theirs)}"
    else:
        cause = f"{names.phrase(axis, ours)} {'have' if len(ours) > 1 else 'has'} no allowed pair"
    return InfeasibleError(
        f"No complete matching exists: {cause}.",
        "Allow more pairs, or set `max_cost` so that some may stay unmatched.",
        *((theirs, ours) if axis else (ours, theirs)),
    )


def too_little(names: Names, rows: Indices, cols: Indices, supply: float, demand: float) -> InfeasibleError:
    reach = (
        f"only {names.phrase(1, cols.tolist())}, with room for {demand:.12g}" if len(cols) else "no column with room"
    )
    return InfeasibleError(
        f"No plan exists: {names.phrase(0, rows.tolist())} must send {supply:.12g} but can reach {reach}.",
        "Allow more pairs, or move only a given amount.",
        rows.tolist(),
        cols.tolist(),
    )
