"""The critic of a Wasserstein GAN.

Source: Gulrajani et al., "Improved training of Wasserstein GANs" (2017). The penalty is on slopes above 1 only, as in
Petzka et al., "On the regularization of Wasserstein GANs" (2018).
"""

import torch
from torch import Tensor, nn

from monge.errors import InputError

_DRIFT = 1e-3  # the weight that keeps the mean score near 0
_WIDTH = 64


class Critic(nn.Module):
    """A function with slopes up to 1 that scores real samples above fake ones. The gap estimates the distance W₁.

    Args:
        network: From samples, and any conditions, to one score each; it must not mix samples, as batch normalisation
            does. A number stands for a small network on points with that many coordinates.
        penalty: The weight of the squared excess of the slope over 1, between real and fake samples.

    Raises:
        InputError: `penalty` is not above 0 or, in a call, real and fake samples differ in shape.

    Example:
        >>> Critic(2).loss(torch.randn(64, 2), torch.rand(64, 2)).backward()
    """

    def __init__(self, network: nn.Module | int, *, penalty: float = 10.0) -> None:
        super().__init__()
        if not penalty > 0:
            raise InputError(f"`penalty` is {penalty}. Give a weight above 0, or the scores grow without end.")
        self.network, self.penalty = _for_points(network) if isinstance(network, int) else network, penalty

    def forward(self, x: Tensor, *conditions: Tensor) -> Tensor:
        """A score for each sample of `x`, given its `conditions`."""
        return self.network(x, *conditions).reshape(len(x))

    def loss(
        self, real: Tensor, fake: Tensor, *conditions: Tensor, share: float = 1.0,
        generator: torch.Generator | None = None,
    ) -> Tensor:  # fmt: skip
        """What the critic lowers. Whatever made `fake` gets the opposite gradient, so one step can train both.

        To train them in turns, give `fake.detach()` here, and let the generator lower `-critic(fake).mean()`.
        `conditions` hold for `real` too. Slopes are measured on a `share` of the rows, where `generator` says.
        """
        opposed = 2 * fake.detach() - fake
        scores = self(torch.cat([_alike(real, fake), opposed]), *(torch.cat([each, each]) for each in conditions))
        rows = slice(max(round(share * len(real)), 1))
        slopes = self._slopes(real[rows], fake[rows], [each[rows] for each in conditions], generator)
        gap = scores[: len(real)].mean() - scores[len(real) :].mean()
        return self.penalty * (slopes - 1).relu().square().mean() + _DRIFT * scores.mean().square() - gap

    def distance(self, real: Tensor, fake: Tensor, *conditions: Tensor) -> float:
        """The estimate of `monge.wasserstein(real, fake, p=1)`: the gap in scores, over the slope that gave it.

        The penalty lets slopes rise above 1, the more the farther apart the samples are, so the bare gap is too large.
        `conditions` are as for `loss`.
        """
        slopes = self._slopes(_alike(real, fake), fake, list(conditions), torch.Generator().manual_seed(0)).detach()
        with torch.no_grad():
            gap = self(real, *conditions).mean() - self(fake, *conditions).mean()
        return float(gap / slopes.quantile(0.75).clamp(min=1))

    def _slopes(
        self, real: Tensor, fake: Tensor, conditions: list[Tensor], generator: torch.Generator | None
    ) -> Tensor:
        places = torch.rand(
            len(real),
            *[1] * (real.ndim - 1),
            generator=generator,
            device=(real if generator is None else generator).device,
        ).to(real)
        with torch.inference_mode(False), torch.enable_grad():  # autograd takes copies of inference tensors only
            between = real.lerp(fake.to(real), places).detach().clone().requires_grad_()
            conditions = [each.clone() for each in conditions]
            (gradient,) = torch.autograd.grad(self(between, *conditions).sum(), between, create_graph=True)
        return gradient.reshape(len(real), -1).norm(dim=1)


def _alike(real: Tensor, fake: Tensor) -> Tensor:
    if real.shape != fake.shape:
        raise InputError(f"`real` has shape {tuple(real.shape)} and `fake` {tuple(fake.shape)}. They need the same.")
    return real


def _for_points(size: int) -> nn.Module:
    hidden = [layer for inputs in (size, _WIDTH, _WIDTH) for layer in (nn.Linear(inputs, _WIDTH), nn.SiLU())]
    return nn.Sequential(*hidden, nn.Linear(_WIDTH, 1))
