"""Compiled kernels on disk: one file for each signature and chip, which proves by a digest that it is whole.

Numba's own cache misses an edit to a callee in another file, ignores a folder that it cannot write, and runs the wrong
machine code when its index and its files fall out of step.
"""

import hashlib
import os
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from monge.version import __version__

_KEEP_SECONDS = 7 * 24 * 3600  # another version's files stay so long, as two installations may share a folder

files: dict[Path, bool] = {}  # those that this process has used, and whether it wrote them
failures: list[str] = []  # why a kernel was not saved


def _digest(text: str, data: bytes = b"") -> str:
    return hashlib.sha256(text.encode() + data).hexdigest()[:16]


_VERSION = _digest(
    f"{__version__} {numba.__version__} {llvmlite.__version__} {sys.implementation.cache_tag}",
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))),
)


def _folders() -> list[Path]:
    """All are read, and the first that can be is written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "monge")]
    folders = [Path(__file__).parent / "__pycache__"]
    with suppress(RuntimeError):  # a user without a home
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "monge"))
    return folders


def _remove_stale(folder: Path) -> None:
    for path in folder.glob("*.nbc"):
        with suppress(OSError):
            if not path.name.startswith(_VERSION) and path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                path.unlink()


class Cache(NullCache):
    """One kernel's files. Writers need no lock: a file that two of them mix up fails its digest."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        variant = _digest(repr((signature, codegen.magic_tuple())))
        return [folder / f"{_VERSION}.{self.name}.{variant}.nbc" for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                digest, _, code = path.read_bytes().partition(b"\n")
                if digest == _digest(path.name, code).encode():
                    files[path] = False
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk costs the next process its head start, not this one its answer."""
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        code = serialize.dumps(compiled._reduce())
        reasons = []
        for path in self._paths(signature, compiled.codegen):
            _remove_stale(path.parent)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_digest(path.name, code).encode() + b"\n" + code)
                files[path] = True
                return
            except OSError as error:
                reasons.append(f"{path.parent} ({error.strerror})")
        failures.append(f"Compiled code cannot be saved in {' or '.join(reasons)}")
