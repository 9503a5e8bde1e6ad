"""`assign_batch` for tensors on a device: by the Triton kernel, or by the CPU engine with one copy each way."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from monge.arrays import Array, Floats
from monge.arrays.tensors import like
from monge.gpu import LONGEST, OPTIMAL, Padded, download, upload, uses_kernels, widened
from monge.solve.arithmetic import WHOLE_LIMIT
from monge.solve.batch import Assignments
from monge.solve.certify import HEADROOM, LARGEST_SCALE, SWAMPED
from monge.solve.problem import Terms
from monge.solve.results import Assignment

_WHOLE = torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64


class RemoteAssignments(Assignments):
    """With the kernel, nothing waits for the device until a result or `costs` is read, and errors are raised then."""

    def __init__(self, costs: Any, terms: Terms, on_host: Callable[[Any], Assignments]) -> None:
        self._given, self._terms, self._on_host, self._made, self._found = costs, terms, on_host, {}, None
        self._device, self._tracked, stacked = costs[0].device, torch.is_grad_enabled(), torch.is_tensor(costs)
        self._shapes = np.tile(costs.shape[1:], (len(costs), 1)) if stacked else np.array([c.shape for c in costs])
        dtype, *others = {costs.dtype} if stacked else {each.dtype for each in costs}
        known = not others and (dtype.is_floating_point or dtype in _WHOLE)
        if known and self._shapes.max() <= LONGEST and uses_kernels(costs[0]):
            self._launch(stacked)
        else:
            self._solved = on_host(download([costs])[0] if stacked else download(costs))

    def _launch(self, stacked: bool) -> None:
        from monge.gpu import assign

        # The costs are copied, since the caller's may change before a problem in doubt is solved again.
        with torch.no_grad():
            values = widened(torch.cat([each.reshape(-1) for each in ([self._given] if stacked else self._given)]))
        whole, sign, limit = not values.is_floating_point(), float(self._terms.sign), self._terms.max_cost
        swamped = SWAMPED if limit is None else 1 / HEADROOM  # the host judges what a dear limit may have blurred
        doubts = (
            {"largest": WHOLE_LIMIT} if whole else {"largest": LARGEST_SCALE, "headroom": HEADROOM, "swamped": swamped}
        )
        terms = assign.terms_of(sign, math.inf if limit is None else sign * limit, **doubts)
        self._values = values.long() if whole else values
        table, numbers = upload([assign.describe(self._shapes), terms], self._device)
        self._found = assign.solve(self._values, table, numbers, self._shapes, plain=sign > 0 and limit is None)

    @cached_property
    def _solved(self) -> Sequence[Assignment]:
        """The kernel's results on the host, where the CPU engine takes over every problem that has a status."""
        assert self._found is not None
        (cols, status), cells = self._found.padded, self._shapes.prod(1)
        starts, breadths = upload([(cells.cumsum() - cells)[:, None], self._shapes[:, 1:]], self._device)
        places = starts + breadths * torch.arange(cols.shape[1], device=self._device) + cols
        paid = self._values[places * (cols >= 0)] if cells.any() else self._values.new_zeros(cols.shape)
        cols, status, prices, paid = download([cols, status, self._found.prices, paid])
        if status.any():
            parts = zip(np.split(download([self._values])[0], cells.cumsum()), self._shapes, status, strict=False)
            again = self._on_host([part.reshape(shape) if bad else np.zeros((0, 0)) for part, shape, bad in parts])

        def result(k: int, n: int, m: int) -> Assignment:
            rows = np.flatnonzero(cols[k] >= 0)
            total = (math.fsum if paid.dtype.kind == "f" else sum)(paid[k, rows].tolist())
            return Assignment(rows, cols[k, rows], total, prices[k, : n + m], n, self._terms, ("device",))

        return [
            result(k, *shape) if status[k] == OPTIMAL else again[k] for k, shape in enumerate(self._shapes.tolist())
        ]

    @cached_property
    def _returned(self) -> list[list[Any]]:
        """Each result's rows, columns, total and prices on the device. Integers too wide for a tensor stay here."""
        results = [[each.rows, each.cols, each.cost, each._prices] for each in self._solved]
        fitting: dict[tuple[int, int], Array] = {
            (k, place): array.astype(np.int64 if array.dtype.kind == "i" else np.float64, copy=False)
            for k, parts in enumerate(results)
            for place, array in enumerate(map(np.asarray, parts))
            if array.dtype.kind in "if"
        }
        if like(np.empty(0), self._given[0]).dtype == torch.float64:
            tensors = upload([*fitting.values()], self._device)
        else:  # the device has no float64
            tensors = [like(array, self._given[0]) for array in fitting.values()]
        for (k, place), tensor in zip(fitting, tensors, strict=True):
            results[k][place] = tensor
        return results

    def __len__(self) -> int:
        return len(self._shapes)

    @cached_property
    def costs(self) -> Floats:  # type: ignore[override]
        return np.array([each.cost for each in self._solved], np.float64)

    @cached_property
    def padded(self) -> Padded:
        if self._found:  # a copy, since the results are read from ours, and callers fill in the -1s
            return Padded(*(part.clone() for part in self._found.padded))
        return Padded(*upload(self._pad(self._solved), self._device))

    def _result(self, k: int) -> Assignment:
        rows, cols, total, prices = self._returned[k]
        with torch.set_grad_enabled(self._tracked):
            if self._tracked and (cost := self._given[k]).requires_grad:
                chosen = cost[rows, cols]
                total = total + (chosen - chosen.detach()).nan_to_num(0).sum()
        host = self._solved[k]
        self._made[k] = Assignment(rows, cols, total, prices, host.shape[0], self._terms, host.route, host._basis)
        return self._made[k]
