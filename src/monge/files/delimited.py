"""Splitting delimited text into cells, a block of lines at a time.

Arrow splits a block whose rows are complete, equally wide and plainly quoted. It pads no short row and minds no
stray quote, so any other block goes to Python's `csv`, which is several times slower.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monge.errors import InputError
from monge.files.page import Page, Row, strings
from monge.table.numbers import is_number, is_word

_SEPARATORS = [",", ";", "\t", "|", " "]
_SAMPLE_LINES = 60
_SAMPLE_LINE_LENGTH = 1000
_BLOCK_LENGTH = 1 << 20
_BLOCK_LENGTH_PER_COLUMN = 1 << 12


def split_text(text: TextIO, source: str, separator: str | None, skip: int) -> tuple[Page, str]:
    """The cells below the first `skip` lines, and the separator between them."""
    line = 1 + sum(1 for _ in islice(text, max(skip, 0)))
    block = "".join(islice(text, _SAMPLE_LINES)).removeprefix("\ufeff")  # short, since a title makes it irregular
    _check_no_nul(block, source)
    separator = separator or _find_separator(block, source)
    pages = [Page.of_rows([])]
    while block:
        _check_no_nul(block, source)
        block += "" if block.endswith("\n") else "\n"
        page, count = _split_regular(block, separator, line) or _split_any(block, text, separator, line, source)
        pages.append(page)
        line += count
        block = text.read(max(_BLOCK_LENGTH, _BLOCK_LENGTH_PER_COLUMN * len(page.columns))) + text.readline()
    return Page.joined(pages), separator


def _check_no_nul(block: str, source: str) -> None:
    if "\0" in block:
        raise InputError(f"{source} holds NUL bytes, so it is binary or damaged. If it is text, set --encoding.")


def _find_separator(block: str, source: str) -> str:
    lines = [line for line in block.split("\n") if line.strip()]
    if not lines:
        return ","
    even = [mark for mark in ",;\t|" if mark in lines[0] and len({line.count(mark) for line in lines}) == 1]
    if len(even) == 1 and (even != [","] or not any(mark in block for mark in ";\t|")):
        return even[0]  # without waiting for the detector to load

    from clevercsv import Detector

    dialect = Detector().detect("\n".join(line[:_SAMPLE_LINE_LENGTH] for line in lines), delimiters=_SEPARATORS)
    if dialect is None:
        raise InputError(f"{source} has no clear separator between its cells. Name it, as in --separator ';'.")
    if dialect.delimiter == " " and _is_one_column(lines):
        return ","
    return dialect.delimiter or ","


def _is_one_column(lines: list[str]) -> bool:
    """Whether the spaces in these lines lie within cells, as in New York or 31 Jan 2024."""
    first, *below = (line.split() for line in lines)
    if not any(is_number(cell) for cells in (first, *below) for cell in cells):
        return True
    return len(first) == 1 and all(len(cells) == 1 or any(map(is_word, cells[1:])) for cells in below)


def _split_regular(block: str, separator: str, line: int) -> tuple[Page, int] | None:
    if separator == " " or not separator.isascii():
        return None
    whole = strings([block])
    if '"' in block:
        mark = rf"\x{ord(separator):02x}"
        well_quoted = rf'\A(?:(?:"(?:[^"]|"")*"|[^"\n{mark}]*)[\n{mark}])*\z'
        if not pc.match_substring_regex(whole, well_quoted)[0].as_py():
            return None
    first_line = block[: block.index("\n")]
    width = "".join(first_line.split('"')[::2]).count(separator) + 1  # every other piece is within quotes
    names, data = list(map(str, range(width))), whole.buffers()[2]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=data.size + 1),
            pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # rows of other widths
        return None
    columns, count = [column.combine_chunks() for column in table.columns], block.count("\n")
    heights = np.ones(table.num_rows, np.int64)
    if count > table.num_rows:
        heights += sum(np.from_dlpack(pc.count_substring(column, "\n")) for column in columns)
    lines = line + np.cumsum(heights) - heights
    return Page.of_columns(columns, lines, np.full(len(lines), width, np.int32)), count


def _split_any(block: str, rest: TextIO, separator: str, line: int, source: str) -> tuple[Page, int]:
    """Split the block, and as much of the `rest` as belongs to its last row."""
    reader = csv.reader(chain(io.StringIO(block), rest), delimiter=separator, skipinitialspace=True, strict=True)
    count = block.count("\n")

    def rows() -> Iterator[Row]:
        while (done := reader.line_num) < count:
            try:
                yield Row(line + done, next(reader))
            except csv.Error as error:
                raise InputError(
                    f"{source}, row {line + done} has a stray quote. Close or remove it, or set --separator."
                ) from error

    return Page.of_rows(list(rows())), reader.line_num
