"""An autoencoder that judges its decoder by encoding the output again.

Source: Dai et al., "CTRL: closed-loop transcription to an LDR via minimaxing rate reduction" (2022).
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from monge.errors import InputError

_VERDICT = 0.05  # the weight of the encoder's own loss on its verdicts


class Rates(NamedTuple):
    """The three terms of the game, in bits."""

    reduction: Tensor
    reduction_after: Tensor
    distance: Tensor


class Round(NamedTuple):
    """One batch's way around the loop. Only `loss` and `codes` have gradients."""

    loss: Tensor
    codes: Tensor
    error: Tensor  # the squared error of the reconstructions, as a share of the batch's variance
    inconsistency: Tensor  # the mean squared distance between a code and that of its reconstruction
    rates: Rates


class ClosedLoop(nn.Module):
    """The game between an encoder f and a decoder g, as one loss for one optimiser.

    With Z = f(X) at unit length and Ẑ = f(g(Z)), f raises ΔR(Z) + ΔR(Ẑ) + Σ ΔR(Z_j, Ẑ_j) and g lowers it. Without
    labels the game is R(Z) + ΔR(Z, Ẑ). `backward` gives each network the gradient of its own side, so the loss need
    not fall: watch the parts of `play`. `ClosedLoop.pure` plays that game alone.

    Args:
        encoder: From a batch of samples to (n, d).
        decoder: From codes, which it gets at length √d so that each number is about 1, to samples.
        eps: The error that the rates allow. The paper's is √0.5.
        game: The weight of the game.
        reconstruction: The weight of `Round.error`, which both networks lower.
        consistency: The weight of `Round.inconsistency`, which the decoder lowers.
        realism: If above 0, the encoder's last output is no part of the code but a verdict, real or decoded, and this
            is the weight that the decoder gives to passing as real. It restores fine detail.
        noise: The length of the noise on the codes that the decoder gets, which makes it safe to decode new codes.
        share: The part of each batch, from its start, that is encoded again. Less is faster.

    Raises:
        InputError: A weight is negative or, in a call, the decoder's output has another shape than the samples.

    Example:
        >>> ClosedLoop(torch.nn.Linear(20, 8), torch.nn.Linear(8, 20))(torch.randn(64, 20)).backward()
    """

    def __init__(
        self, encoder: nn.Module, decoder: nn.Module, *, eps: float = math.sqrt(0.5), game: float = 0.0014,
        reconstruction: float = 1.0, consistency: float = 0.1, realism: float = 0.0, noise: float = 0.12,
        share: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__()
        if not (eps > 0 and 0 < share <= 1 and min(game, reconstruction, consistency, realism, noise) >= 0):
            raise InputError("Give `eps` above 0, a `share` above 0 and up to 1, and weights and `noise` from 0 up.")
        self.encoder, self.decoder, self.eps, self.noise, self.share = encoder, decoder, eps, noise, share
        self.game, self.reconstruction, self.consistency, self.realism = game, reconstruction, consistency, realism

    @classmethod
    def pure(cls, encoder: nn.Module, decoder: nn.Module, *, eps: float = math.sqrt(0.5)) -> Self:
        """The game alone, at `eps`. Use large batches, and a `decoder` that learns 30 times as fast as `encoder`."""
        return cls(encoder, decoder, eps=eps, game=1, reconstruction=0, consistency=0, noise=0)

    def encode(self, x: Tensor) -> Tensor:
        """A code of unit length for each sample of `x`."""
        return self._read(x)[0]

    def decode(self, codes: Tensor) -> Tensor:
        """A sample for each of the `codes`."""
        return self.decoder(codes * math.sqrt(codes.shape[1]))

    def forward(self, x: Tensor, labels: Tensor | None = None) -> Tensor:
        """The loss of a batch `x`, with integer `labels` or none."""
        return self.play(x, labels).loss

    def play(self, x: Tensor, labels: Tensor | None = None, generator: torch.Generator | None = None) -> Round:
        """The `loss`, with its `codes`, `error`, `inconsistency` and `rates`. The noise comes from `generator`."""
        if labels is not None and labels.shape != x.shape[:1]:
            raise InputError(f"`labels` has shape {tuple(labels.shape)}. Give one for each of {len(x)} samples.")
        codes, real = self._read(x)
        noise = torch.randn(
            codes.shape, generator=generator, device=(codes if generator is None else generator).device
        ).to(codes) * (self.noise / math.sqrt(codes.shape[1]))
        decoded = self.decode((codes if self.reconstruction else codes.detach()) + noise)
        if decoded.shape != x.shape:
            raise InputError(f"The decoder gives shape {tuple(decoded.shape)} for {tuple(x.shape)}. Make them equal.")
        variance = x.var(0, correction=0).mean()
        unit = variance.where(variance > 0, x.square().mean().clamp(min=1e-6))  # a batch of one has no variance
        error = (decoded - x).square().mean() / unit

        first = slice(math.ceil(self.share * len(x)))
        shown = decoded[first].detach().requires_grad_()
        again, fake = self._read(shown)
        rates = game_rates(codes[first], again, None if labels is None else labels[first], self.eps)
        inconsistency = (codes[first].detach() - again).square().sum(1).mean()
        utility = self.game * sum(rates)
        encoder_loss, decoder_loss = -utility, utility + self.consistency * inconsistency
        if self.realism:
            encoder_loss = (
                encoder_loss + _VERDICT * (functional.softplus(fake) + functional.softplus(-real[first])).mean()
            )
            decoder_loss = decoder_loss + self.realism * functional.softplus(-fake).mean()
        loss = self.reconstruction * error + encoder_loss
        if decoder_loss.requires_grad:  # a term of value 0 hands the decoder its own gradient
            (slope,) = torch.autograd.grad(decoder_loss, shown, retain_graph=True)
            loss = loss + (slope * (decoded[first] - shown.detach())).sum()
        return Round(loss, codes, error.detach(), inconsistency.detach(), Rates(*(rate.detach() for rate in rates)))

    def _read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Codes, and what would be the verdicts."""
        output = self.encoder(x).flatten(1)
        output = output.to(torch.promote_types(output.dtype, torch.float32))
        return functional.normalize(output[:, :-1] if self.realism else output), output[:, -1]


def game_rates(codes: Tensor, again: Tensor, labels: Tensor | None, eps: float) -> Rates:
    """Uncentred `monge.rate_reduction` and `monge.rate_distance`, for all classes at once and on the device."""
    with torch.autocast(codes.device.type, enabled=False):
        members = codes.new_ones(1, len(codes)) if labels is None else (labels.unique()[:, None] == labels).to(codes)
        counts = members.sum(1)
        before, after = ((members[:, :, None] * each).mT @ each for each in (codes, again))
        within, within_after, joint = _rate(torch.stack([before, after, (before + after) / 2]), counts, eps)
        whole, whole_after = _rate(torch.stack([before.sum(0), after.sum(0)]), counts.sum(), eps)
        distance, shares = (joint - (within + within_after) / 2).sum(), counts / len(codes)
        if labels is None:
            return Rates(whole, torch.zeros_like(whole), distance)
        return Rates(whole - within @ shares, whole_after - within_after @ shares, distance)


def _rate(scatters: Tensor, counts: Tensor, eps: float) -> Tensor:
    size = scatters.shape[-1]
    identity = torch.eye(size, dtype=scatters.dtype, device=scatters.device)
    matrices = identity + scatters * (size / eps**2 / counts[..., None, None])
    return torch.linalg.cholesky_ex(matrices).L.diagonal(dim1=-2, dim2=-1).log2().sum(-1)
