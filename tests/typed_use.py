"""What a type checker shows a user. mypy checks this file, and nothing runs it."""

from typing import assert_type

import numpy as np

import monge
from monge.arrays.tensors import TensorLike
from monge.generate import GanModel, ImageModel, TableModel, Translation

points = np.zeros((3, 2))

assert_type(monge.assign(points), monge.Assignment)
assert_type(monge.assign_batch([points])[0], monge.Assignment)
assert_type(monge.transport(points), monge.Transport)
assert_type(monge.match("costs.csv"), monge.Matching)
assert_type(monge.compare(points, points).p_value, float | None)
assert_type(monge.inspect(points).check(points).ok, bool)
assert_type(monge.sliced_wasserstein(points, points), float)
assert_type(monge.wasserstein(points, points), float)
assert_type(monge.kl_divergence([1, 2], [2, 1]), float)

assert_type(monge.fit(points), TableModel | ImageModel | GanModel)
assert_type(monge.translate(points, points), Translation)
monge.fit(points).sample(10, seed=0)
loaded = monge.load("model.monge")
if loaded.kind == "table":
    assert_type(loaded.columns, list[str])


def train(x: TensorLike) -> None:
    monge.sinkhorn_divergence(x, points, reg=0.1).backward()
    monge.wasserstein(x, points).backward()
    monge.coding_rate(x, eps=0.5).backward()


# Each mistake must be found, since an unused `ignore` is an error.
monge.asign(points)  # type: ignore[attr-defined]
monge.transport(points, regs=0.1)  # type: ignore[call-overload]
monge.fit(points, decimals=",")  # type: ignore[call-arg]
monge.fit(points).sample("ten")  # type: ignore[arg-type]
monge.sliced_wasserstein(points, points, q=2)  # type: ignore[call-overload]
