"""A page of text cells, held by Arrow so that a long file needs no Python object for each cell.

`pa.array`, `to_numpy` and Python scalars in Arrow's functions all import pandas where it is installed, which
takes longer than reading most files. This module does without them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Indices


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The position of the last filled cell, from 1."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


def spell(cell: object, decimal: str | None) -> str:
    """A cell of a format that mixes numbers with text, as it would be written under the user's decimal mark."""
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal or ".")
    return "" if cell is None else str(cell)


def strings(cells: Iterable[str]) -> pa.Array:
    encoded = list(map(str.encode, cells))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


@dataclass(frozen=True)
class Page:
    """The rows that have content, padded to one width, without the spaces around their cells."""

    columns: list[pa.ChunkedArray]
    lines: Indices
    lengths: Indices  # how many cells each row was written with
    reaches: Indices  # as `Row.reach`

    @classmethod
    def of_columns(cls, columns: Iterable[pa.Array], lines: Indices, lengths: Indices) -> Self:
        trimmed = [pc.utf8_trim_whitespace(column) for column in columns]
        reaches = np.zeros(len(lines), np.int32)
        for k in range(len(trimmed), 0, -1):
            if reaches.all():
                break
            reaches[(reaches == 0) & (np.from_dlpack(pc.binary_length(trimmed[k - 1])) > 0)] = k
        kept = np.flatnonzero(reaches)
        if len(kept) < len(lines):
            positions = pa.Array.from_buffers(pa.int64(), len(kept), [None, pa.py_buffer(kept)])
            trimmed = [column.take(positions) for column in trimmed]
        return cls([pa.chunked_array([column]) for column in trimmed], lines[kept], lengths[kept], reaches[kept])

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> Self:
        columns = map(strings, zip_longest(*(row.cells for row in rows), fillvalue=""))
        lines = np.array([row.line for row in rows], np.int64)
        return cls.of_columns(columns, lines, np.array([len(row.cells) for row in rows], np.int32))

    @classmethod
    def joined(cls, pages: Sequence[Self]) -> Self:
        """The pages, of which there must be one, below each other."""
        chunks: list[list[pa.Array]] = [[] for _ in range(max(len(page.columns) for page in pages))]
        for page in pages:
            padding = [strings([""] * len(page))] if len(page.columns) < len(chunks) else []
            for k, own in enumerate(chunks):
                own += page.columns[k].chunks if k < len(page.columns) else padding
        numbers = zip(*((page.lines, page.lengths, page.reaches) for page in pages), strict=True)
        return cls(list(map(pa.chunked_array, chunks)), *map(np.concatenate, numbers))

    def __len__(self) -> int:
        return len(self.lines)

    def part(self, start: int, stop: int | None = None) -> Self:
        rows = slice(start, stop)
        columns = [column[rows] for column in self.columns]
        return type(self)(columns, self.lines[rows], self.lengths[rows], self.reaches[rows])

    def rows(self, start: int, stop: int | None = None) -> list[Row]:
        part = self.part(start, stop)
        cells = zip(*(column.to_pylist() for column in part.columns), strict=True)
        return [Row(line, list(own)) for line, own in zip(part.lines.tolist(), cells, strict=True)]

    def row(self, k: int) -> Row:
        return Row(int(self.lines[k]), [column[k].as_py() for column in self.columns])

    def is_blank(self, column: int) -> bool:
        return not pc.max(pc.binary_length(self.columns[column])).as_py()
