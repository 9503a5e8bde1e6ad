"""Columns from Arrow arrays and back. Every dataframe library reaches monge this way."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.errors import InputError, InputTypeError, option
from monge.table.column import Column, Storage, fixed_offset
from monge.table.spelling import spell, spelling_of

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_DIGITS_OF_DECIMAL128 = 38


def from_arrow(name: str, array: pa.Array | pa.ChunkedArray, pandas: str | None = None) -> Column:
    """A column of numbers, booleans, times, durations or text."""
    array = _joined(array) if isinstance(array, pa.ChunkedArray) else array
    if array.type == pa.uuid():
        array = pa.array([cell and str(cell) for cell in array.to_pylist()], pa.string())
    storage = Storage(pandas=pandas)
    if pa.types.is_dictionary(array.type):
        is_text = array.type.value_type in _TEXT_TYPES
        categories = array.dictionary.to_pylist() if is_text else from_arrow(name, array.dictionary).cells()
        storage = replace(
            storage, categories=tuple(categories), ordered=array.type.ordered, index=str(array.type.index_type)
        )
        array = _without_views(array.dictionary).take(array.indices)
    kind = array.type
    if pa.types.is_decimal(kind):
        numbers = from_arrow(name, _decimals_as_numbers(array))
        return replace(numbers, storage=replace(storage, decimal=(kind.precision, kind.scale))).with_original(array)

    storage = replace(storage, arrow=str(kind))
    gaps = array.is_null().to_numpy(zero_copy_only=False)
    if kind in _TEXT_TYPES:
        hashed = _without_views(array).dictionary_encode()
        return Column.of_text(name, hashed.indices.fill_null(0).to_numpy(), hashed.dictionary, gaps, storage)
    if pa.types.is_timestamp(kind):
        if not is_known_zone(kind.tz):
            raise unreadable(name, f"times in the unknown zone {kind.tz!r}")
        storage = replace(storage, arrow=f"timestamp[{kind.unit}]", zone=kind.tz)
    elif pa.types.is_time(kind):
        array = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif pa.types.is_null(kind) or pa.types.is_float16(kind):
        array = array.cast(pa.float32())
    if not pa.types.is_primitive(array.type) or pa.types.is_interval(array.type):
        raise unreadable(name, str(kind))
    zero = pa.array([0], pa.int32() if array.type == pa.date32() else pa.int64()).cast(array.type)[0]
    values = array.fill_null(zero).to_numpy(zero_copy_only=False)
    return Column(name, values, gaps | np.isnan(values) if values.dtype.kind == "f" else gaps, None, storage)


def unreadable(name: str, contents: str) -> InputError:
    return InputTypeError(
        f"Column {name!r} holds {contents}, which cannot be read. "
        f"Convert it to numbers, text or times, drop it, or leave it out with {option('ignore', [name])}."
    )


def is_known_zone(zone: str | None) -> bool:
    try:
        return fixed_offset(zone) is not None or pc.hour(pa.scalar(0, pa.timestamp("s", zone))).is_valid
    except pa.ArrowInvalid:
        return False


def _joined(chunks: pa.ChunkedArray) -> pa.Array:
    try:
        return chunks.combine_chunks()
    except pa.ArrowInvalid:  # the chunks' codes are too narrow for all their dictionaries, or their text too long
        is_coded = pa.types.is_dictionary(kind := chunks.type)
        wider = pa.dictionary(pa.int32(), kind.value_type, kind.ordered) if is_coded else pa.large_string()
        return chunks.cast(wider).combine_chunks()


def _without_views(array: pa.Array) -> pa.Array:
    """Few of Arrow's functions take string views."""
    return array.cast(pa.large_string()) if array.type == pa.string_view() else array


def _decimals_as_numbers(decimals: pa.Array) -> pa.Array:
    digits = decimals.cast(pa.string())
    floats = digits.cast(pa.float64())  # the nearest ones, which the direct cast does not give
    if decimals.type.scale:
        return floats
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:  # beyond 64 bits. Those that floats cannot tell apart are serial numbers.
        return floats if len(floats.unique()) == len(digits.unique()) else digits


def _categories(column: Column) -> pa.Array:
    """The declared categories of a column, in the type of its cells."""
    cells = column.storage.categories or ()
    if column.kind not in ("time", "duration") or spelling_of(column):
        return pa.array(cells).cast(to_arrow(column.take(slice(0))).type)
    if column.kind == "duration":
        return to_arrow(column.with_numbers(np.array(cells, np.float64)))
    return to_arrow(replace(column, values=np.array(cells, column.values.dtype), gaps=np.zeros(len(cells), bool)))


def to_dictionary(column: Column) -> pa.DictionaryArray:
    """A categorical column with its declared categories first, and then any that it has gained."""
    cells = to_arrow(column)
    declared = _categories(column)
    categories = pa.concat_arrays([declared, cells.drop_null()]).unique()
    codes = pc.index_in(cells, categories)
    codes = codes.cast(column.storage.index) if len(categories) == len(declared) else codes
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.storage.ordered)


def to_arrow(column: Column) -> pa.Array:
    """The column in the type that it came in, but not dictionary-encoded. Times with several offsets are in UTC."""
    original = column.original
    if original is None:
        return _from_values(column)
    if not original.null_count:
        return original
    rest = _from_values(replace(column, gaps=column.gaps | np.asarray(original.is_valid())))
    return pc.coalesce(_without_views(original), _without_views(rest)).cast(original.type)


def as_values(column: Column) -> Column:
    """A column that was read from text, for `to_arrow` to give as the numbers or times that it holds."""
    return replace(column, storage=Storage(zone=column.storage.zone), _original=None) if spelling_of(column) else column


def _from_values(column: Column) -> pa.Array:
    storage = column.storage
    values = column.values
    if column.words is not None:
        array = pa.array(column.words, pa.large_string()).take(pa.array(values, mask=column.gaps))
    elif spelling_of(column):
        return spell(column).cast(storage.arrow or pa.large_string())
    else:
        if column.kind in ("time", "duration") and np.datetime_data(values.dtype)[0] in ("h", "m"):
            values = values.astype(f"{values.dtype.kind}8[s]")
        array = pa.array(values, mask=column.gaps & ~np.isnan(values) if column.kind == "float" else column.gaps)

    if storage.decimal:
        decimal = pa.decimal128 if storage.decimal[0] <= _DIGITS_OF_DECIMAL128 else pa.decimal256
        return array.cast(pa.string()).cast(decimal(*storage.decimal), safe=False)
    kind = pa.type_for_alias(storage.arrow) if storage.arrow else array.type
    if pa.types.is_null(kind):
        return pa.nulls(len(array))
    if pa.types.is_time(kind):
        array = array.cast(pa.int64()).cast(pa.time64("ns"))
    return array.cast(pa.timestamp(kind.unit, storage.zone) if storage.zone else kind, safe=False)
