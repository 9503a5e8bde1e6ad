"""The cost of matching one image's predictions to its objects, fused with the solve.

Sources: Carion et al., "End-to-end object detection with transformers" (2020); Zhu et al., "Deformable DETR" (2021),
for the focal class cost.
"""

import math
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import (
    LOG2_E,
    WIDTH,
    Lanes,
    absolute,
    address_of,
    below,
    below_or_nan,
    greatest,
    load,
    load_until,
    logarithm,
    maximum,
    minimum,
    power_of_two,
    splat,
    store_until,
    total,
    where,
)
from monge.kernels.rows import FLOAT64
from monge.kernels.small import FAILED, View, solve_at

MATCHED, UNSOLVED, BAD_LOGITS, BAD_BOX, BAD_OBJECT, BAD_LABEL = range(6)
VECTORS = 8  # of one number a prediction, before the costs in `work`


class Weights(NamedTuple):
    classes: float
    l1: float
    giou: float
    focal: bool
    alpha: float
    gamma: float


@inline
def _is_box(box: Array) -> bool:
    return bool((abs(box[0]) + abs(box[1]) + box[2] + box[3] < 1e30) & (box[2] >= 0) & (box[3] >= 0))


@inline
def _normalise(logits: Array, focal: bool) -> float:
    """The logarithm of the softmax's denominator, 0 if `focal`, or NaN if a logit is NaN or infinitely large."""
    top, invalid = splat(-np.inf), 0
    for k in range(0, len(logits), WIDTH):
        inside = (1 << min(len(logits) - k, WIDTH)) - 1
        lanes = where(inside, load_until(logits, k, len(logits)), -np.inf)
        top, invalid = maximum(lanes, top), invalid | below_or_nan(1e300, lanes)
    if invalid or focal:
        return np.nan if invalid else 0.0
    peak, sums = greatest(top), splat(0.0)
    for k in range(0, len(logits), WIDTH):  # past the end is infinity, whose power is dropped
        lanes = load_until(logits, k, len(logits))
        sums = sums + power_of_two(where(below(lanes, np.inf), (lanes - peak) * LOG2_E, -np.inf), logits)
    return peak + math.log(total(sums))


@inline
def _class_costs(scores: Lanes, weights: Weights, like: Array) -> Lanes:
    if not weights.focal:
        return power_of_two(scores * LOG2_E, like) * -1.0
    chances = splat(1.0) / (power_of_two(minimum(scores * -LOG2_E, 120.0), like) + 1.0)
    log_yes, log_no, power = logarithm(chances + 1e-8), logarithm(splat(1 + 1e-8) - chances), weights.gamma * LOG2_E
    missed, mistaken = power_of_two(log_no * power, like) * log_yes, power_of_two(log_yes * power, like) * log_no
    return mistaken * (1 - weights.alpha) - missed * weights.alpha


@inline
def _box_costs(work: Floats, width: int, q: int, box: Array, weights: Weights) -> Lanes:
    distance, shared, hull, areas, area = splat(0.0), splat(1.0), splat(1.0), splat(1.0), 1.0
    for axis in range(2):
        centres, sizes = load(work, axis * width + q), load(work, (axis + 2) * width + q)
        centre, size = np.float64(box[axis]), np.float64(box[axis + 2])
        distance = distance + absolute(centres - centre) + absolute(sizes - size)
        lows, highs, low, high = centres - sizes * 0.5, centres + sizes * 0.5, centre - size / 2, centre + size / 2
        shared = shared * maximum(minimum(highs, high) - maximum(lows, low), 0.0)
        hull = hull * (maximum(highs, high) - minimum(lows, low))
        areas, area = areas * (highs - lows), area * (high - low)  # from the corners, so that they fit in the hull
    union = areas + area - shared
    giou = shared / maximum(union, 1e-300) - (hull - union) / maximum(hull, 1e-300)
    return distance * weights.l1 - giou * weights.giou


@kernel
def match_images(
    lo: int, hi: int, logits: Array, boxes: Array, labels: Indices, objects: Array, starts: Indices, weights: Weights,
    work: Floats, memory: Floats, pairs: Indices, places: Indices,
) -> tuple[int, int, int]:  # fmt: skip
    """Match images `lo` to `hi`, and write each one's predictions, ascending, and their objects from its place on.

    Boxes are centre and size. Returns a status, and unless that is `MATCHED` the image and the prediction or object at
    fault. After `UNSOLVED`, the image's costs, a row for each object, lie in `work` behind the `VECTORS`.
    """
    count = logits.shape[1]
    width = (count + WIDTH - 1) // WIDTH * WIDTH
    costs = work[VECTORS * width :]
    for image in range(lo, hi):
        for q in range(count):
            work[4 * width + q] = norm = _normalise(logits[image, q], weights.focal)
            if not abs(norm) < np.inf:
                return BAD_LOGITS, image, q
            if not _is_box(boxes[image, q]):
                return BAD_BOX, image, q
            for axis in range(4):
                work[axis * width + q] = boxes[image, q, axis]
        first, size = starts[image], starts[image + 1] - starts[image]
        for k in range(size):
            label, box = labels[first + k], objects[first + k]
            if not (_is_box(box) and 0 <= label < logits.shape[2]):
                return BAD_LABEL if _is_box(box) else BAD_OBJECT, image, k
            for q in range(count):
                work[5 * width + q] = logits[image, q, np.uint64(label)] - work[4 * width + q]
            for q in range(0, count, WIDTH):
                lanes = _class_costs(load(work, 5 * width + q), weights, logits) * weights.classes
                store_until(costs[k * count :], q, count, lanes + _box_costs(work, width, q, box, weights))
        if not size or not count:
            continue
        predictions, matched = pairs[0, places[image] :], pairs[1, places[image] :]
        prices = costs[size * count : size * count + size + count]
        view = View(address_of(costs), size, count, 8 * count, as_int(8), as_int(FLOAT64))
        found = solve_at(view, 1.0, np.inf, size < 0, memory, matched, predictions, prices)[0]
        if found == FAILED:
            return UNSOLVED, image, 0
        for k in range(1, found):
            q, target = predictions[k], matched[k]
            while k and predictions[k - 1] > q:
                predictions[k], matched[k] = predictions[k - 1], matched[k - 1]
                k -= 1
            predictions[k], matched[k] = q, target
    return MATCHED, hi, 0
