"""Slide a bump towards a distant one by gradient descent. JS sees no overlap and stays; Wasserstein arrives.

Needs PyTorch.
"""

import sys

import torch
from matplotlib.figure import Figure

import monge

bins = torch.arange(100.0, dtype=torch.float64)


def bump(centre):
    return (1 - ((bins - centre) / 8) ** 2).relu() ** 2


target = bump(80)
losses = {
    "Jensen–Shannon divergence": lambda counts: monge.js_divergence(counts, target),
    "Wasserstein distance": lambda counts: monge.wasserstein(bins, bins, counts, target, p=1),
}

figure = Figure((9, 2.4), layout="constrained")
for axes, (name, loss) in zip(figure.subplots(1, 2), losses.items(), strict=True):
    centre = torch.tensor(20.0, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.SGD([centre], lr=1)
    axes.fill_between(bins, target, color="#f3d59b", label="target")
    for step in range(61):
        if step % 15 == 0:
            last = step == 60
            axes.plot(
                bins, bump(centre).detach(), color="#08407a", alpha=0.2 + 0.8 * last, label="after 60 steps" * last
            )
        optimiser.zero_grad()
        loss(bump(centre)).backward()
        optimiser.step() if step < 60 else None
    axes.set(title=name, yticks=[], ylim=(0, 1.4))
    axes.legend(loc="upper left", ncols=2, frameon=False)
    print(f"{name}: the centre went from 20 to {centre.item():.0f}; the target is at 80.")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "closing_a_gap.png", dpi=110)
