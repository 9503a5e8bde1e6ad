"""`monge compare FOLDER`: its own arguments. The work is in `run`, which loads only when it is used."""

import argparse
from pathlib import Path

from monge.errors import InputError

OWN_OPTIONS = "output", "cluster", "checkpoint", "size"


def add_folder_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("one FOLDER: the distance between every two of its tables or images").add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="save the matrix, as .csv, .tsv or .parquet")
    add("--cluster", metavar="ADDRESS", help="of a Dask scheduler, such as tcp://scheduler:8786")
    add("--checkpoint", type=Path, metavar="FILE", help="keep distances for later runs with some of the same samples")
    add("--size", type=int, metavar="N", help="images are shrunk to N × N pixels (default: 32; up to 256)")


def refuse_options(args: argparse.Namespace, names: tuple[str, ...], purpose: str) -> None:
    for name in names:
        if getattr(args, name) not in (None, []) and getattr(args, name) is not False:
            raise InputError(f"--{name.replace('_', '-')} is for {purpose}. Leave it out.")
