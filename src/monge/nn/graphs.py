"""Calls that `torch.compile` must leave alone."""

from collections.abc import Callable
from typing import Any

import torch


def outside_graphs(function: Callable[..., Any]) -> Any:
    """`torch.compiler.disable` as a decorator would load the compiler, which takes seconds, and slow each call."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function
