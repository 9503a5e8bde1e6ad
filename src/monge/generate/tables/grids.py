"""Which numbers a column can hold: those that it lists, and those on the steps of its smooth stretches."""

import numpy as np

from monge.arrays import Bools, Floats
from monge.generate.tables.codec import Codec
from monge.generate.tables.formats import Format
from monge.generate.tables.marginals import DAY
from monge.generate.tables.variable import Variable
from monge.table.cells import quoted
from monge.table.column import Column


def off_grid(codec: Codec, column: Column) -> Bools:
    """The cells between the steps of a free column, such as 2,507 among multiples of 25, or a Sunday among weekdays."""
    fmt = codec.formats[column.name]
    off = np.zeros(len(column), bool)
    if fmt.role != "number" or column.name in codec.rules:
        return off
    numbers = fmt.read(column)
    if fmt.like.kind == "integer":
        off |= np.abs(column.numbers - numbers) > 1e-6
    if fmt.step and column.name not in codec.anchors:
        parts = dict(zip(("whole", "day", "clock"), (numbers, *fmt.day_and_clock(numbers)), strict=True))
        for part, variable in codec.variables_of(column.name).items():
            if grids := [variable.states[k].detail for k in variable.where("grid")]:
                own = parts[part]
                misses = [np.abs(variable.rounded(own, np.array(grid)) - own) for grid in grids]
                off |= (np.min(misses, axis=0) > fmt.step / 2) & ~np.isin(own, variable.values)
    return off


def extent(variable: Variable) -> tuple[float, float]:
    """The least and the greatest value that a variable takes."""
    ends = np.r_[variable.values[variable.where("value")], _stretches(variable).ravel()]
    return float(ends.min(initial=np.inf)), float(ends.max(initial=-np.inf))


def _stretches(variable: Variable) -> Floats:
    """The first and the last value of each piece."""
    half = variable.grid[0] / 2
    return variable.rounded(np.array([(x.values[0] + half, x.values[-1] - half) for x in variable.pieces]))  # type: ignore[no-any-return]


def _plain(codec: Codec, name: str) -> Variable | None:
    """The variable that draws all of a column's values, if one does."""
    variable = codec.first_variable(name)
    return variable if variable.part == "whole" and not len(variable.where("derived")) else None


def reaches(codec: Codec, name: str, low: float, high: float) -> bool:
    """Whether a column can have a value from `low` to `high`."""
    fmt, variable = codec.formats[name], _plain(codec, name)
    if variable is None:
        return _has_step(fmt, max(low, fmt.bounds[0]), min(high, fmt.bounds[1]), fmt.step, 0)
    grids, stretches = [variable.states[k].detail for k in variable.where("grid")], _stretches(variable)
    return bool(((variable.values >= low) & (variable.values <= high)).any()) or any(
        _has_step(fmt, max(low, stretches[piece, 0]), min(high, stretches[piece, 1]), step, origin)
        for step, origin, piece in grids
    )


def _has_step(fmt: Format, low: float, high: float, step: float, origin: float) -> bool:
    if low > high:
        return False
    near = fmt.rounded(origin + step * (np.rint((low - origin) / step) + np.arange(2))) if step else np.array([low])
    return bool(((near >= low) & (near <= high)).any())


def steps_in_words(codec: Codec, name: str) -> str:
    """Such as "from 25 to 4975, in steps of 25"."""
    fmt, variable = codec.formats[name], _plain(codec, name)
    apart = variable is not None and len(variable.pieces) > 1
    stretches = _stretches(variable) if variable and apart else np.array([fmt.bounds])
    words = " and ".join("from {} to {}".format(*quoted(fmt.write(ends))) for ends in stretches)
    variables = [codec.variables[k] for k in codec.places[name] if name not in codec.rules | codec.anchors]
    steps = [min(x.states[k].detail[0] for k in x.where("grid")) for x in variables if x.pieces]
    if fmt.timed:
        step = min(steps, default=0)
        if step == 7 * DAY:
            return f"{words}, on the days of the week that the table has"
        if step >= DAY:
            return f"{words}, in steps of {step / DAY:g} d"
        return f"{words}, in steps of {step:g} s" if step else words
    if fmt.decimals is None:
        return words
    coarse = steps and steps[0] > 1.5 * fmt.step
    return f"{words}, in steps of {steps[0]:g}" if coarse else f"{words}, to {fmt.decimals} decimals"
