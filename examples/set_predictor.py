"""Train a tiny set predictor with `SetLoss` to find up to three red or blue boxes. Needs PyTorch."""

import sys

import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import nn

from monge.nn import SetLoss

SIDE, SLOTS, STEPS = 24, 6, int(sys.argv[2]) if len(sys.argv) > 2 else 2500
PIXELS = (torch.arange(SIDE) + 0.5) / SIDE


def scenes(count):
    sizes = 0.15 + 0.15 * torch.rand(count, 3, 2)
    centres = sizes / 2 + (1 - sizes) * torch.rand(count, 3, 2)
    labels, shown = torch.randint(2, (count, 3)), torch.rand(count, 3) < 0.7
    across, down = ((PIXELS - centres[..., k, None]).abs() < sizes[..., k, None] / 2 for k in (0, 1))
    colours = nn.functional.one_hot(2 * labels, 3) * shown[..., None]
    images = torch.einsum("nkc,nky,nkx->ncyx", colours.float(), down.float(), across.float()).clamp(max=1)
    boxes = torch.cat([centres, sizes], 2)
    return images, [{"class_labels": labels[k, shown[k]], "boxes": boxes[k, shown[k]]} for k in range(count)]


class Detector(nn.Module):
    """Each cell of a 6 × 6 grid makes one prediction. The loss alone decides which cell answers for an object."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 48, 8, 4, 2), nn.GELU()),
            *(nn.Conv2d(48, 48, 3, 1, 1), nn.GELU()),
            *(nn.Conv2d(48, 48, 3, 1, 1), nn.GELU()),
            nn.Conv2d(48, 3 + 4, 1),
        )
        cells = (torch.cartesian_prod(torch.arange(SLOTS), torch.arange(SLOTS)).flip(1) + 0.5) / SLOTS
        self.anchors = torch.cat([cells, torch.full_like(cells, 0.2)], 1).logit()

    def forward(self, images):
        found = self.layers(images).flatten(2).mT
        return {"logits": found[..., :3], "pred_boxes": (self.anchors + found[..., 3:]).sigmoid()}


torch.manual_seed(0)
model, criterion, losses = Detector(), SetLoss(no_object=0.5), []
optimiser = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, STEPS)
for _ in range(STEPS):
    images, targets = scenes(32)
    loss = criterion(model(images), targets)["loss"]
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    schedule.step()
    losses.append(loss.item())

images, _ = scenes(6)
outputs, figure = model(images), Figure((9, 1.6), layout="constrained")
for axes, image, logits, boxes in zip(figure.subplots(1, 6), images, *outputs.values(), strict=True):
    axes.imshow(0.15 + 0.6 * image.permute(1, 2, 0), extent=(0, 1, 1, 0))
    axes.axis("off")
    for label, (x, y, width, height) in zip(logits.argmax(1).tolist(), boxes.tolist(), strict=True):
        if label < 2:
            colour = ("#ffd0c0", "#b0e8ff")[label]
            axes.add_patch(Rectangle((x - width / 2, y - height / 2), width, height, fill=False, color=colour, lw=1.5))
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "set_predictor.png", dpi=110)
print(f"The loss fell from {losses[0]:.2f} to {losses[-1]:.2f} in {STEPS} steps.")
