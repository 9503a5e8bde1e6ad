"""The parts of a time, and the units and spellings of times in formulas."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays.columns import Column

PARTS = ("year", "quarter", "month", "day", "weekday", "hour", "minute", "date")
UNITS = {"second": 1.0, "minute": 60.0, "hour": 3600.0, "day": 86400.0, "week": 604800.0, "year": 31557600.0}


def part_of(times: Column, part: str) -> Column:
    """A part of each time, on the clocks of its own zone. Monday is weekday 0."""
    moments = times.values if times.kind == "time" else np.zeros(len(times), "M8[s]")  # a column of gaps has any type
    seconds = np.where(times.gaps, 0, moments.astype("M8[s]").view(np.int64))
    stamps = pc.local_timestamp(pa.array(seconds, pa.timestamp("s", times.storage.zone)))
    if part == "date":
        values = stamps.to_numpy().astype("M8[D]")
    else:
        values = pc.call_function("day_of_week" if part == "weekday" else part, [stamps]).to_numpy()
    return Column(f"{part}({times.name})", values, times.gaps)


def spell_span(seconds: float) -> str:
    """A duration in the largest unit that gives a whole number, such as `12 minutes`."""
    unit = next((unit for unit in ("day", "hour", "minute") if seconds % UNITS[unit] == 0), "second")
    count = seconds / UNITS[unit]
    return f"{count:.15g} {unit}{'' if count == 1 else 's'}"


def spell_time(seconds: float) -> str:
    moment = np.datetime64(round(seconds * 1e6), "us")
    return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")


def spell_clock(seconds: float) -> str:
    """A time of day, or a duration if it is none."""
    if not 0 <= seconds < UNITS["day"]:
        return spell_span(seconds)
    return spell_time(seconds)[11:] or "00:00"
