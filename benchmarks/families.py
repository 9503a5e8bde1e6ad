"""Seeded cost matrices of the kinds that users solve."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

GATE = 1.5
Family = Callable[[np.random.Generator, int, int], np.ndarray]


def cloud(rng: np.random.Generator, n: int, m: int, d: int, clustered: bool) -> tuple[np.ndarray, np.ndarray]:
    """Two samples, spread evenly over a cube or drawn from ten clusters that each side weighs differently."""
    if not clustered:
        return rng.random((n, d)), rng.random((m, d))
    centres = rng.random((10, d))
    x, y = (
        centres[rng.choice(10, size, p=rng.dirichlet(np.full(10, 5.0)))] + 0.04 * rng.normal(size=(size, d))
        for size in (n, m)
    )
    return x, y


def distances(rng: np.random.Generator, n: int, m: int, *, d: int, metric: str, clustered: bool = False) -> np.ndarray:
    x, y = cloud(rng, n, m, d, clustered)
    if d > 100 and metric == "sqeuclidean":  # cdist would take longer than every solver together
        return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T
    return cdist(x, y, metric)


def low_rank(rng: np.random.Generator, n: int, m: int, rank: int = 5) -> np.ndarray:
    return rng.random((n, rank)) @ rng.random((rank, m))


def sparse_tracks(rng: np.random.Generator, n: int, m: int) -> csr_array:
    """Distances from tracks to detections, within a gate that about eight detections pass."""
    scene = rng.random((max(n, m), 2)) * np.sqrt(max(n, m))
    seen = rng.permutation(scene[:m] + rng.uniform(-0.7, 0.7, (m, 2)))
    return csr_array(KDTree(scene[:n]).sparse_distance_matrix(KDTree(seen), GATE, output_type="coo_matrix"))


def tracks(rng: np.random.Generator, n: int, m: int) -> np.ndarray:
    cost = sparse_tracks(rng, n, m).toarray()
    cost[cost == 0] = np.inf
    return cost


GEOMETRIC: dict[str, Family] = {
    "2-D squared": partial(distances, d=2, metric="sqeuclidean"),
    "2-D Euclidean": partial(distances, d=2, metric="euclidean"),
    "2-D city block": partial(distances, d=2, metric="cityblock"),
    "2-D clusters, squared": partial(distances, d=2, metric="sqeuclidean", clustered=True),
    "2-D clusters, Euclidean": partial(distances, d=2, metric="euclidean", clustered=True),
    "3-D squared": partial(distances, d=3, metric="sqeuclidean"),
    "3-D clusters, Euclidean": partial(distances, d=3, metric="euclidean", clustered=True),
    "16-D squared": partial(distances, d=16, metric="sqeuclidean"),
    "16-D clusters, cosine": partial(distances, d=16, metric="cosine", clustered=True),
    "784-D squared": partial(distances, d=784, metric="sqeuclidean"),
    "784-D clusters, squared": partial(distances, d=784, metric="sqeuclidean", clustered=True),
}

OTHER: dict[str, Family] = {
    "uniform": lambda rng, n, m: rng.random((n, m)),
    "integers below 10": lambda rng, n, m: rng.integers(0, 10, (n, m)),
    "integers below 1,000": lambda rng, n, m: rng.integers(0, 1000, (n, m)),
    "i * j": lambda rng, n, m: np.outer(np.arange(1.0, n + 1), np.arange(1.0, m + 1)),
    "rank 5": low_rank,
}

FAMILIES = OTHER | GEOMETRIC
