"""Tables in JSON: records or rows, one on each line or all in one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from monge.errors import InputError
from monge.files.header import has_header
from monge.files.options import ReadOptions
from monge.files.page import spell, strings
from monge.files.table import SAMPLE_ROWS, ArrowColumns, Table

# Wide enough to take in what Python, NumPy and C print, which must not be split at its commas either.
_OPENING = r"""\{\s*["'}]|\[\s*([\[{("'\]]|([-+.\de]+|null|true|false|NaN|-?Infinity)[\s,\]])"""
_PREAMBLE = r'((#|//).*\n)*[^,;\t|"\[{]*(?<!\w)'  # comments, then a title or "cost = array("
_TUPLE = r"[({]+(\s*[-+.\de]+\s*,){2}"
JSON_START = re.compile(rf'\s*({_OPENING}|{_TUPLE})|{_PREAMBLE}(\[\s*({_OPENING})|\{{\s*")')
_NEXT_VALUE = re.compile(r"\S")


def json_values(text: str) -> Iterator[Any]:
    """The values that follow each other in the text."""
    decoder = json.JSONDecoder()
    end = 0
    while start := _NEXT_VALUE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def json_table(values: list[Any], source: str, options: ReadOptions) -> Table:
    """Cells are typed as those of any text are, since JSON has no type for dates and often quotes its numbers."""
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if all(isinstance(row, dict) for row in rows):
        if len(rows) == 1 and any(isinstance(cell, list | dict) for cell in rows[0].values()):
            raise InputError(f"{source} holds one nested object. Save the table as JSON Lines, with a record a line.")
        names = list(dict.fromkeys(name for row in rows for name in row))
        header = [name.strip() for name in names]
        columns = [_spelled([row.get(name) for row in rows], options) for name in names]
    else:
        rows = [row if isinstance(row, list) else [row] for row in rows]
        if len(set(map(len, rows))) > 1 or any(isinstance(cell, list | dict) for row in rows for cell in row):
            raise InputError(f"{source} is not a table. Give records, or arrays of one length that hold plain values.")
        head = [_spelled(row, options) for row in rows[:SAMPLE_ROWS]]
        named = options.header
        if named is None:
            named = any(isinstance(cell, str) for cell in rows[0]) and has_header(head, f"{source}, row 1")
        header = head[0] if named else []
        rows = rows[1:] if named else rows
        columns = [_spelled(list(cells), options) for cells in zip(*rows, strict=True)]
    arrays = [pa.chunked_array([strings(cells)]) for cells in columns]
    return Table(source, header or None, ArrowColumns(arrays), range(1, len(rows) + 1), options)


def _spelled(cells: list[Any], options: ReadOptions) -> list[str]:
    return [
        json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else spell(cell, options.decimal).strip()
        for cell in cells
    ]
