"""A table whose cells keep their spelling until a command asks for numbers, so that an id such as 007 survives."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from monge.errors import InputError, InputTypeError, option
from monge.files.options import ReadOptions
from monge.files.page import strings
from monge.table.arrow import from_arrow
from monge.table.column import Column
from monge.table.names import find_column, places_of
from monge.table.numbers import SAMPLE_ROWS as SAMPLE_ROWS
from monge.table.numbers import TEXT, Cells, Masked, NotANumberError, Numbers, is_gap, mostly_words
from monge.table.objects import from_objects
from monge.table.patterns import kept


class ArrowColumns(Sequence[Cells]):
    """Columns that stay in Arrow, and become NumPy arrays only when they are asked for."""

    def __init__(self, arrays: list[pa.ChunkedArray], *, typed: bool = False) -> None:
        self.arrays = arrays
        self.typed = typed  # whether the file records types, so that its text is known to be text

    def __len__(self) -> int:
        return len(self.arrays)

    def __getitem__(self, column: Any) -> Any:
        array = self.arrays[column]
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            numbers = from_arrow("", array)
            if numbers.kind != "text":
                return np.ma.MaskedArray(numbers.values, array.is_null().to_numpy())
        return np.array(self.words(column), TEXT)

    def words(self, column: int, limit: int | None = None) -> list[str]:
        array = self.arrays[column][:limit]
        try:
            cells: list[Any] = array.to_pylist()
        except (OverflowError, pa.ArrowInvalid, KeyError):  # Python has no times after 9999, or in an unknown zone
            cells = array.to_numpy().astype(str).tolist()
        return ["" if cell is None else str(cell).strip() for cell in cells] if self.typed else cells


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
        found = places_of(names, name)
        if len(found) > 1:
            positions = " or ".join(str(k + 1) for k in found)
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}. Give the position: {positions}.")
        if not found and name.isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        if not found and self.header is None:
            raise InputError(
                f"{self.source} has no header, so no column {name!r}. Give a position from 1 to {len(names)}, "
                f"or pass {option('header', True)} if the first row holds names."
            )
        return names.index(find_column(names, name, self.source))

    def text(self, column: int, limit: int | None = None) -> list[str]:
        """The cells of a column as they are written."""
        columns = self.columns
        cells = columns.words(column, limit) if isinstance(columns, ArrowColumns) else columns[column][:limit].tolist()
        return ["" if cell is None else unicodedata.normalize("NFC", str(cell)) for cell in cells]

    def stored(self, column: int) -> Column | pa.ChunkedArray:
        """A column in the type that its file stores, or the cells of one that has no type."""
        name = self.name(column)
        if not isinstance(self.columns, ArrowColumns):
            cells = self.columns[column]
            return pa.chunked_array([strings(cells.tolist())]) if cells.dtype == TEXT else from_objects(name, cells)
        array = self.columns.arrays[column]
        try:
            return from_arrow(name, array) if self.columns.typed else array
        except InputTypeError as error:
            raise InputTypeError(f"{self.source}: {error}") from error

    def holds_text(self, column: int) -> bool:
        return mostly_words(self.text(column, SAMPLE_ROWS))

    def numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Masked:
        """The columns as a matrix with gaps masked: integers if all are, else floats. Other text is an error."""
        if isinstance(self.columns, ArrowColumns) and not self.columns.typed:
            arrays = self.columns.arrays
            return self._parsed(
                pa.concat_arrays([chunk for k in columns for chunk in arrays[k][rows].chunks]), columns, rows
            )
        cells = {k: self.columns[k][rows] for k in columns}
        if written := [k for k in columns if cells[k].dtype == TEXT]:
            words = strings(np.concatenate([cells[k] for k in written]).tolist())
            cells.update(zip(written, self._parsed(words, written, rows).T, strict=True))
        stacked: Masked = np.ma.stack([cells[k] for k in columns], axis=1)
        return stacked

    def _parsed(self, words: pa.Array, columns: Sequence[int], rows: slice) -> Masked:
        """The matrix of these words, which are those of the columns one after another."""
        row_indices = range(len(self))[rows]

        def place(word: int) -> str:
            column, row = divmod(word, len(row_indices))
            return self.place(row_indices[row], columns[column])

        numbers = Numbers(words, place)
        for cell in kept(words, ~numbers.fits).unique().to_pylist():
            if not is_gap(cell):
                raise NotANumberError(f"{place(words.index(cell).as_py())} has {cell!r}, which is not a number.", cell)
        values = numbers.read(self.options.decimal or numbers.find_mark(self.usual_decimal, lambda: self._first_cells))
        by_column = np.ma.MaskedArray(values, ~numbers.fits).reshape(len(columns), len(row_indices))
        return by_column.T.copy()

    @cached_property
    def _first_cells(self) -> list[str]:
        return [cell for k in range(len(self.columns)) for cell in self.text(k, SAMPLE_ROWS)]

    def finite_numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Cells:
        """As `numbers`, for columns in which every cell must be filled and finite."""
        numbers = self.numbers(columns, rows)
        unusable = np.argwhere(np.ma.getmaskarray(numbers) | ~np.isfinite(numbers.data))
        if len(unusable):
            place = self.place(range(len(self))[rows][unusable[0, 0]], columns[unusable[0, 1]])
            raise InputError(f"{place} needs a finite number. Fill it in, or remove its row.")
        return np.asarray(numbers.data)
