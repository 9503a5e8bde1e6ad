"""Reading tables as people save them, and writing results safely."""

from monge.files.options import ReadOptions
from monge.files.read import read_table
from monge.files.table import Table
from monge.files.write import check_ending, check_outputs, replacing

__all__ = ["ReadOptions", "Table", "check_ending", "check_outputs", "read_table", "replacing"]
