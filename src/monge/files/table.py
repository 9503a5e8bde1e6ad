"""A table whose cells keep their spelling until a command asks for numbers, so that an id such as 007 survives."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from monge.files.cells import TEXT, Cells, Masked, has_leading_zero, is_gap, is_word, mostly_words, parse_numbers

SAMPLE_ROWS = 200
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


def fold(name: str) -> str:
    """A name without the differences that people do not mean: case, spacing and the encoding of accents."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).casefold().strip()


def words(title: str) -> str:
    """A folded title with its words apart, as in pickupLat, GPSLat, lat1 and start.lat."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]|\d)|(?<=\d)(?=[A-Za-z])|\.(?=\w)", " ", title))


@dataclass(frozen=True)
class Table:
    """The rows of one file, below any header."""

    source: str
    header: list[str] | None
    columns: list[Cells]  # text, or numbers where the format stores numbers
    lines: Sequence[int]  # the line or sheet row on which the user finds each row
    decimal: str | None = None
    usual_decimal: str | None = "."
    row_names: bool | None = None  # whether the first column names the rows, where the format records it
    short_lines: Sequence[int] = ()  # lines that end before the last column
    notes: list[str] = field(default_factory=list)  # what was left out

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """The columns' names; a column without one goes by its position, from 1."""
        return [name or str(k) for k, name in enumerate(self.header or [""] * len(self.columns), 1)]

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {self.lines[row]}, column {self.names[column]}"

    def find(self, name: str) -> int:
        """The index of the column with this name, in any letter case, or at this position, counted from 1."""
        names = self.names
        found = [k for k, own in enumerate(names) if own == name]
        found = found or [k for k, own in enumerate(names) if fold(own) == fold(name)]
        if len(found) > 1:
            positions = " or ".join(str(k + 1) for k in found)
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Give the position: {positions}.")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        if self.header is None:
            raise ValueError(
                f"{self.source} has no header, so no column {name!r}. "
                f"Give a position from 1 to {len(names)}, or pass --header if the first row holds names."
            )
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise ValueError(f"{self.source} has no column {name!r}. Its columns are: {listed}.")

    def text(self, column: int, limit: int | None = None) -> list[str]:
        """The cells of a column as they are written."""
        cells = self.columns[column][:limit].tolist()
        return ["" if cell is None else unicodedata.normalize("NFC", str(cell)) for cell in cells]

    def holds_text(self, column: int) -> bool:
        return mostly_words(self.text(column, SAMPLE_ROWS))

    def numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Masked:
        """The columns as a matrix with gaps masked: integers if all are, else floats. Other text is an error."""
        written = [k for k in columns if self.columns[k].dtype == TEXT]
        parsed = {}
        if written:
            row_indices = range(len(self))[rows]
            block = parse_numbers(
                np.stack([self.columns[k][rows] for k in written], axis=1),
                lambda flat: self.place(row_indices[flat // len(written)], written[flat % len(written)]),
                decimal=self.decimal,
                usual_decimal=self.usual_decimal,
                context=(cell for k in range(len(self.columns)) for cell in self.text(k, SAMPLE_ROWS)),
            )
            if len(written) == len(columns):
                return block
            parsed = dict(zip(written, block.T, strict=True))
        stacked: Masked = np.ma.stack([parsed.get(k, self.columns[k][rows]) for k in columns], axis=1)
        return stacked

    def finite_numbers(self, columns: Sequence[int], rows: slice = slice(None)) -> Cells:
        """As `numbers`, for columns in which every cell must be filled and finite."""
        numbers = self.numbers(columns, rows)
        unusable = np.argwhere(np.ma.getmaskarray(numbers) | ~np.isfinite(numbers.data))
        if len(unusable):
            place = self.place(range(len(self))[rows][unusable[0, 0]], columns[unusable[0, 1]])
            raise ValueError(f"{place} needs a finite number. Fill it in, or remove its row.")
        return np.asarray(numbers.data)

    def values(self, column: int) -> Masked:
        """A column in its own type, with gaps masked: integers, floats, ISO dates as datetime64, or else text."""
        cells = self.text(column)
        gaps = [is_gap(cell) for cell in cells]
        filled = [cell for cell in dict.fromkeys(cells) if not is_gap(cell)]
        if not any(map(is_word, filled)) and not has_leading_zero(filled):
            numbers: Masked = self.numbers([column])[:, 0]
            return np.ma.MaskedArray(numbers, np.isnan(numbers.data))
        if all(_ISO_DATE.fullmatch(cell) for cell in filled):
            with suppress(ValueError):  # 2024-13-45 is a code
                return np.ma.MaskedArray(np.where(gaps, "NaT", cells).astype("datetime64"), gaps)
        return np.ma.MaskedArray(np.array(cells, object), gaps)
