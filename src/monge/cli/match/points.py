"""Two tables of points, with the distance between them as the cost."""

import re
from argparse import Namespace
from pathlib import Path

import numpy as np

from monge.cli.match.problem import Problem, column_list, distinct, masses, numbered, side_titles
from monge.costs import Points
from monge.costs.metrics import Metric
from monge.errors import InputError
from monge.files import Table
from monge.files.header import is_id_title
from monge.files.options import for_each_file
from monge.report.matching import Positions
from monge.table.names import fold, words
from monge.table.numbers import counts_up, has_leading_zero

_GLOBE_AXES = "latitude|lat", "longitude|long|lon|lng"
_COST_TITLES = {"haversine": "km", "sqeuclidean": "squared distance"}


def read_points(tables: list[Table], args: Namespace) -> Problem:
    amounts = [
        table.find(name) if name else None for table, name in zip(tables, (args.supply, args.demand), strict=True)
    ]
    ids = [
        table.find(name) if name else None for table, name in zip(tables, for_each_file(args.id, "id", 2), strict=True)
    ]
    axes = [
        column_list(table, on) if on else _usual_axes(table, {ids[k], amounts[k]})
        for k, (table, on) in enumerate(zip(tables, for_each_file(args.on, "on", 2), strict=True))
    ]
    first, second = tables
    if len(axes[0]) != len(axes[1]):
        raise InputError(
            f"{first.source} has {len(axes[0])} coordinates and {second.source} has {len(axes[1])}. "
            "Choose as many from each with --on."
        )
    on_globe = [_latitude_longitude(table, columns) for table, columns in zip(tables, axes, strict=True)]
    if not args.on and bool(on_globe[0]) != bool(on_globe[1]) and first.header and second.header:
        raise InputError("Only one of the files has latitude and longitude. Name the coordinates with --on.")
    if not args.metric and any(on_globe) and len(axes[0]) != 2:
        raise InputError("--on mixes degrees with other coordinates. Give latitude and longitude alone, or a --metric.")
    metric: Metric = args.metric or ("haversine" if any(on_globe) else "euclidean")
    if metric == "haversine":
        if len(axes[0]) != 2:
            raise InputError("--metric haversine takes two coordinates, as in --on latitude,longitude.")
        # Where only one file names its coordinates, the other's are in the same order.
        named = 0 if on_globe[0] else 1
        step = -1 if on_globe[named] and on_globe[named] != axes[named] else 1
        axes = [ordered or columns[::step] for ordered, columns in zip(on_globe, axes, strict=True)]

    coordinates, names, id_titles, weights, notes = [], [], [], [], []
    for table, columns, id_column, amount, role in zip(tables, axes, ids, amounts, ("supply", "demand"), strict=True):
        coordinates.append(table.finite_numbers(columns).astype(np.float64))
        if metric == "haversine":
            _check_degrees(table, columns, coordinates[-1])
        if id_column is None:
            id_column = _usual_id(table, {*columns, amount})
        names.append(numbered(len(table)) if id_column is None else distinct(table.text(id_column), "row", table.lines))
        id_titles.append(table.header[id_column] if table.header and id_column is not None else "")
        weights.append(None if amount is None else masses(table, [amount]))
        if id_column is None:
            notes.append(f"{table.source}: points are numbered from 1; --id names them.")
        if amount is None and role in map(fold, table.names):
            notes.append(f"{table.source}: each point counts as 1; --{role} {role} uses that column.")

    axis_names = [first.names[k] for k in axes[0]]
    on = ", ".join(axis_names) if first.header and len(axis_names) <= 6 else f"{len(axis_names)} coordinates"
    stems = [Path(table.source).name.partition(".")[0] for table in tables]
    return Problem(
        Points(coordinates[0], coordinates[1], metric),
        (names[0], names[1]),
        side_titles((stems[0], stems[1]), (id_titles[0], id_titles[1])),
        _COST_TITLES.get(metric, "distance"),
        f"Read {len(first)} points from {first.source} and {len(second)} from {second.source}; {metric} on {on}.",
        weights[0],
        weights[1],
        Positions(coordinates[0], coordinates[1], axis_names, on_globe=metric == "haversine"),
        notes,
    )


def _usual_axes(table: Table, taken: set[int | None]) -> list[int]:
    free = [k for k in range(len(table.columns)) if k not in taken]
    if table.header is None and (numeric := [k for k in free if k > 0 or not table.holds_text(0)]):
        first = table.text(0)
        if (
            table.row_names is None
            and numeric[0] == 0
            and len(numeric) > 2
            and (counts_up(first) or has_leading_zero(first))
        ):
            raise InputError(f"{table.source}, column 1 may hold ids or coordinates. Say which with --id 1 or --on.")
        return numeric
    folded = [fold(name) for name in table.names]
    plane = [table.find(axis) for axis in "xyz" if axis in folded]
    globe = _latitude_longitude(table, free)
    if (len(plane) > 1) != bool(globe):
        return globe or plane
    raise InputError(
        f"Name the coordinates with --on, from the columns of {table.source}: {', '.join(table.names[:12])}."
    )


def _latitude_longitude(table: Table, columns: list[int]) -> list[int]:
    """The latitude and the longitude among these columns, or nothing unless there is one of each."""
    titles = {k: words(table.names[k]) for k in columns}
    found = [[k for k in columns if re.search(rf"\b({axis})\b", titles[k])] for axis in _GLOBE_AXES]
    if not any(found):  # pickuplat and pickuplng differ in nothing else, unlike plate and colony
        rests = [
            {re.sub(axis, "#", titles[k]): k for k in columns if re.search(axis, titles[k])} for axis in _GLOBE_AXES
        ]
        found = [[own[rest] for rest in rests[0].keys() & rests[1].keys()] for own in rests]
    return found[0] + found[1] if len(found[0]) == len(found[1]) == 1 else []


def _check_degrees(table: Table, columns: list[int], degrees: np.ndarray) -> None:
    outside = np.argwhere(np.abs(degrees) > [90, 360])
    if len(outside):
        row, axis = outside[0]
        kind = "longitude" if axis else "latitude"
        raise InputError(
            f"{table.place(row, columns[axis])} is {degrees[row, axis]:g}, which is no {kind}. "
            "Give --on latitude,longitude in degrees, or choose another --metric."
        )


def _usual_id(table: Table, taken: set[int | None]) -> int | None:
    """A column of names, preferring one that is called so, and then one that differs in every row."""
    named = [
        k for k in range(len(table.columns)) if k not in taken and (is_id_title(table.names[k]) or table.holds_text(k))
    ]
    return min(
        named, key=lambda k: (not is_id_title(table.names[k]), len(set(table.text(k))) < len(table)), default=None
    )
