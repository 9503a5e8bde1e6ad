"""The matcher's kernels against the CPU engine."""

import pytest
import torch
from device import DEVICE, REAL, no_waiting, quiet_lanes
from torch.utils._pytree import tree_map

from monge.nn import HungarianMatcher, SetLoss

pytestmark = quiet_lanes


def batch(sizes, predictions, classes=37, dtype=torch.float32):
    torch.manual_seed(predictions)

    def layer(count):
        logits, boxes = 3 * torch.randn(len(sizes), count, classes), torch.rand(len(sizes), count, 4)
        return {"logits": logits.to(dtype), "pred_boxes": boxes.to(dtype)}

    targets = [{"labels": torch.randint(classes - 1, (size,)), "boxes": torch.rand(size, 4)} for size in sizes]
    return layer(predictions) | {"aux_outputs": [layer(predictions // 2 + 1)]}, targets


def moved(*inputs):
    return tree_map(lambda tensor: tensor.to(DEVICE), inputs)


@pytest.mark.parametrize(("focal", "dtype"), [(False, torch.float32), (True, torch.bfloat16), (False, torch.float64)])
def test_matches_equal_the_cpu_engine(focal, dtype, monkeypatch):
    matcher = HungarianMatcher(2, 5, 2, focal=focal)
    for case in [([3, 0], 35), ([18], 1), ([0], 1), *([([3, 0, 45, 1], 30), ([9, 70] * 12, 900)] * REAL)]:
        outputs, targets = batch(*case, dtype=dtype)
        with monkeypatch.context() as patch:
            patch.setenv("MONGE_GPU", "0")
            expected, losses = matcher.padded(outputs, targets), SetLoss(matcher)(outputs, targets)
        outputs, targets = moved(outputs, targets)
        with no_waiting():
            found = matcher.padded(outputs, targets)
        torch.testing.assert_close(found, expected, check_device=False)
        with monkeypatch.context() as patch:
            patch.delattr("monge.nn.matcher._Batch.match_on_host")
            torch.testing.assert_close(SetLoss(matcher)(outputs, targets), losses, check_device=False)


@pytest.mark.parametrize("focal", [False, True])
def test_bad_images_have_a_status(focal):
    outputs, targets = batch([1, 0, 1, 1, 1, 1, 1, 1], 3)
    outputs["logits"][0, :, 1:] = -torch.inf  # which is no fault
    outputs["logits"][1, 2, 36], outputs["logits"][2, 0, 0], outputs["pred_boxes"][3, 1, 2] = torch.nan, torch.inf, -1
    targets[4]["labels"][0], targets[5]["labels"][0], targets[6]["boxes"][0, 0] = 10**12, -1, torch.nan
    cols, status = HungarianMatcher(focal=focal).padded(*moved(outputs, targets))
    assert status.tolist() == [0, 1, 1, 1, 1, 1, 1, 0]
    assert (cols >= 0).sum(1).tolist() == [1, 0, 0, 0, 0, 0, 0, 1]
    with pytest.raises(ValueError, match="Image 1: the logits of prediction 2 hold NaN"):
        HungarianMatcher(focal=focal)(*moved(outputs, targets))
