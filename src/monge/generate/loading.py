"""`load`: a model of whichever kind a file holds."""

from os import PathLike
from pathlib import Path

from monge.errors import InputError
from monge.generate import file
from monge.generate.gan.model import GanModel
from monge.generate.images.model import ImageModel
from monge.generate.layers import choose_device
from monge.generate.tables.model import TableModel
from monge.generate.translation.model import Translation

AnyModel = TableModel | ImageModel | GanModel | Translation

_MODELS: list[type[AnyModel]] = [TableModel, ImageModel, GanModel, Translation]
_KINDS = {model.kind: model for model in _MODELS}


def load(path: str | PathLike[str], *, device: str | None = None) -> AnyModel:
    """Read a model that `save`, `monge fit` or `monge translate` wrote. Nothing in the file is run.

    Args:
        path: The model file.
        device: Where the networks run. The default is a GPU if there is one.

    Raises:
        InputError: The file is no model, is damaged, or comes from a newer monge.

    Example:
        >>> fit({"kg": np.geomspace(2, 40, 30)}, steps=5).save("pets.monge")
        >>> load("pets.monge").columns
        ['kg']
    """
    path, place = Path(path), choose_device(device)
    description, tensors = file.read(path)
    if description["kind"] == "checkpoint":
        raise InputError(f"{path} holds unfinished training. Run the same fit again to finish it.")
    if description["kind"] not in _KINDS:
        raise file.newer(path, f"holds a model of the kind {description['kind']!r}")
    try:
        return _KINDS[description["kind"]].from_saved(description, tensors, place)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise file.damaged(path, "its description does not fit its tensors") from error
