"""The matcher and the set loss against those of transformers."""

import pytest
import torch
from skimage import data
from transformers import RTDetrConfig
from transformers.loss import loss_deformable_detr as deformable
from transformers.loss import loss_for_object_detection as detr
from transformers.loss import loss_rt_detr as rt_detr

from monge.nn import HungarianMatcher, SetLoss, matcher


def boxes(*shape):
    return torch.rand(*shape, 4) * torch.tensor([0.6, 0.6, 0.4, 0.4]) + 0.1


def batch(sizes, predictions=30, classes=21, layers=0):
    torch.manual_seed(len(sizes))

    def layer():
        logits = 3 * torch.randn(len(sizes), predictions, classes)
        return {"logits": logits.requires_grad_(), "pred_boxes": boxes(len(sizes), predictions).requires_grad_()}

    targets = [{"class_labels": torch.randint(classes - 1, (size,)), "boxes": boxes(size)} for size in sizes]
    return layer() | ({"auxiliary_outputs": [layer() for _ in range(layers)]} if layers else {}), targets


def as_lists(matches):
    assert all(side.dtype == torch.int64 for pair in matches for side in pair)
    return [[side.tolist() for side in pair] for pair in matches]


@pytest.mark.parametrize("focal", [False, True])
@pytest.mark.parametrize(("sizes", "predictions"), [([3, 0, 45, 1], 30), ([9] * 24, 900), ([0, 0], 5), ([2], 1)])
def test_matches_equal_transformers(focal, sizes, predictions):
    outputs, targets = batch(sizes, predictions, layers=2)
    theirs = (deformable.DeformableDetrHungarianMatcher if focal else detr.HungarianMatcher)(2, 5, 2)
    layers = [outputs, *outputs["auxiliary_outputs"]]
    ours = HungarianMatcher(2, 5, 2, focal=focal)
    assert as_lists(ours(outputs, targets)) == as_lists(theirs(outputs, targets))
    assert [*map(as_lists, ours.match_layers(layers, targets))] == [as_lists(theirs(each, targets)) for each in layers]


def test_an_image_that_the_dense_kernel_gives_up_on(monkeypatch):
    outputs, targets = batch([20, 3])
    expected, kernel = as_lists(HungarianMatcher()(outputs, targets)), matcher.match_images

    def give_up(lo, hi, *state):
        if lo == hi:
            return matcher.MATCHED, hi, 0
        kernel(lo, lo + 1, *state[:-2], state[-2].copy(), state[-1])
        return matcher.UNSOLVED, lo, 0

    monkeypatch.setattr(matcher, "match_images", give_up)
    assert as_lists(HungarianMatcher()(outputs, targets)) == expected


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_dtypes(dtype):
    outputs, targets = batch([4, 7])
    cast = {name: part.to(dtype) for name, part in outputs.items()}
    expected = detr.HungarianMatcher()({name: part.float() for name, part in cast.items()}, targets)
    assert as_lists(HungarianMatcher()(cast, targets)) == as_lists(expected)
    assert SetLoss()(cast, targets)["loss"].isfinite()


@pytest.mark.parametrize("focal", [False, True])
@pytest.mark.parametrize("sizes", [[3, 0, 40], [0]])
def test_losses_and_gradients_equal_transformers(focal, sizes):
    outputs, targets = batch(sizes, layers=2)
    if focal:
        theirs = deformable.DeformableDetrImageLoss(
            deformable.DeformableDetrHungarianMatcher(), 21, 0.25, ["labels", "boxes"]
        )
    else:
        theirs = detr.ImageLoss(detr.HungarianMatcher(), 20, 0.1, ["labels", "boxes"])
    expected = theirs(outputs, targets)
    found = SetLoss(HungarianMatcher(focal=focal), bbox_weight=1, giou_weight=1)(outputs, targets)
    torch.testing.assert_close(found, expected | {"loss": sum(expected.values())})
    leaves = outputs["logits"], outputs["pred_boxes"]
    torch.testing.assert_close(*(torch.autograd.grad(loss, leaves) for loss in (found["loss"], sum(expected.values()))))


def test_the_order_of_predictions_changes_no_loss():
    outputs, targets = batch([5, 2])
    order = torch.randperm(30)
    shuffled = {name: part[:, order] for name, part in outputs.items()}
    torch.testing.assert_close(SetLoss()(shuffled, targets), SetLoss()(outputs, targets))


def test_compiled_and_under_autocast():
    outputs, targets = batch([5, 2])
    expected = SetLoss()(outputs, targets)["loss"]
    with torch.autocast("cpu"):
        torch.testing.assert_close(torch.compile(SetLoss(), backend="aot_eager")(outputs, targets)["loss"], expected)


@pytest.mark.parametrize("focal", [False, True])
@pytest.mark.parametrize(
    ("side", "name", "value", "words"),
    [
        (0, "logits", torch.nan, "Image 1: the logits of prediction 2"),
        (0, "pred_boxes", torch.nan, "Image 1: the box of prediction 2"),
        (0, "pred_boxes", -0.1, "Image 1: the box of prediction 2"),
        (1, "boxes", -0.1, "Image 1: the box of object 2"),
        (1, "class_labels", 21, "Image 1: object 2 has the label 21"),
    ],
)
def test_errors_name_the_image(focal, side, name, value, words):
    outputs, targets = batch([0, 3])
    (targets[1][name] if side else outputs[name].data[1])[2:3].view(-1)[-1] = value
    with pytest.raises(ValueError, match=words):
        HungarianMatcher(focal=focal)(outputs, targets)


def real_detr():
    """The published weights, on transformers' own ResNet in place of timm's, which needs torchvision."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    names = {
        r"model\.conv1": "model.embedder.embedder.convolution",
        r"model\.bn1": "model.embedder.embedder.normalization",
    }
    parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for k in range(3):
        parts |= {f"conv{k + 1}": f"layer.{k}.convolution", f"bn{k + 1}": f"layer.{k}.normalization"}
    for stage in range(4):
        names |= {
            rf"layer{stage + 1}\.(\d+)\.{old}": rf"encoder.stages.{stage}.layers.\1.{new}" for old, new in parts.items()
        }
    try:
        config = DetrConfig.from_pretrained("facebook/detr-resnet-50", auxiliary_loss=True)
        config.backbone_config = ResNetConfig(out_features=["stage4"])
        return DetrForObjectDetection.from_pretrained(
            "facebook/detr-resnet-50", config=config, key_mapping=names
        ).eval()
    except OSError as error:
        pytest.skip(f"The model cannot be had: {error}")


def test_a_real_detector_on_real_photos():
    model = real_detr()
    photos = [torch.tensor(photo).permute(2, 0, 1)[None] / 255 for photo in (data.chelsea(), data.coffee())]
    pixels = torch.cat([torch.nn.functional.interpolate(photo, (300, 450)) for photo in photos])
    targets = [  # model-labelled: a cat; a cup, a spoon and a table
        {"class_labels": torch.tensor([17]), "boxes": torch.tensor([[0.45, 0.5, 0.9, 1.0]])},
        {
            "class_labels": torch.tensor([47, 50, 67]),
            "boxes": torch.tensor([[0.48, 0.4, 0.4, 0.7], [0.62, 0.5, 0.18, 0.65], [0.5, 0.5, 1.0, 1.0]]),
        },
    ]
    with torch.no_grad():
        outputs = model((pixels - 0.45) / 0.226, labels=targets)
    matches = HungarianMatcher(1, 5, 2)(outputs, targets)
    assert as_lists(matches) == as_lists(detr.HungarianMatcher(1, 5, 2)(outputs, targets))
    assert outputs.logits[0, matches[0][0]].argmax() == 17
    found = SetLoss()(outputs, targets)
    expected = {name: term for name, term in outputs.loss_dict.items() if name.startswith("loss")}
    torch.testing.assert_close(found, expected | {"loss": outputs.loss})


@pytest.mark.parametrize("widths", [(1e-8, 0), (1e-8, 1e-8), (0, 0), (1e-7, 1e-7)])
def test_collapsed_boxes_keep_the_giou_in_range(widths):
    found, wanted = (torch.tensor([[0.7, 0.5, width, 0.2]], requires_grad=True) for width in widths)
    outputs = {"logits": torch.zeros(1, 1, 4), "pred_boxes": found[None]}
    loss = SetLoss()(outputs, [{"class_labels": torch.tensor([0]), "boxes": wanted}])["loss_giou"]
    assert 0 <= loss <= 2
    assert torch.autograd.grad(loss, found)[0].abs().max() < 1e8


def test_the_set_loss_calls_any_matcher_and_is_never_nan():
    outputs, targets = batch([5, 0], layers=1)
    torch.testing.assert_close(SetLoss(detr.HungarianMatcher(1, 5, 2))(outputs, targets), SetLoss()(outputs, targets))
    assert SetLoss(no_object=0)(*batch([0]))["loss"] == 0


def test_misshapen_targets():
    outputs, (target,) = batch([2])
    with pytest.raises(ValueError, match=r"Image 0 has labels of shape \(1, 2\)"):
        HungarianMatcher()(outputs, [{name: part[None] for name, part in target.items()}])
    with pytest.raises(ValueError, match="one more class"):
        SetLoss()(outputs, [target | {"class_labels": torch.tensor([0, 20])}])


def test_another_librarys_focal_matcher_gets_the_focal_loss():
    outputs, targets = batch([5, 2])
    expected = SetLoss(HungarianMatcher(2, 5, 2, focal=True))(outputs, targets)
    for theirs in deformable.DeformableDetrHungarianMatcher(2, 5, 2), rt_detr.RTDetrHungarianMatcher(RTDetrConfig()):
        torch.testing.assert_close(SetLoss(theirs)(outputs, targets), expected)
    with pytest.raises(ValueError, match="Set its `focal` attribute"):
        SetLoss(lambda outputs, targets: outputs["masks"])


@pytest.mark.parametrize("focal", [False, True])
def test_an_overflowed_logit_reaches_the_gradient_scaler(focal):
    outputs, targets = batch([4, 3])
    ours = HungarianMatcher(focal=focal)
    outputs["logits"].data[1, 2, -1] = 50
    expected = as_lists(ours(outputs, targets))
    outputs["logits"].data[1, 2, -1] = torch.inf
    assert as_lists(ours(outputs, targets)) == expected
    SetLoss(ours)(outputs, targets)["loss"].backward()
    assert not outputs["logits"].grad.isfinite().all()


def test_the_original_detrs_name_for_the_logits():
    outputs, targets = batch([4, 3])
    renamed = {"pred_logits": outputs["logits"], "pred_boxes": outputs["pred_boxes"]}
    torch.testing.assert_close(SetLoss()(renamed, targets), SetLoss()(outputs, targets))


def test_options_of_the_other_class_loss_are_refused():
    with pytest.raises(ValueError, match="focal=True"):
        HungarianMatcher(alpha=0.5)
    with pytest.raises(ValueError, match="the matcher is focal"):
        SetLoss(HungarianMatcher(focal=True), no_object=0.5)
    with pytest.raises(TypeError, match="From a config"):
        HungarianMatcher(RTDetrConfig())
