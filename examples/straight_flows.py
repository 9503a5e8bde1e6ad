"""Train a 2-D flow from a Gaussian to eight Gaussians, on random pairs and on optimal ones. Needs PyTorch."""

import sys

import torch
from matplotlib.figure import Figure
from torch import nn

import monge
from monge.nn import FlowMatcher, paired_batches

POOLS, POOL, BATCH = int(sys.argv[2]) if len(sys.argv) > 2 else 250, 2048, 256


def noise(count):
    return 2 * torch.randn(count, 2)


def data(count):
    angles = torch.randint(8, (count,)) * torch.pi / 4
    return 5 * torch.stack([angles.cos(), angles.sin()], 1) + 0.4 * torch.randn(count, 2)


def random_batches(x0, x1, size):
    return zip(x0.split(size), x1.split(size), strict=True)


def train(batches):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(3, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 2)
    )
    optimiser, matcher = torch.optim.Adam(model.parameters()), FlowMatcher()
    for pool in range(POOLS):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - pool / POOLS)
        for x0, x1 in batches(noise(POOL), data(POOL), size=BATCH):
            t, xt, ut = matcher.on_paths(x0, x1)
            optimiser.zero_grad()
            nn.functional.mse_loss(model(torch.cat([xt, t[:, None]], 1)), ut).backward()
            optimiser.step()
    return model.requires_grad_(False)


def paths(model, x, steps):
    places = [x]
    for step in range(steps):
        places.append(places[-1] + model(torch.cat([places[-1], torch.full_like(x[:, :1], step / steps)], 1)) / steps)
    return torch.stack(places)


figure = Figure((8, 5.6), layout="constrained")
panels = figure.subplots(2, 3, subplot_kw={"aspect": 1, "xticks": [], "yticks": [], "xlim": (-7, 7), "ylim": (-7, 7)})
for name, batches, row in zip(("Random", "Optimal"), (random_batches, paired_batches), panels, strict=True):
    model, start = train(batches), noise(2000)
    pairs = torch.stack(next(batches(noise(POOL), data(POOL), size=100)))
    for axes, routes in zip(row, (pairs, paths(model, start[:100], 50)), strict=False):
        axes.plot(*routes.permute(2, 0, 1), color="#08407a", alpha=0.5, linewidth=0.6)
        axes.scatter(*routes[-1].T, 6, "#e69f00", zorder=3)
    row[2].scatter(*(leaps := paths(model, start, 1)[-1]).T, 1, "#e69f00")
    for axes, title in zip(row, (f"{name} pairs", "Learnt paths", "Samples in one step"), strict=True):
        axes.set_title(title)
    print(f"{name} pairs: one step lands {monge.wasserstein(leaps, data(2000)):.2f} from the data.")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "straight_flows.png", dpi=110)
