"""The model file (docs/reference/model-file.md): safetensors, with a JSON description and a checksum in its header."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, uint8

from monge.errors import InputError
from monge.files.write import replacing
from monge.version import __version__

VERSION = 2


def write(path: Path, kind: str, description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    """Replace `path` with the whole file, or leave it as it was."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({"kind": kind, "written_by": f"monge {__version__}", **description}, allow_nan=False)
    header = {"format": "monge", "version": str(VERSION), "description": text, "sha256": _digest(text, tensors)}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, header))


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and the tensors. Nothing in the file is run."""
    path.open("rb").close()  # so that a missing or unreadable file gets Python's own error
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("format") != "monge":
                raise InputError(f"{path} holds tensors, but no monge model. Give a file that `monge fit` wrote.")
            version = header.get("version", "")
            if version.isdecimal() and int(version) > VERSION:
                raise newer(path, f"has format {version}, and this monge reads up to {VERSION}")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is no monge model, or is damaged or cut short. Copy it or fit it again.") from error
    text = header.get("description", "")
    if version not in map(str, range(1, VERSION + 1)) or header.get("sha256") != _digest(text, tensors):
        raise damaged(path, "its checksum does not match")
    return json.loads(text), tensors


def damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Copy it or fit it again.")


def newer(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is from a newer monge: it {reason}. Upgrade with `pip install -U monge`.")


def _digest(text: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode())
        digest.update(tensor.reshape(-1).view(uint8).numpy().tobytes())
    return digest.hexdigest()
