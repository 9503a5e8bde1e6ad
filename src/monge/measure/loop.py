"""What an encoder and a decoder lose, found by encoding the decoder's output again."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_real
from monge.errors import InputError
from monge.measure.rates import coding_rate, rate_distance, rate_reduction, rows_by_class
from monge.views import view

_CONSISTENT = 1e-2  # of the codes' variance
_COLLAPSED = 0.5  # of a class's rate, or of its distinct samples
_FEWEST = 4  # samples that can show a collapse
_BATCH = 256


@dataclass(frozen=True)
class ClassRates:
    """One class, before and after the loop."""

    label: Any
    count: int
    rate: tuple[float, float]  # of its codes, in bits
    distinct: tuple[int, int]  # samples, and reconstructions

    @property
    def collapsed(self) -> bool:
        halved = (after < _COLLAPSED * before for before, after in (self.rate, self.distinct))
        return self.distinct[0] >= _FEWEST and any(halved)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found, with z = f(x), x̂ = g(z) and ẑ = f(x̂). Pairs are before and after the loop.

    Attributes:
        reconstruction_error, unexplained: The mean of |x − x̂|², and that as a share of the variance of x.
        self_consistency, inconsistency: The mean of |z − ẑ|², which is 0 at best, and that as a share of z's variance.
        classes: The rate and the distinct samples within each class, or of all samples if there are no labels.
        rate_reduction: The bits that the labels save.
        rate_distance: Between z and ẑ, summed over the classes.
        eps: The error that the rates allow.

    Example:
        >>> diagnose(lambda x: x, lambda z: z + 1, np.arange(8.0)).reconstruction_error
        1.0
    """

    reconstruction_error: float
    unexplained: float
    self_consistency: float
    inconsistency: float
    classes: list[ClassRates]
    rate_reduction: tuple[float, float]
    rate_distance: float
    eps: float

    @property
    def self_consistent(self) -> bool:
        """Whether codes come back to within 1% of their variance."""
        return self.inconsistency <= _CONSISTENT

    @property
    def collapsed(self) -> bool:
        """Whether some class comes back with under half of its rate, or of its distinct samples."""
        return any(each.collapsed for each in self.classes)

    def __repr__(self) -> str:
        return view("diagnosis").as_text(self)  # type: ignore[no-any-return]


def diagnose(
    encoder: Callable[[Any], Any],
    decoder: Callable[[Any], Any],
    x: Any,
    labels: Any = None,
    *,
    eps: float | None = None,
) -> Diagnosis:
    """Send samples through any encoder and decoder and the encoder again, and measure what is lost.

    Squared error cannot tell a decoder that draws only the mean of each class from one that keeps a class's variety.
    The rates within the classes can.

    Args:
        encoder, decoder: Functions on batches. PyTorch modules and their methods run in evaluation mode.
        x: Samples along the first axis, best ones that were not trained on.
        labels: A class for each sample.
        eps: The error that the rates allow. The default is half the codes' spread within the classes.

    Raises:
        InputError: An output is not finite, or lacks a row for each sample, or the decoder's is not of `x`'s size.

    Example:
        >>> x = np.array([[0.0], [1], [2], [3], [10], [11], [12], [13]])
        >>> diagnose(lambda x: x, lambda z: np.where(z < 6, 1.5, 11.5), x, list("aaaabbbb")).collapsed
        True
    """
    samples = _rows(x, "`x`", None)
    count = len(samples)
    groups = np.zeros(count, int) if labels is None else labels
    classes = rows_by_class(groups, count, "x")
    z = _call(encoder, x)
    codes = _rows(z, "The encoder's output", count)
    x_hat = _call(decoder, z)
    decoded = _rows(x_hat, "The decoder's output", count)
    if decoded.shape != samples.shape:
        raise InputError(f"The decoder gives {decoded.shape[1]} numbers for samples of {samples.shape[1]}.")
    again = _rows(_call(encoder, x_hat), "The encoder's output on reconstructions", count)

    if eps is None:
        within = sum(_variance(codes[rows]) * len(rows) for rows in classes.values()) / count
        eps = math.sqrt(within or _variance(codes)) / 2 or 1.0
    found = [
        ClassRates(
            None if labels is None else label,
            len(rows),
            (coding_rate(codes[rows], eps=eps), coding_rate(again[rows], eps=eps)),
            (_distinct(samples[rows]), _distinct(decoded[rows])),
        )
        for label, rows in sorted(classes.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    ]
    reductions = rate_reduction(codes, groups, eps=eps), rate_reduction(again, groups, eps=eps)
    distance = rate_distance(codes, again, groups, eps=eps)
    return Diagnosis(*_error(samples, decoded), *_error(codes, again), found, reductions, distance, eps)


def _call(function: Callable[[Any], Any], x: Any) -> Any:
    """A PyTorch module runs in batches, in evaluation mode and on its own device. Other functions get `x` as it is."""
    torch = sys.modules.get("torch")
    if torch is None:
        return function(x)
    with torch.no_grad():
        owner = getattr(function, "__self__", function)  # a module's method counts as that module
        if not isinstance(owner, torch.nn.Module):
            return function(x)
        modes = {module: module.training for module in owner.modules()}
        x = torch.as_tensor(x)
        weight = next(owner.parameters(), x)
        x = x.to(weight if x.is_floating_point() or x.dtype == torch.uint8 else weight.device)
        try:
            owner.eval()
            return torch.cat([function(batch) for batch in x.split(_BATCH)])
        finally:
            for module, training in modes.items():
                module.training = training


def _rows(values: Any, name: str, count: int | None) -> Floats:
    array = as_real(values, "x")
    if not array.ndim or not array.size or count not in (None, len(array)):
        raise InputError(
            f"{name} has shape {array.shape}. It needs a row for each of {count or 'one or more'} samples."
        )
    rows = array.reshape(len(array), -1).astype(np.float64)
    if not (finite := np.isfinite(rows).all(1)).all():
        raise InputError(f"{name} is not finite at sample {finite.argmin()}. Look for gaps, or for diverged weights.")
    return rows


def _variance(rows: Floats) -> float:
    return float((rows - rows[0]).var(0).sum())  # so that equal rows give exactly 0


def _distinct(rows: Floats) -> int:
    return len({row.tobytes() for row in rows})


def _error(rows: Floats, copies: Floats) -> tuple[float, float]:
    """The mean squared distance, and that as a share of the variance."""
    error = float(np.square(rows - copies).sum(1).mean())
    variance = _variance(rows)
    return error, error / variance if variance else math.inf if error else 0.0
