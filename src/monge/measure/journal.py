"""Finished distances in a file, under digests of their samples, so that a changed or an added sample spoils nothing."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monge.arrays import Floats
from monge.errors import InputError

_APPLICATION = int.from_bytes(b"mnge")
_DIGEST = 16  # bytes


class Tile(NamedTuple):
    rows: list[bytes]
    cols: list[bytes]
    distances: Floats  # NaN where unknown


Record = Callable[[list[Tile]], None]


@contextmanager
def open_journal(path: Path) -> Iterator[tuple[Iterator[Tile], Record]]:
    """The tiles so far, and a call that adds some. SQLite keeps the file whole wherever the process ends."""
    from monge.files import check_outputs  # which loads Arrow

    check_outputs([path], [])
    try:
        with closing(sqlite3.connect(path.resolve(), timeout=60)) as database:
            if not path.stat().st_size:
                database.executescript(
                    f"BEGIN IMMEDIATE; PRAGMA application_id = {_APPLICATION};"
                    "CREATE TABLE IF NOT EXISTS tiles (rows BLOB, cols BLOB, distances BLOB); COMMIT"
                )
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise sqlite3.DatabaseError("monge did not write it")

            def record(tiles: list[Tile]) -> None:
                packed = [(b"".join(rows), b"".join(cols), each.astype("<f8").tobytes()) for rows, cols, each in tiles]
                with database:
                    database.executemany("INSERT INTO tiles VALUES (?, ?, ?)", packed)

            yield (_unpacked(*row) for row in database.execute("SELECT rows, cols, distances FROM tiles")), record
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot serve as a checkpoint: {error}. Give another name.") from error


def _unpacked(rows: bytes, cols: bytes, distances: bytes) -> Tile:
    down, across = ([side[k : k + _DIGEST] for k in range(0, len(side), _DIGEST)] for side in (rows, cols))
    return Tile(down, across, np.frombuffer(distances, "<f8").reshape(len(down), len(across)))
