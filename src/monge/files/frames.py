"""A file's table with each column in its own type."""

import numpy as np

from monge.arrays.columns import Column
from monge.arrays.frames import Frame
from monge.files.table import Table


def to_frame(table: Table) -> Frame:
    """Type every column. Rows are named by their lines in the file."""
    columns = []
    for k, name in enumerate(table.names):
        cells = table.values(k)
        gaps = np.ma.getmaskarray(cells)
        if cells.dtype == object:
            columns.append(Column.of_text(name, np.arange(len(table)), cells.data, gaps))
        else:
            columns.append(Column(name, np.asarray(cells.data), gaps))
    return Frame(columns, len(table), index=np.asarray(table.lines))
