"""`load`: a model of whichever kind a file holds."""

from os import PathLike
from pathlib import Path

from monge.generate import file
from monge.generate.layers import choose_device
from monge.generate.tables.model import TableModel

_KINDS = {"table": TableModel}


def load(path: str | PathLike[str], *, device: str | None = None) -> TableModel:
    """Read a model that `save` or `monge fit` wrote. Nothing in the file is run.

    Args:
        path: The model file.
        device: Where the networks run. The default is a GPU if there is one.

    Raises:
        ValueError: The file is no model, is damaged, or comes from a newer monge.
    """
    path, place = Path(path), choose_device(device)
    description, tensors = file.read(path)
    if description["kind"] == "checkpoint":
        raise ValueError(f"{path} holds unfinished training. Run the same fit again to finish it.")
    if description["kind"] not in _KINDS:
        raise file.newer(path, f"holds a model of the kind {description['kind']!r}")
    try:
        return _KINDS[description["kind"]].from_saved(description, tensors, place)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise file.damaged(path, "its description does not fit its tensors") from error
