"""Adam in the eigenbasis of each matrix's gradients, which needs several times fewer steps on small networks.

Source: Vyas et al., "SOAP: improving and stabilizing Shampoo using Adam" (2024).
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MEMORY = 0.99
_REFRESH = 40  # steps between new bases
_LONGEST_SIDE = 450  # a longer side keeps its own axes


class Soap:
    """Moves parameters along their gradients. `state` is flat, so that a checkpoint can hold it."""

    def __init__(self, parameters: Iterable[Tensor], decay: float, momentum: float) -> None:
        self.parameters, self.decay, self.momentum = list(parameters), decay, momentum
        self.state: dict[str, Tensor] = {}
        for k, parameter in enumerate(map(_flat, self.parameters)):
            self.state |= {f"{k}.{name}": torch.zeros_like(parameter) for name in ("mean", "square")}
            for side in _sides(parameter):
                identity = torch.eye(parameter.shape[side], device=parameter.device)
                self.state |= {f"{k}.basis{side}": identity, f"{k}.scatter{side}": torch.zeros_like(identity)}

    def step(self, number: int, rate: float) -> None:
        """Take the step of this number, counted from 1, and clear the gradients."""
        for k, parameter in enumerate(self.parameters):
            if parameter.grad is not None:
                direction = self._direction(k, _flat(parameter.grad), number).view(parameter.shape)
                parameter.data.mul_(1 - rate * self.decay).sub_(direction, alpha=rate)
                parameter.grad = None

    def _direction(self, k: int, gradient: Tensor, number: int) -> Tensor:
        mean, square = self.state[f"{k}.mean"], self.state[f"{k}.square"]
        bases = {side: self.state[f"{k}.basis{side}"] for side in _sides(gradient)}
        turned = _turn(gradient, bases)
        mean.lerp_(turned, 1 - self.momentum)
        square.lerp_(turned.square(), 1 - _MEMORY)
        unbias = (1 - _MEMORY**number) ** 0.5 / (1 - self.momentum**number)
        direction = _turn(mean / square.sqrt().add_(1e-9) * unbias, {side: basis.T for side, basis in bases.items()})
        for side, basis in bases.items():
            scatter, rows = self.state[f"{k}.scatter{side}"], gradient.T if side else gradient
            if number % 2:
                scatter.addmm_(rows, rows.T, beta=_MEMORY**2)
            if number % _REFRESH == 1 or number == 9:
                unit = scatter / scatter.trace().clamp(min=1e-30) + 1e-7 * torch.eye(len(basis), device=basis.device)
                precise = (unit if unit.is_cuda else unit.cpu()).double()  # Apple's GPUs have no float64
                fresh = torch.linalg.eigh(precise).eigenvectors.to(basis.dtype).to(basis.device)
                change = basis.T @ fresh
                mean.copy_(_turn(mean, {side: change}))
                square.copy_(_turn(square, {side: change.square()}))
                basis.copy_(fresh)
        return direction


def _flat(parameter: Tensor) -> Tensor:
    """The kernels of a convolution as a matrix, with a row for each output."""
    return parameter.flatten(1) if parameter.ndim > 2 else parameter


def _sides(parameter: Tensor) -> list[int]:
    return [side for side in (0, 1) if parameter.ndim == 2 and parameter.shape[side] <= _LONGEST_SIDE]


def _turn(matrix: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for side, basis in bases.items():
        matrix = matrix @ basis if side else basis.T @ matrix
    return matrix
