"""The loss of a detector that predicts a set.

Sources: Carion et al. (2020) and Zhu et al. (2021), as for the matcher; Rezatofighi et al., "Generalized intersection
over union" (2019).
"""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monge.arrays import Array
from monge.arrays.tensors import to_numpy
from monge.errors import InputError
from monge.gpu import upload
from monge.nn.graphs import outside_graphs
from monge.nn.matcher import ALPHA, GAMMA, HungarianMatcher, Outputs, Targets, join_targets, logits_of

_NO_OBJECT = 0.1


class SetLoss(torch.nn.Module):
    """Class, L1 and GIoU losses on the matched predictions, with all others trained towards "no object".

    Under a softmax, the last class is "no object". If the matcher is focal, the class loss is focal too, and
    "no object" is all classes off.

    Args:
        matcher: Ours, or any module that is called as it is. The default has the same weights as the losses.
        class_weight, bbox_weight, giou_weight: Of the three terms in "loss".
        no_object: The weight of that class under a softmax, by default 0.1.

    Raises:
        InputError: As for the matcher, or an object has the label of "no object".

    Example:
        >>> outputs = {"logits": torch.zeros(1, 5, 3), "pred_boxes": torch.full((1, 5, 4), 0.5)}
        >>> SetLoss()(outputs, [{"labels": torch.tensor([0]), "boxes": torch.full((1, 4), 0.25)}])["loss_bbox"]
        tensor(1.)
    """

    def __init__(
        self, matcher: HungarianMatcher | None = None, *,
        class_weight: float = 1, bbox_weight: float = 5, giou_weight: float = 2, no_object: float = _NO_OBJECT,
    ) -> None:  # fmt: skip
        super().__init__()
        if not 0 <= no_object < np.inf:
            raise InputError(f"`no_object` is {no_object}. Give a finite weight from 0 up.")
        self.matcher = HungarianMatcher(class_weight, bbox_weight, giou_weight) if matcher is None else matcher
        self.weights = {"loss_ce": class_weight, "loss_bbox": bbox_weight, "loss_giou": giou_weight}
        self.no_object, self.focal = no_object, _is_focal(self.matcher)
        if self.focal and no_object != _NO_OBJECT:
            raise InputError("`no_object` weighs a class under a softmax, but the matcher is focal. Leave it out.")

    def forward(self, outputs: Outputs, targets: Targets, *, objects: float | None = None) -> dict[str, Tensor]:
        """The weighted total as "loss", and the terms "loss_ce", "loss_bbox" and "loss_giou".

        Args:
            outputs, targets: As for the matcher. The layers in `outputs["auxiliary_outputs"]` (or "aux_outputs") are
                matched on their own, and add terms that end in "_0", "_1" and so on.
            objects: What box and focal losses are divided by. The default is the batch's number of objects; across
                several processes, pass their mean.
        """
        layers = [outputs, *(outputs.get("auxiliary_outputs") or outputs.get("aux_outputs") or ())]
        labels, boxes, matches = outside_graphs(self._match)(layers, targets)
        objects = max(len(labels) if objects is None else objects, 1)
        losses: dict[str, Tensor] = {}
        total = 0
        for k, (layer, (images, predictions, matched)) in enumerate(zip(layers, matches, strict=True)):
            logits, found = _widened(logits_of(layer)), _widened(layer["pred_boxes"][images, predictions])
            wanted, class_loss = boxes[matched].to(found.dtype), self._focal if self.focal else self._softmax
            terms = {
                "loss_ce": class_loss(logits, (images, predictions), labels[matched].long(), objects),
                "loss_bbox": (found - wanted).abs().sum() / objects,
                "loss_giou": (1 - _giou(found, wanted)).sum() / objects,
            }
            total = total + sum(self.weights[name] * term for name, term in terms.items())
            losses |= {name + (f"_{k - 1}" if k else ""): term for name, term in terms.items()}
        return {"loss": total, **losses}

    def _match(self, layers: list[Outputs], targets: Targets) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The whole batch's labels and boxes, and for each layer the matched pairs' images, predictions and objects."""
        starts, matches = np.cumsum([0, *(len(each["boxes"]) for each in targets)]), []
        last, device = logits_of(layers[0]).shape[-1] - 1, logits_of(layers[0]).device
        labels, boxes = join_targets(targets)
        if not self.focal and last in (listed := labels.tolist()):
            image = np.searchsorted(starts, listed.index(last), "right") - 1
            raise InputError(
                f'Image {image} has the label {last}, which is "no object". Give the logits one more class.'
            )
        for pairs, places in self._match_flat(layers, targets):
            images = np.repeat(np.arange(len(targets)), np.diff(places))
            matches.append(np.stack([images, pairs[0], pairs[1] + starts[images]], dtype=np.int64))
        return labels.to(device), boxes.to(device), upload(matches, device)

    def _match_flat(self, layers: list[Outputs], targets: Targets) -> list[tuple[Array, list[int]]]:
        if getattr(type(self.matcher), "forward", None) is HungarianMatcher.forward:
            return self.matcher.match_flat(layers, targets)
        found = [[to_numpy(torch.stack(pair)) for pair in self.matcher(layer, targets)] for layer in layers]
        return [(np.concatenate(pairs, 1), [0, *accumulate(each.shape[1] for each in pairs)]) for pairs in found]

    def _softmax(self, logits: Tensor, matched: tuple[Tensor, Tensor], labels: Tensor, objects: float) -> Tensor:
        last = logits.shape[2] - 1
        classes, weights = torch.full_like(logits[..., 0], last, dtype=torch.int64), logits.new_ones(last + 1)
        classes[matched], weights[last] = labels, self.no_object
        total = functional.cross_entropy(logits.flatten(0, 1), classes.flatten(), weights, reduction="sum")
        return _ratio(total, weights[classes].sum())

    def _focal(self, logits: Tensor, matched: tuple[Tensor, Tensor], labels: Tensor, objects: float) -> Tensor:
        present = torch.zeros_like(logits, dtype=torch.bool)
        present[(*matched, labels)] = True
        towards_wrong = torch.where(present, -logits, logits)
        alpha, gamma = getattr(self.matcher, "alpha", ALPHA), getattr(self.matcher, "gamma", GAMMA)
        doubt = (gamma * functional.logsigmoid(towards_wrong.clamp(min=-1e4))).exp()
        return (torch.where(present, alpha, 1 - alpha) * doubt * functional.softplus(towards_wrong)).sum() / objects


def _is_focal(matcher: HungarianMatcher) -> bool:
    """Other libraries' matchers do not say, so they choose between a sigmoid's favourite and a softmax's."""
    if hasattr(matcher, "focal"):
        return bool(matcher.focal)
    favourites, label = torch.tensor([[2.0, 7.0], [0.0, -5.0]], device="cpu"), torch.tensor([0], device="cpu")
    logits, boxes = torch.stack([favourites, favourites.flip(0)]), favourites.new_full((2, 2, 4), 0.5)
    target = {"class_labels": label, "labels": label, "boxes": boxes[0, :1]}
    try:
        matches = matcher({"logits": logits, "pred_logits": logits, "pred_boxes": boxes}, [target, target])
    except Exception as error:
        raise InputError("The matcher does not show which class loss it needs. Set its `focal` attribute.") from error
    return [predictions.tolist() for predictions, _ in matches] == [[0], [1]]


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.element_size() < 4 else tensor


def _giou(boxes: Tensor, others: Tensor) -> Tensor:
    """Of each box with its own other one."""
    both = torch.stack([boxes, others])
    lows, highs = both[..., :2] - both[..., 2:] / 2, both[..., :2] + both[..., 2:] / 2
    own, shared, hull = (
        sides[..., 0] * sides[..., 1]
        for sides in (highs - lows, (highs.amin(0) - lows.amax(0)).relu(), highs.amax(0) - lows.amin(0))
    )
    union = own.sum(0) - shared
    return _ratio(shared, union) - _ratio(hull - union, hull)


def _ratio(part: Tensor, whole: Tensor) -> Tensor:
    """0, with no gradient, where the whole has collapsed to nothing."""
    solid = whole > 1e-18
    return torch.where(solid, part / torch.where(solid, whole, 1), 0)
