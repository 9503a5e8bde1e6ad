"""The tables of files with each column in its own type."""

from collections.abc import Sequence

from monge.files.sources import read_frames
from monge.files.table import Table
from monge.table.column_types import Like
from monge.table.frame import Frame


def to_frame(table: Table, like: Frame | Like | None = None) -> Frame:
    """Type every column. Rows are named by their lines in the file.

    Args:
        table: What `read_table` gave.
        like: A table whose types the columns of the same names are to have, or those types by name.

    Raises:
        ValueError: Columns share a name, or a cell is ambiguous or does not fit its column.
    """
    return to_frames([table], like)[0]


def to_frames(tables: Sequence[Table], like: Frame | Like | None = None) -> list[Frame]:
    """As `to_frame`, with one type for the columns of one name: that of the first table that fills it."""
    by_name = {column.name: column for column in like} if isinstance(like, Frame) else like
    return read_frames(tables, [table.source for table in tables], {}, like=by_name)
