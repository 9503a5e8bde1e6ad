"""The matcher's costs on the device, as `kernels/detection.py` has them, and their solve."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language import tensor

from monge.gpu import Padded, upload, widened
from monge.gpu.assign import BREADTH, FAULT, FIELDS, INF, START, describe, solve, terms_of
from monge.kernels.detection import Weights

_PREDICTIONS, _CLASSES = 32, 32  # in a tile
_OBJECTS = tl.constexpr(16)


def match(
    layers: Sequence[tuple[torch.Tensor, torch.Tensor]], labels: torch.Tensor, objects: torch.Tensor,
    sizes: list[int], weights: Weights,
) -> list[Padded]:  # fmt: skip
    """Queue the matching of each layer's logits and boxes, none of them empty, to all images' objects."""
    device, images = layers[0][0].device, len(sizes)
    shapes = np.array([(logits.shape[1], size) for logits, _ in layers for size in sizes])
    parts = describe(shapes, turned=True), terms_of(), np.cumsum([0, *sizes]), np.array(weights, np.float64)
    table, terms, starts, numbers = upload(parts, device)
    costs = torch.empty(int(shapes.prod(1).sum()), dtype=torch.float64, device=device)
    labels = labels.to(device, torch.int64, non_blocking=True)
    objects = objects.detach().to(device, torch.float64, non_blocking=True).contiguous()
    with torch.cuda.device_of(costs):
        for k, layer in enumerate(layers):
            logits = widened(layer[0]).contiguous()
            boxes = layer[1].detach().to(device, logits.dtype).contiguous()
            cost_kernel[(images, triton.cdiv(logits.shape[1], _PREDICTIONS))](
                logits, boxes, labels, objects, starts, numbers, table[k * images :], costs, *logits.shape[1:],
                FOCAL=weights.focal, PREDICTIONS=_PREDICTIONS, CLASSES=_CLASSES, enable_fp_fusion=True,
            )  # fmt: skip
    cols, status = solve(costs, table, terms, shapes).padded
    spans = [slice(k * images, (k + 1) * images) for k in range(len(layers))]
    return [
        Padded(cols[span, : logits.shape[1]], status[span]) for span, (logits, _) in zip(spans, layers, strict=True)
    ]


@triton.jit
def _load_boxes(pointers: tensor, mask: tensor) -> tuple[tensor, ...]:
    """Centres and sizes, and whether each is a box."""
    x, y = tl.load(pointers, mask, 0.0).to(tl.float64), tl.load(pointers + 1, mask, 0.0).to(tl.float64)
    w, h = tl.load(pointers + 2, mask, 0.0).to(tl.float64), tl.load(pointers + 3, mask, 0.0).to(tl.float64)
    return x, y, w, h, (tl.abs(x) + tl.abs(y) + w + h < 1e30) & (w >= 0) & (h >= 0)


@triton.jit
def _along(centre: tensor, size: tensor, other_centre: tensor, other_size: tensor) -> tuple[tensor, ...]:
    """On one axis: the L1 distance, the overlap, the hull, and both sizes as their corners give them."""
    low, high = centre - size * 0.5, centre + size * 0.5
    other_low, other_high = other_centre - other_size * 0.5, other_centre + other_size * 0.5
    shared = tl.maximum(tl.minimum(high, other_high) - tl.maximum(low, other_low), 0.0)
    hull = tl.maximum(high, other_high) - tl.minimum(low, other_low)
    return tl.abs(centre - other_centre) + tl.abs(size - other_size), shared, hull, high - low, other_high - other_low


@triton.jit
def _normalise(rows: tensor, inside: tensor, classes: tensor, FOCAL: tl.constexpr, CLASSES: tl.constexpr) -> tensor:
    """The logarithm of each softmax's denominator, 0 if `FOCAL`, or infinity if a logit is NaN or infinitely large."""
    peak, total = tl.full(inside.shape, -1e300, tl.float64), tl.zeros(inside.shape, tl.float64)
    for first in range(0, classes, CLASSES):
        some = first + tl.arange(0, CLASSES)[None, :]
        scores = tl.load(rows[:, None] + some, inside[:, None] & (some < classes), -INF).to(tl.float64)
        top = tl.maximum(peak, tl.max(tl.where(scores <= 1e300, scores, INF), 1))
        if not FOCAL:
            total = total * tl.exp(peak - top) + tl.sum(tl.exp(scores - top[:, None]), 1)
        peak = top
    return tl.where(peak < INF, total if FOCAL else peak + tl.log(total), INF)


@triton.jit(
    do_not_specialize=["count", "classes"],
    do_not_specialize_on_alignment=["logits", "boxes", "labels", "objects", "starts", "weights", "table", "costs"],
)
def cost_kernel(
    logits: tensor, boxes: tensor, labels: tensor, objects: tensor, starts: tensor, weights: tensor, table: tensor,
    costs: tensor, count: tensor, classes: tensor, FOCAL: tl.constexpr, PREDICTIONS: tl.constexpr,
    CLASSES: tl.constexpr,
) -> None:  # fmt: skip
    """Write some predictions' costs for each object of one image, and mark a fault in its row of the table."""
    image, some = tl.program_id(0).to(tl.int64), tl.program_id(1) * PREDICTIONS + tl.arange(0, PREDICTIONS)
    entry, inside, first = table + image * FIELDS, some < count, tl.load(starts + image)
    size, costs = tl.load(entry + BREADTH).to(tl.int32), costs + tl.load(entry + START)
    rows = logits + (image * count + some) * classes
    norm = _normalise(rows, inside, classes, FOCAL, CLASSES)
    x, y, w, h, is_box = _load_boxes(boxes + (image * count + some) * 4, inside)
    faults = tl.sum((inside & ~(is_box & (tl.abs(norm) < INF))).to(tl.int32), 0)
    for lo in range(0, size, _OBJECTS):
        index = lo + tl.arange(0, _OBJECTS)
        present = index < size
        label = tl.load(labels + first + index, present, 0)
        known = (label >= 0) & (label < classes)
        true_x, true_y, true_w, true_h, is_object = _load_boxes(objects + (first + index) * 4, present)
        faults += tl.sum((present & ~(known & is_object)).to(tl.int32), 0)
        both = present[:, None] & inside[None, :]
        score = tl.load(rows[None, :] + label[:, None], both & known[:, None], 0.0).to(tl.float64)
        if FOCAL:
            alpha, gamma, chance = tl.load(weights + 4), tl.load(weights + 5), 1 / (1 + tl.exp(-score))
            log_yes, log_no = tl.log(chance + 1e-8), tl.log(1 - chance + 1e-8)
            by_class = tl.exp(gamma * log_yes) * log_no * (1 - alpha) - tl.exp(gamma * log_no) * log_yes * alpha
        else:
            by_class = -tl.exp(score - norm[None, :])
        gap_x, shared_x, hull_x, own_x, other_x = _along(x[None, :], w[None, :], true_x[:, None], true_w[:, None])
        gap_y, shared_y, hull_y, own_y, other_y = _along(y[None, :], h[None, :], true_y[:, None], true_h[:, None])
        shared, hull = shared_x * shared_y, hull_x * hull_y
        union = own_x * own_y + other_x * other_y - shared
        giou = tl.where(union > 0, shared / union, 0.0) - tl.where(hull > 0, (hull - union) / hull, 0.0)
        cost = by_class * tl.load(weights) + (gap_x + gap_y) * tl.load(weights + 1) - giou * tl.load(weights + 2)
        tl.store(costs + index[:, None] * count + some[None, :], cost, both)
    if faults > 0:
        tl.atomic_add(entry + FAULT, 1)
