"""The cost of moving between the pixels of two images or the bins of two histograms."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from monge.costs.points import Points
from monge.errors import InputError


class Grid(Points):
    """The squared distance between pixels, in pixels. The masses have the grid's shape.

    Rows and columns of a result are pixels in the order of `ravel`.

    Args:
        shape: The size of each of one to three axes. Anything else raises `InputError`.

    Example:
        >>> transport(Grid((2, 2)), [[3, 0], [0, 0]], [[0, 1], [0, 2]]).cost
        5
    """

    integral = True
    grid: tuple[int, ...]

    def __init__(self, shape: int | Sequence[int]) -> None:
        sizes = tuple(shape) if np.iterable(shape) else (shape,)
        if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise InputError(
                f"A grid's shape is one to three positive integers, as in `image.shape`, not {shape!r:.60}."
            )
        self.grid = tuple(map(int, sizes))
        pixels = np.indices(self.grid, np.float64).reshape(len(sizes), -1).T
        super().__init__(pixels, pixels)

    def __repr__(self) -> str:
        return f"Grid({self.grid})"
