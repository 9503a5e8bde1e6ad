"""The errors that monge raises on purpose. Any other is a fault of its own."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_IN_COMMAND = ContextVar("in_command", default=False)


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the way out.

    Example:
        >>> total_variation([1, -1], [1, 1])
        Traceback (most recent call last):
        monge.errors.InputError: `p[1]` is -1.0. Counts must be finite and not negative.
    """


class InputTypeError(InputError, TypeError):
    """The data is of a type that cannot be used."""


class InfeasibleError(InputError):
    """The allowed pairs admit no solution.

    Attributes:
        cause: The message without its remedy.
        rows, cols: The proof, as indices. One of the two groups can go only to the other, which is too small.

    Example:
        >>> assign([[1, np.inf], [2, np.inf]])
        Traceback (most recent call last):
        monge.errors.InfeasibleError: No complete matching exists: rows 0, 1 compete for only column 0. ...
    """

    def __init__(self, cause: str, remedy: str = "", rows: Sequence[int] = (), cols: Sequence[int] = ()) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.cause, self.rows, self.cols = cause, list(rows), list(cols)


class ConvergenceError(RuntimeError):
    """An iterative solver could not reach its tolerance. The exact solvers never raise it.

    Example:
        >>> transport(np.random.default_rng(0).random((50, 50)), reg=0.1, tol=1e-30)
        Traceback (most recent call last):
        monge.errors.ConvergenceError: ... could not bring its marginals within `tol` ...
    """


@contextmanager
def in_command() -> Iterator[None]:
    """Within this block, `option` gives the command line's spelling."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def option(name: str, value: object = None, *, flag: str | None = None) -> str:
    """An option as its user would write it: `max_cost=5` in Python, and --max-cost 5 in a command.

    Args:
        name: Its name in Python.
        value: The value to suggest, if any. A list suggests its one item.
        flag: The command's whole spelling, where it does not follow from the name and the value.
    """
    if not _IN_COMMAND.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    dashed = name.replace("_", "-")
    if flag:
        return flag
    if value is None or isinstance(value, bool):
        return f"--no-{dashed}" if value is False else f"--{dashed}"
    text = str(value[0] if isinstance(value, list) else value)
    return f"--{dashed}={shlex.quote(text)}" if text.startswith("-") else f"--{dashed} {shlex.quote(text)}"
