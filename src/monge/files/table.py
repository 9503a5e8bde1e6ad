"""A table whose cells keep their spelling until a command asks for numbers, so that an id such as 007 survives."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monge.errors import InputError
from monge.files.options import ReadOptions
from monge.table.names import fold
from monge.table.numbers import TEXT, Cells, Masked, mostly_words, only_mark, parse_numbers

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE_ROWS = 200


class ArrowColumns(Sequence[Cells]):
    """Columns that stay in Arrow, and become NumPy arrays only when they are asked for."""

    def __init__(self, arrays: "list[pa.ChunkedArray]", *, typed: bool = False) -> None:
        self.arrays = arrays
        self.typed = typed  # whether the file records types, so that its text is known to be text

    def __len__(self) -> int:
        return len(self.arrays)

    def __getitem__(self, column: Any) -> Any:
        return self.head(column, None)

    def head(self, column: int, limit: int | None) -> Cells:
        import pyarrow as pa

        array = self.arrays[column][:limit]
        if not self.typed:
            return np.array(array.to_pylist(), TEXT)
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return np.ma.MaskedArray(array.fill_null(0).to_numpy(), array.is_null().to_numpy())
        return np.array(["" if cell is None else str(cell).strip() for cell in array.to_pylist()], TEXT)


@dataclass(frozen=True)
class Table:
    """The rows of one file, below any header."""

    source: str
    header: list[str] | None
    columns: Sequence[Cells]  # text, or numbers where the format stores numbers
    lines: Sequence[int]  # the line or sheet row on which the user finds each row
    options: ReadOptions = ReadOptions()
    usual_decimal: str | None = "."
    row_names: bool | None = None  # whether the first column names the rows, where the format records it
    short_lines: Sequence[int] = ()  # lines that end before the last column
    notes: list[str] = field(default_factory=list)  # what was left out

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return [self.name(k) for k in range(len(self.columns))]

    def name(self, column: int) -> str:
        """A column without a name goes by its position, from 1."""
        return (self.header[column] if self.header else "") or str(column + 1)

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {self.lines[row]}, column {self.name(column)}"

    def find(self, name: str) -> int:
        """The index of the column with this name, in any letter case, or at this position, counted from 1."""
        names = self.names
        found = [k for k, own in enumerate(names) if own == name]
        found = found or [k for k, own in enumerate(names) if fold(own) == fold(name)]
        if len(found) > 1:
            positions = " or ".join(str(k + 1) for k in found)
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}. Give the position: {positions}.")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        if self.header is None:
            raise InputError(
                f"{self.source} has no header, so no column {name!r}. "
                f"Give a position from 1 to {len(names)}, or pass --header if the first row holds names."
            )
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise InputError(f"{self.source} has no column {name!r}. Its columns are: {listed}.")

    def text(self, column: int, limit: int | None = None) -> list[str]:
        """The cells of a column as they are written."""
        columns = self.columns
        cells = (columns.head(column, limit) if isinstance(columns, ArrowColumns) else columns[column][:limit]).tolist()
        return ["" if cell is None else unicodedata.normalize("NFC", str(cell)) for cell in cells]

    def holds_text(self, column: int) -> bool:
        return mostly_words(self.text(column, SAMPLE_ROWS))

    def numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Masked:
        """The columns as a matrix with gaps masked: integers if all are, else floats. Other text is an error."""
        cells = {k: self.columns[k][rows] for k in columns}
        written = [k for k in columns if cells[k].dtype == TEXT]
        if written:
            row_indices = range(len(self))[rows]
            block = self.parse_numbers(
                np.stack([cells[k] for k in written], axis=1),
                lambda flat: self.place(row_indices[flat // len(written)], written[flat % len(written)]),
            )
            if len(written) == len(columns):
                return block
            cells.update(zip(written, block.T, strict=True))
        stacked: Masked = np.ma.stack([cells[k] for k in columns], axis=1)
        return stacked

    def parse_numbers(self, cells: Cells, place: Callable[[int], str]) -> Masked:
        """Read some of the table's text as numbers, by the decimal mark of the file."""
        decimal, context = self.options.decimal, self._sample()
        return parse_numbers(cells, place, decimal=decimal, usual_decimal=self.usual_decimal, context=context)

    def _sample(self) -> Iterator[str]:
        return (cell for k in range(len(self.columns)) for cell in self.text(k, SAMPLE_ROWS))

    @cached_property
    def decimal_comma_cell(self) -> str | None:
        """A cell of the first rows that is a number only if the comma is the decimal mark."""
        return next((cell for cell in self._sample() if "," in cell and only_mark(cell) == ","), None)

    def finite_numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Cells:
        """As `numbers`, for columns in which every cell must be filled and finite."""
        numbers = self.numbers(columns, rows)
        unusable = np.argwhere(np.ma.getmaskarray(numbers) | ~np.isfinite(numbers.data))
        if len(unusable):
            place = self.place(range(len(self))[rows][unusable[0, 0]], columns[unusable[0, 1]])
            raise InputError(f"{place} needs a finite number. Fill it in, or remove its row.")
        return np.asarray(numbers.data)
