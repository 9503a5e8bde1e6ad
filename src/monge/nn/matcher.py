"""The matching of a detector's predictions to the objects in each image."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NoReturn

import numpy as np
import torch

from monge.arrays import Array
from monge.errors import InputError, InputTypeError
from monge.gpu import LONGEST, Padded, download, upload, uses_kernels
from monge.kernels.detection import BAD_BOX, BAD_LABEL, BAD_LOGITS, MATCHED, UNSOLVED, VECTORS, Weights, match_images
from monge.kernels.lanes import WIDTH
from monge.kernels.small import work_size
from monge.kernels.threads import run_blocks
from monge.nn.graphs import outside_graphs
from monge.solve.assign import assign
from monge.solve.engines.dense import room

ALPHA, GAMMA = 0.25, 2.0  # of the focal loss, in Lin et al. (2017)
_LARGEST_LOGIT = 2.0**100

Outputs = Mapping[str, Any]
Targets = Sequence[Mapping[str, Any]]
Matches = list[tuple[torch.Tensor, torch.Tensor]]


class HungarianMatcher(torch.nn.Module):
    """Gives each object its own prediction, at the least weighted sum of class, L1 and GIoU costs.

    Args:
        class_cost, bbox_cost, giou_cost: The three weights.
        focal: Take each logit's sigmoid and the focal cost, as Deformable DETR and RT-DETR do, in place of a softmax.
        alpha, gamma: Of the focal cost, by default 0.25 and 2.

    Raises:
        InputError: A weight is not finite or, in a call, a logit is NaN, a size negative or a label unknown.

    Example:
        >>> boxes = torch.tensor([[0.2, 0.2, 0.1, 0.1], [0.5, 0.5, 0.4, 0.4]])
        >>> outputs = {"logits": torch.zeros(1, 2, 3), "pred_boxes": boxes[None]}
        >>> HungarianMatcher()(outputs, [{"labels": torch.tensor([0]), "boxes": boxes[1:]}])
        [(tensor([1]), tensor([0]))]
    """

    def __init__(
        self, class_cost: float = 1, bbox_cost: float = 1, giou_cost: float = 1, *,
        focal: bool = False, alpha: float = ALPHA, gamma: float = GAMMA,
    ) -> None:  # fmt: skip
        super().__init__()
        if not all(hasattr(weight, "__float__") for weight in (class_cost, bbox_cost, giou_cost)):
            raise InputTypeError("The matcher takes three weights. From a config, pass its costs one by one.")
        if not focal and (alpha, gamma) != (ALPHA, GAMMA):
            raise InputError("`alpha` and `gamma` shape the focal cost. Pass `focal=True`, or leave them out.")
        if not any((class_cost, bbox_cost, giou_cost)) or not math.isfinite(class_cost + bbox_cost + giou_cost):
            raise InputError("The matcher's three weights must be finite, and not all 0.")
        if not (0 <= alpha <= 1 and 0 <= gamma < math.inf):
            raise InputError(f"`alpha` is {alpha} and `gamma` is {gamma}. Give 0 to 1, and a finite power from 0 up.")
        self.class_cost, self.bbox_cost, self.giou_cost = class_cost, bbox_cost, giou_cost
        self.focal, self.alpha, self.gamma = focal, alpha, gamma

    def forward(self, outputs: Outputs, targets: Targets) -> Matches:
        """For each image, the matched predictions, ascending, and their objects, as int64 tensors on the CPU.

        Args:
            outputs: "logits" (or "pred_logits"), (images, predictions, classes), and "pred_boxes" as centre and size.
            targets: For each image, "class_labels" (or "labels") and "boxes".
        """
        return self.match_layers([outputs], targets)[0]

    def match_layers(self, layers: Sequence[Outputs], targets: Targets) -> list[Matches]:
        """As calling the matcher with `targets` on each of a decoder's `layers`: the main one, then the others."""
        return outside_graphs(self._match_layers)(layers, targets)  # type: ignore[no-any-return]

    def padded(self, outputs: Outputs, targets: Targets) -> Padded:
        """Each prediction's object or -1, shape (images, predictions), and each image's status, on the logits' device.

        For bad `outputs` or `targets` the CPU engine raises. The GPU kernels do not wait, and give the status 1.
        """
        return outside_graphs(self._padded)(outputs, targets)  # type: ignore[no-any-return]

    def _padded(self, outputs: Outputs, targets: Targets) -> Padded:
        batch = self._batch([outputs], targets)
        if found := batch.match_on_device():
            return found[0]
        ((pairs, places),), logits = batch.match_on_host(), logits_of(outputs)
        cols = np.full(logits.shape[:2], -1)
        cols[np.repeat(np.arange(len(cols)), np.diff(places)), pairs[0]] = pairs[1]
        return Padded(*upload([cols, np.zeros(len(cols), np.int64)], logits.device))

    def _match_layers(self, layers: Sequence[Outputs], targets: Targets) -> list[Matches]:
        return [
            [(torch.from_numpy(pairs[0, lo:hi]), torch.from_numpy(pairs[1, lo:hi])) for lo, hi in pairwise(places)]
            for pairs, places in self.match_flat(layers, targets)
        ]

    def match_flat(self, layers: Sequence[Outputs], targets: Targets) -> list[tuple[Array, list[int]]]:
        """For each layer, all pairs as an array of shape (2, k), and where each image's start."""
        batch = self._batch(layers, targets)
        if found := batch.match_on_device():
            parts = download([part for layer in found for part in layer])
            if not any(status.any() for status in parts[1::2]):  # otherwise the CPU engine names the fault
                return [_flattened(cols) for cols in parts[::2]]
        return batch.match_on_host()

    def _batch(self, layers: Sequence[Outputs], targets: Targets) -> "_Batch":
        classes, l1, giou = float(self.class_cost), float(self.bbox_cost), float(self.giou_cost)
        weights = Weights(classes, l1, giou, bool(self.focal), float(self.alpha), float(self.gamma))
        return _Batch(layers, targets, weights)


def _flattened(cols: Array) -> tuple[Array, list[int]]:
    matched = cols >= 0
    return np.stack([matched.nonzero()[1], cols[matched]]), [0, *accumulate(matched.sum(1).tolist())]


class _Batch:
    """The matcher's input, with shapes and dtypes checked."""

    def __init__(self, layers: Sequence[Outputs], targets: Targets, weights: Weights) -> None:
        self.labels, self.objects = join_targets(targets)
        self.sizes, self.weights = [each["boxes"].shape[0] for each in targets], weights
        self.layers = [(logits_of(layer), layer["pred_boxes"]) for layer in layers]
        kind = self.labels.dtype
        if (kind.is_floating_point or kind.is_complex or kind == torch.bool) and len(self.labels):
            raise InputTypeError(f"Class labels must be integers, not {str(kind).removeprefix('torch.')}.")
        for logits, boxes in self.layers:
            if logits.ndim != 3 or logits.shape[0] != len(targets) or boxes.shape != (*logits.shape[:2], 4):
                raise InputError(
                    f'"logits" has shape {tuple(logits.shape)} and "pred_boxes" {tuple(boxes.shape)}, for '
                    f"{len(targets)} images. Give (images, predictions, classes) and (images, predictions, 4)."
                )

    def match_on_device(self) -> list[Padded]:
        """Nothing, if this is not for the GPU kernels."""
        suited = (uses_kernels(logits) and logits.numel() and logits.shape[1] <= LONGEST for logits, _ in self.layers)
        if not (self.layers and all(suited) and max(self.sizes) <= LONGEST):
            return []
        from monge.gpu.detection import match

        return match(self.layers, self.labels, self.objects, self.sizes, self.weights)

    def match_on_host(self) -> list[tuple[Array, list[int]]]:
        layers, sizes, images = self.layers, self.sizes, len(self.sizes)
        labels, boxes, *outputs = download([self.labels, self.objects, *(part for layer in layers for part in layer)])
        truth = labels.astype(np.int64, copy=False), boxes.astype(np.float64), np.array([0, *accumulate(sizes)])
        solvers = [
            _Layer(outputs[2 * k], outputs[2 * k + 1], k or None, truth, sizes, self.weights)
            for k in range(len(layers))
        ]

        def job(lo: int, hi: int, thread: int) -> list[tuple[int, int, int, int]]:
            spans = ((k, max(lo - k * images, 0), min(hi - k * images, images)) for k in range(len(layers)))
            return [
                (k, *fault) for k, first, stop in spans if first < stop and (fault := solvers[k].match(first, stop))
            ]

        effort = max((solver.effort for solver in solvers), default=0)
        if faults := [fault for part in run_blocks(job, len(layers) * images, effort) for fault in part]:
            k, image, status, index = min(faults)
            solvers[k].refuse(image, status, index)
        return [(solver.pairs, solver.places) for solver in solvers]


def logits_of(outputs: Outputs) -> torch.Tensor:
    return outputs["logits" if "logits" in outputs else "pred_logits"]


def labels_of(target: Mapping[str, Any]) -> torch.Tensor:
    return target["class_labels" if "class_labels" in target else "labels"]


def join_targets(targets: Targets) -> tuple[torch.Tensor, torch.Tensor]:
    """All images' labels and boxes."""
    labels = [labels_of(each) for each in targets]
    boxes = [each["boxes"] for each in targets]
    for image, (names, places) in enumerate(zip(labels, boxes, strict=True)):
        if (names.ndim != 1 or places.shape != (*names.shape, 4)) and not places.shape == names.shape == (0,):
            raise InputError(
                f"Image {image} has labels of shape {tuple(names.shape)} and boxes of shape {tuple(places.shape)}. "
                "Give each object a label and four numbers."
            )
    if not targets:
        return torch.zeros(0, dtype=torch.int64), torch.zeros(0, 4)
    joined = torch.cat(labels)
    if joined.is_floating_point():  # `torch.tensor([])` for an image with nothing in it is of floats
        joined = torch.cat([each if len(each) else each.long() for each in labels])
    return joined, torch.cat(boxes).view(-1, 4)


class _Layer:
    def __init__(
        self,
        logits: Array,
        boxes: Array,
        number: int | None,
        truth: tuple[Array, Array, Array],
        sizes: list[int],
        weights: Weights,
    ) -> None:
        self.logits, self.boxes = np.ascontiguousarray(logits), np.ascontiguousarray(boxes, logits.dtype)
        self.number, self.truth, self.sizes, self.weights = number, truth, sizes, weights
        count = logits.shape[1]
        self.places = [0, *accumulate([min(size, count) for size in sizes])]
        self.pairs = np.empty((2, self.places[-1]), np.int64)
        self.effort = count * (4 * logits.shape[2] + 40 * self.places[-1] // (len(sizes) or 1)) + 1

    def match(self, lo: int, hi: int) -> tuple[int, int, int] | None:
        """Returns the first fault, as its image, status and index."""
        logits = self.logits
        count, most = logits.shape[1], max(self.sizes)
        first = VECTORS * (-(-count // WIDTH) * WIDTH)
        size = first + (most + 1) * (count + 1)
        memory = room(size + work_size(min(most, count), max(most, count)))
        state = self.boxes, *self.truth, self.weights, memory[:size], memory[size:]
        while True:
            status, image, index = match_images(lo, hi, logits, *state, self.pairs, np.array(self.places))
            if status == BAD_LOGITS and np.abs(logits[image, index]).max(initial=0) > _LARGEST_LOGIT:
                # float16 overflows now and then. A gradient scaler skips that step, if the loss gets to see it.
                logits = logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
                continue
            if status != UNSOLVED:
                return None if status == MATCHED else (image, status, index)
            costs = memory[first : first + self.sizes[image] * count].reshape(-1, count).T.copy()
            self.pairs[:, self.places[image] : self.places[image + 1]], lo = tuple(assign(costs)), image + 1

    def refuse(self, image: int, status: int, index: int) -> NoReturn:
        where = f"Image {image}" + ("" if self.number is None else f" of auxiliary layer {self.number - 1}")
        if status == BAD_LOGITS:
            raise InputError(f"{where}: the logits of prediction {index} hold NaN. Training has diverged.")
        place = self.truth[2][image] + index
        if status == BAD_LABEL:
            raise InputError(
                f"Image {image}: object {index} has the label {self.truth[0][place]}, "
                f"but the logits have classes 0 to {self.logits.shape[2] - 1}."
            )
        where, what, box = (
            (where, "prediction", self.boxes[image, index])
            if status == BAD_BOX
            else (f"Image {image}", "object", self.truth[1][place])
        )
        raise InputError(
            f"{where}: the box of {what} {index} is ({', '.join(f'{number:.4g}' for number in box)}). "
            "A box is centre x, centre y, width and height, all finite, and no size is negative."
        )
