"""Columns from Arrow arrays and back. Every dataframe library reaches monge this way."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array
from monge.errors import InputTypeError
from monge.table.column import Column, Storage

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_CLOCK = re.compile(r"\d?\d:[0-5]\d(:[0-5]\d)?")
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def from_arrow(name: str, array: pa.Array | pa.ChunkedArray, pandas: str | None = None) -> Column:
    """A column of numbers, booleans, times, durations or text. Text that is all ISO times or 05:30 is not text."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    storage = Storage(pandas=pandas)
    if pa.types.is_dictionary(array.type):
        is_text = array.type.value_type in _TEXT_TYPES
        categories = array.dictionary.to_pylist() if is_text else from_arrow(name, array.dictionary).cells()
        storage = replace(
            storage, categories=tuple(categories), ordered=array.type.ordered, index=str(array.type.index_type)
        )
        array = array.dictionary.cast(_plain(array.dictionary.type)).take(array.indices)
    kind = array.type
    storage = replace(storage, arrow=str(kind))
    gaps = array.is_null().to_numpy(zero_copy_only=False)
    if pa.types.is_decimal(kind):
        storage = replace(storage, arrow=None, decimal=(kind.precision, kind.scale))
        digits = array.cast(pa.string())
        array = digits.cast(pa.float64())
        if not array.cast(pa.string()).cast(kind, safe=False).equals(digits.cast(kind)):  # too many digits for a float
            array = digits
    elif pa.types.is_timestamp(kind):
        storage = replace(storage, arrow=f"timestamp[{kind.unit}]", zone=kind.tz)
    elif pa.types.is_time(kind):
        array = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif pa.types.is_null(kind) or pa.types.is_float16(kind):
        array = array.cast(pa.float32())

    if array.type in _TEXT_TYPES:
        hashed = array.cast(_plain(array.type)).dictionary_encode()
        indices, words = hashed.indices.fill_null(0).to_numpy(), hashed.dictionary.to_pylist()
        return _as_times(Column.of_text(name, indices, words, gaps, storage))
    if not pa.types.is_primitive(array.type) or pa.types.is_interval(array.type):
        raise InputTypeError(f"Column {name!r} holds {kind}, not numbers, text or times. Drop it, or split it up.")
    zero = pa.array([0], pa.int32() if array.type == pa.date32() else pa.int64()).cast(array.type)[0]
    values = array.fill_null(zero).to_numpy(zero_copy_only=False)
    return Column(name, values, gaps | np.isnan(values) if values.dtype.kind == "f" else gaps, None, storage)


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if kind == pa.string_view() else kind


def _as_times(text: Column) -> Column:
    """The times that a text column spells, if they can be spelled again to the letter."""
    assert text.words is not None
    if (first := _ISO_TIME.fullmatch(text.words[0])) and all(map(_ISO_TIME.fullmatch, text.words)):
        with suppress(ValueError):  # 2024-13-45 is a code
            times, separator = text.words.astype("datetime64"), first[1] or "T"
            if (_spell(times, separator) == text.words).all():
                return Column(
                    text.name, times[text.values], text.gaps, None, replace(text.storage, separator=separator)
                )
    if all(map(_CLOCK.fullmatch, text.words)) and len({word.count(":") for word in text.words}) == 1:
        fields = np.array([word.split(":") for word in text.words]).astype(np.int64)
        clocks = (fields @ 60 ** np.arange(fields.shape[1])[::-1]).astype("m8[m]" if fields.shape[1] == 2 else "m8[s]")
        for separator in ("02", "01"):
            if (_spell(clocks, separator) == text.words).all():
                return Column(
                    text.name, clocks[text.values], text.gaps, None, replace(text.storage, separator=separator)
                )
    return text


def _spell(times: Array, separator: str) -> Array:
    if times.dtype.kind == "m":
        seconds = times.astype("m8[s]").view(np.int64).tolist()
        clocks = [f"{each // 3600:{separator}}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds]
        return np.array([clock[:-3] for clock in clocks] if times.dtype == "m8[m]" else clocks, object)
    return np.strings.replace(times.astype(str), "T", separator) if len(times) else times.astype(str)


def _categories(column: Column) -> pa.Array:
    """The declared categories of a column, in the type of its cells."""
    cells, kind = column.storage.categories or (), to_arrow(column.take(slice(0))).type
    if column.kind not in ("time", "duration") or column.storage.separator:
        return pa.array(cells).cast(kind)
    if column.kind == "duration":
        return to_arrow(column.with_numbers(np.array(cells, np.float64)))
    return to_arrow(replace(column, values=np.array(cells, column.values.dtype), gaps=np.zeros(len(cells), bool)))


def to_dictionary(column: Column) -> pa.DictionaryArray:
    """A categorical column with its declared categories first, and then any that it has gained."""
    cells, declared = to_arrow(column), _categories(column)
    categories = pa.concat_arrays([declared, cells.drop_null()]).unique()
    codes = pc.index_in(cells, categories)
    codes = codes.cast(column.storage.index) if len(categories) == len(declared) else codes
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.storage.ordered)


def to_arrow(column: Column) -> pa.Array:
    """The column in the type that it came in, but not dictionary-encoded."""
    storage, values, gaps = column.storage, column.values, column.gaps
    if column.words is not None:
        array = pa.array(column.words, pa.large_string()).take(pa.array(values, mask=gaps))
    elif storage.separator:
        array = pa.array(_spell(values, storage.separator).astype(object), pa.large_string(), mask=gaps)
    else:
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in "hm":
            values = values.astype(f"{values.dtype.kind}8[s]")
        array = pa.array(values, mask=gaps & ~np.isnan(values) if column.kind == "float" else gaps)

    if storage.decimal:
        wide = pa.decimal128 if storage.decimal[0] <= 38 else pa.decimal256
        return array.cast(pa.string()).cast(wide(*storage.decimal), safe=False)
    if storage.arrow is None:
        return array.cast(pa.timestamp(array.type.unit, storage.zone)) if storage.zone else array
    kind = pa.type_for_alias(storage.arrow)
    if pa.types.is_null(kind):
        return pa.nulls(len(array))
    if pa.types.is_time(kind):
        array = array.cast(pa.int64()).cast(pa.time64("ns"))
    return array.cast(pa.timestamp(kind.unit, storage.zone) if storage.zone else kind, safe=False)
