"""The errors that monge raises beside `ValueError` and `TypeError`."""

from collections.abc import Sequence


class InfeasibleError(ValueError):
    """The allowed pairs admit no solution.

    Attributes:
        cause: The message without its remedy.
        rows, cols: The proof, as indices. One of the two groups can go only to the other, which is too small.
    """

    def __init__(self, cause: str, remedy: str = "", rows: Sequence[int] = (), cols: Sequence[int] = ()) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.cause, self.rows, self.cols = cause, list(rows), list(cols)


class ConvergenceError(RuntimeError):
    """An iterative solver could not reach its tolerance. The exact solvers never raise it."""
