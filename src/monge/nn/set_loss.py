"""The loss of a detector that predicts a set.

Sources: Carion et al. (2020) and Zhu et al. (2021), as for the matcher; Rezatofighi et al., "Generalized intersection
over union" (2019).
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monge.nn.graphs import outside_graphs
from monge.nn.matcher import HungarianMatcher, Outputs, Targets, join_targets


class SetLoss(torch.nn.Module):
    """Class, L1 and GIoU losses on the matched predictions, with all others trained towards "no object".

    Under a softmax, the last class is "no object". If the matcher is focal, the class loss is focal too, and
    "no object" is all classes off.

    Args:
        matcher: The default has the same weights as the losses.
        class_weight, bbox_weight, giou_weight: Of the three terms in "loss".
        no_object: The weight of that class under a softmax.
    """

    def __init__(
        self, matcher: HungarianMatcher | None = None, *,
        class_weight: float = 1, bbox_weight: float = 5, giou_weight: float = 2, no_object: float = 0.1,
    ) -> None:  # fmt: skip
        super().__init__()
        self.matcher = HungarianMatcher(class_weight, bbox_weight, giou_weight) if matcher is None else matcher
        self.weights = {"loss_ce": class_weight, "loss_bbox": bbox_weight, "loss_giou": giou_weight}
        self.no_object = no_object

    def forward(self, outputs: Outputs, targets: Targets, *, objects: float | None = None) -> dict[str, Tensor]:
        """The weighted total as "loss", and the terms "loss_ce", "loss_bbox" and "loss_giou".

        Args:
            outputs, targets: As for the matcher. The layers in `outputs["auxiliary_outputs"]` (or "aux_outputs") are
                matched on their own, and add terms that end in "_0", "_1" and so on.
            objects: What box and focal losses are divided by. The default is the batch's number of objects; across
                several processes, pass their mean.
        """
        layers = [outputs, *(outputs.get("auxiliary_outputs") or outputs.get("aux_outputs") or ())]
        matches = outside_graphs(self._match)(layers, targets)
        labels, boxes = (part.to(outputs["logits"].device) for part in join_targets(targets))
        objects = max(len(labels) if objects is None else objects, 1)
        losses: dict[str, Tensor] = {}
        total = 0
        for k, (layer, (images, predictions, matched)) in enumerate(zip(layers, matches, strict=True)):
            logits, found = _widened(layer["logits"]), _widened(layer["pred_boxes"][images, predictions])
            wanted, class_loss = boxes[matched].to(found.dtype), self._focal if self.matcher.focal else self._softmax
            terms = {
                "loss_ce": class_loss(logits, (images, predictions), labels[matched].long(), objects),
                "loss_bbox": (found - wanted).abs().sum() / objects,
                "loss_giou": (1 - _giou(found, wanted)).sum() / objects,
            }
            total = total + sum(self.weights[name] * term for name, term in terms.items())
            losses |= {name + (f"_{k - 1}" if k else ""): term for name, term in terms.items()}
        return {"loss": total, **losses}

    def _match(self, layers: list[Outputs], targets: Targets) -> list[Tensor]:
        """For each layer, the matched pairs' images, predictions, and objects among those of the whole batch."""
        starts, matches = np.cumsum([0, *(len(each["boxes"]) for each in targets)]), []
        for pairs, places in self.matcher.match_flat(layers, targets):
            images = np.repeat(np.arange(len(targets)), np.diff(places))
            indices = np.stack([images, pairs[0], pairs[1] + starts[images]])
            matches.append(torch.as_tensor(indices, device=layers[0]["logits"].device))
        return matches

    def _softmax(self, logits: Tensor, matched: tuple[Tensor, Tensor], labels: Tensor, objects: float) -> Tensor:
        last = logits.shape[2] - 1
        classes, weights = torch.full_like(logits[..., 0], last, dtype=torch.int64), logits.new_ones(last + 1)
        classes[matched], weights[last] = labels, self.no_object
        return functional.cross_entropy(logits.flatten(0, 1), classes.flatten(), weights)

    def _focal(self, logits: Tensor, matched: tuple[Tensor, Tensor], labels: Tensor, objects: float) -> Tensor:
        present = torch.zeros_like(logits, dtype=torch.bool)
        present[(*matched, labels)] = True
        towards_wrong, alpha = torch.where(present, -logits, logits), self.matcher.alpha
        doubt = (self.matcher.gamma * functional.logsigmoid(towards_wrong)).exp()
        return (torch.where(present, alpha, 1 - alpha) * doubt * functional.softplus(towards_wrong)).sum() / objects


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.element_size() < 4 else tensor


def _giou(boxes: Tensor, others: Tensor) -> Tensor:
    """Of each box with its own other one."""
    both = torch.stack([boxes, others])
    lows, highs = both[..., :2] - both[..., 2:] / 2, both[..., :2] + both[..., 2:] / 2
    shared, hull = (
        sides[:, 0] * sides[:, 1] for sides in ((highs.amin(0) - lows.amax(0)).relu(), highs.amax(0) - lows.amin(0))
    )
    union = (both[..., 2] * both[..., 3]).sum(0) - shared
    return shared / union.clamp(min=1e-18) - (hull - union) / hull.clamp(min=1e-18)
