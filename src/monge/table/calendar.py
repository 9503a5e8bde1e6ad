"""The parts of a time, and the units and spellings of times in formulas."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array, Floats
from monge.table.column import Column, fixed_offset

PARTS = ("year", "quarter", "month", "day", "weekday", "hour", "minute", "date")
UNITS = {
    "microsecond": 1e-6,
    "millisecond": 1e-3,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": 86400.0,
    "week": 604800.0,
    "year": 31557600.0,
}
CALENDARS = ("local", "months", "month ends")
_DAY = 86400
_MONTH = 32 * _DAY  # seconds that every month fits in


def local_seconds(times: Column) -> Floats:
    """Seconds since 1970 on each cell's own clocks, with NaN for gaps."""
    return times.numbers + times.utc_offsets


def from_local_seconds(seconds: Floats, like: Column, offsets: Array | None = None) -> Column:
    """The inverse of `local_seconds`, in the type of `like`. NaN is a gap.

    Args:
        offsets: The seconds by which each cell's clocks are ahead of UTC. Without them, the clocks are those of
            `like`: its zone, or its cells' own offsets, row for row.
    """
    if offsets is None and like.offsets is not None:
        offsets = np.resize(like.offsets, len(seconds))
    times = like.with_numbers(seconds)
    if times.values.dtype == "M8[ns]":  # float64 has no room for the nanoseconds of a date
        times = replace(times, values=(times.values + np.timedelta64(500, "ns")).astype("M8[us]").astype("M8[ns]"))
    if like.kind != "time" or (offsets is None and not like.storage.zone):
        return times
    ahead = _offsets_in_zone(times) if offsets is None else np.where(times.gaps, 0, offsets)
    times = replace(times, values=times.values - ahead.astype(np.int64).astype("m8[s]"))
    return times if offsets is None else times.with_offsets(offsets)


def _offsets_in_zone(local: Column) -> Array:
    """The offsets that a column's zone has when its clocks show these values."""
    if (fixed := fixed_offset(local.storage.zone)) is not None:
        return np.full(len(local), fixed)
    seconds = local.values.astype("M8[s]")
    moments = pc.assume_timezone(seconds, local.storage.zone, ambiguous="earliest", nonexistent="latest")
    return np.asarray(seconds.view(np.int64) - moments.cast(pa.int64()).to_numpy())


def on_calendar(seconds: Floats, calendar: str) -> Floats:
    """Local times on a scale with even steps: as they are, or in months, with the place in the month as a fraction."""
    if calendar == "local":
        return seconds
    if calendar == "month ends":  # the day after is the first of a month
        seconds = seconds + _DAY
    months = np.nan_to_num(seconds).astype(np.int64).astype("M8[s]").astype("M8[M]")
    numbers: Floats = months.view(np.int64) + (seconds - months.astype("M8[s]").view(np.int64)) / _MONTH
    return numbers


def off_calendar(numbers: Floats, calendar: str, like: Column) -> Column:
    """The times that these numbers from `on_calendar` stand for."""
    seconds = np.rint(numbers).astype(np.int64)
    if calendar != "local":
        months = np.floor(numbers + 1e-8)
        seconds = months.astype(np.int64).astype("M8[M]").astype("M8[s]").view(np.int64)
        seconds += np.rint((numbers - months) * _MONTH).astype(np.int64)
    if calendar == "month ends":
        seconds -= _DAY
    return from_local_seconds(seconds.astype(np.float64), like)


def part_of(times: Column, part: str) -> Column:
    """A part of each time, on its own clocks. Monday is weekday 0."""
    # Not by `local_seconds`, which would round the last microsecond of 9999 into the next year.
    moments = times.values if times.kind == "time" else np.zeros(len(times), "M8[s]")  # a column of gaps has any type
    seconds = np.where(times.gaps, 0, moments.astype("M8[s]").view(np.int64) + times.utc_offsets)
    stamps = pa.array(seconds, pa.timestamp("s"))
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
