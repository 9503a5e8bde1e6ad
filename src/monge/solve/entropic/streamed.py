"""The Gibbs kernel of `Points` on a GPU, under the same solver as on the CPU."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard
from weakref import WeakKeyDictionary

import numpy as np

from monge.arrays import Floats
from monge.costs import Cost, Points
from monge.gpu import download, upload, uses_kernels
from monge.kernels.rows import CITY_BLOCK, SQUARED

if TYPE_CHECKING:
    from monge.gpu.clouds import Clouds, Distance, Stream

Tick = Callable[[], None]  # called for each pass over a kernel

FEWEST = 1 << 20  # pairs; with fewer, the CPU is done before the launches are
EXACT = 1e-11  # the rounding allowed to the exponents of a kernel in full precision
_LARGEST = 1e12  # exponent; beyond it, rounding could overflow an entry
_DISTANCES: dict[tuple[int, float], "Distance"] = {
    (SQUARED, 1.0): "squared",
    (SQUARED, 0.5): "euclidean",
    (CITY_BLOCK, 1.0): "cityblock",
}
_UPLOADED: WeakKeyDictionary[Cost, "Clouds"] = WeakKeyDictionary()


def is_streamed(cost: Cost) -> TypeGuard[Points]:
    known = isinstance(cost, Points) and (cost.kind, cost.power) in _DISTANCES
    return known and cost.shape[0] * cost.shape[1] >= FEWEST and uses_kernels(cost.tensor)


def open_stream(cost: Points, rate: float, logs: Sequence[Floats], noise: float, single: bool) -> "Stream | None":
    """The entries exp(logs[0][i] + logs[1][j] - rate * cost[i, j]), unless their exponents are too large."""
    from monge.gpu.clouds import Clouds, Stream

    if cost not in _UPLOADED:
        _UPLOADED[cost] = Clouds(cost.sources, cost.targets, _DISTANCES[cost.kind, cost.power], cost.tensor.device)
    clouds = _UPLOADED[cost]
    size = abs(rate) * clouds.reach + sum(np.abs(side).max(initial=0, where=side != -np.inf) for side in logs)
    if not size < _LARGEST:
        return None
    stream = Stream(clouds, rate, size, noise, single)
    for axis, side in enumerate(upload(logs, clouds.device)):
        stream.set_logs(axis, side)
    return stream


class StreamedGibbs:
    """As `Gibbs`, worked out anew in each sweep. Only vectors pass between the host and the device."""

    teams = 1
    row_length = np.inf

    def __init__(self, cost: Points, sign: float, single: bool, noise: float, tick: Tick) -> None:
        self.cost, self.sign, self.single, self.noise, self.tick = cost, sign, single, noise, tick

    def reset(self, offsets: Floats, epsilon: float) -> bool:
        logs = np.zeros(self.cost.shape[0]), -offsets / epsilon
        if (stream := open_stream(self.cost, self.sign / epsilon, logs, self.noise, self.single)) is None:
            return False
        peaks = stream.peaks()
        stream.set_logs(0, -peaks)
        self._stream, self.row_min, self.row_length = stream, -epsilon * download([peaks])[0], np.inf
        return True

    @property
    def row_costs(self) -> Floats:
        return self.sign * download([self._stream.row_costs()])[0]  # type: ignore[no-any-return]

    def sweep(self, vector: Floats, weights: Floats, power: float, rows: Floats, cols: Floats, rough: bool) -> None:
        def narrowed(values: Any) -> Any:
            return values.float() if rough and self.single else values

        self.tick()
        stream, m = self._stream, self.cost.shape[1]
        by_col, by_row = upload([vector[:m], weights], stream.clouds.device)
        found = stream.sums(0, narrowed(by_col))
        cols.fill(0)
        rows[:], cols[0, :m] = download([found, stream.sums(1, narrowed(by_row * found**power))])
        if self.row_length == np.inf:  # about as many entries as a kernel on the CPU would keep
            self.row_length = 30 * float(rows.mean())
