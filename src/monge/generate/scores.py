"""The table that `score` gives, whatever was scored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.errors import InputError, option
from monge.table.column import Column
from monge.table.frame import Frame


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"{option('alpha')} is {alpha}. Give a share between 0 and 1.")


def novelty_columns(log_density: Floats, p_values: Floats, alpha: float) -> dict[str, Any]:
    return {"log_density": log_density, "p_value": p_values, "unusual": p_values < alpha}


def label_columns(labels: list[Any], column: Column, chances: Floats, log_densities: Floats) -> dict[str, Any]:
    """`column` holds the labels with their type, and the arrays have a column for each."""
    columns: dict[str, Any] = {"predicted": column.take(chances.argmax(1))}
    columns |= {f"p({label})": chances[:, k] for k, label in enumerate(labels)}
    return columns | {f"log_density({label})": log_densities[:, k] for k, label in enumerate(labels)}


def table_of(rows: Frame, columns: Mapping[str, Any], keys: Mapping[str, Any]) -> Frame:
    """New columns for these rows, in their library and under their index."""
    made = [
        replace(cells, name=name) if isinstance(cells, Column) else Column(name, cells, np.zeros(len(cells), bool))
        for name, cells in columns.items()
    ]
    return replace(rows, columns=made, keys=keys)
