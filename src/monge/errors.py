"""The errors that monge raises beside `ValueError` and `TypeError`."""

from collections.abc import Sequence


class InfeasibleError(ValueError):
    """The allowed pairs admit no solution.

    Attributes:
        rows, cols: The proof, as indices. One of the two groups can go only to the other, which is too small.
    """

    def __init__(self, message: str, rows: Sequence[int] = (), cols: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows, self.cols = list(rows), list(cols)


class ConvergenceError(RuntimeError):
    """An iterative solver could not reach its tolerance. The exact solvers never raise it."""
