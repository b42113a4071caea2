"""Columns and frames that mark their missing values apart from their numbers.

Asked for a NumPy array, their libraries turn integers with a null into floats, which round them.
So those are read through the Arrow protocol, which every such library exports. pandas exports it
only where pyarrow is installed, and so is asked itself.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from ..._types import Array
from .refusals import refuse_lost_meaning

# The numbers, and True for each that is null. Floats have NaN instead, and times NaT.
WithNulls: TypeAlias = tuple[Array, Array | None]

_EXACT_IN_FLOAT64 = 2.0**53
_MIXED = "it has a column of times beside one of another kind; pass them apart"


def can_have_nulls(value: object) -> bool:
    marks = ("isna", "__arrow_c_array__", "__arrow_c_stream__")
    return any(hasattr(type(value), mark) for mark in marks)


def read_columns(value: Any, name: str) -> WithNulls:
    is_of_pandas = hasattr(type(value), "isna")
    columns, is_frame = _pandas_columns(value, name) if is_of_pandas else _arrow_columns(value)
    if not columns:
        return np.asanyarray(value), None
    arrays = [array for array, _ in columns]
    numbers = _as_one_array(arrays) if is_frame else arrays[0]
    if all(nulls is None for _, nulls in columns) or numbers.dtype.kind not in "biufc":
        return numbers, None
    masks = [np.zeros(len(numbers), bool) if nulls is None else nulls for _, nulls in columns]
    nulls = np.array(masks).T if is_frame else masks[0]
    if numbers.dtype.kind in "biu":
        return numbers, nulls
    return np.where(nulls, numbers.dtype.type(np.nan), numbers), None


def _as_one_array(columns: list[Array]) -> Array:
    if len({x.dtype.kind if x.dtype.kind in "mM" else "" for x in columns}) > 1:
        raise TypeError(_MIXED)
    frame = np.array(columns).T
    long = (x for x in columns if frame.dtype.kind in "fc" and x.dtype.kind in "iu")
    for column in long:
        if (too_large := np.abs(column.astype(np.float64)) >= _EXACT_IN_FLOAT64).any():
            raise ValueError(
                f"its columns meet as floats, which would round the integer "
                f"{column[too_large][0]}; pass that column by itself, or cast it"
            )
    return frame


def with_nan(integers: Array, nulls: Array, name: str) -> Array:
    """For an operation that does not skip the nulls, and so needs NaN to spread them."""
    floats = np.where(nulls, np.nan, integers.astype(np.float64))
    if integers.itemsize == 8 and (too_large := np.abs(floats) >= _EXACT_IN_FLOAT64).any():
        raise ValueError(
            f"{name} has a null, which needs NaN, but float64 would round its integer "
            f"{integers[too_large][0]}; fill or drop the nulls, or skip them with the "
            "skipna=True of Segments"
        )
    return floats


def _pandas_columns(value: Any, name: str) -> tuple[list[WithNulls], bool]:
    """No columns stand for an object that NumPy reads as it is. Also whether it is a frame."""
    is_frame = value.ndim == 2 and hasattr(type(value), "items")
    dtypes = set(value.dtypes) if is_frame else {value.dtype}
    # A frame gives objects for booleans beside numbers.
    is_mixed = len(dtypes) > 1 and np.dtype(bool) in dtypes
    if all(isinstance(dtype, np.dtype) for dtype in dtypes) and not is_mixed:
        return [], is_frame
    columns = [column for _, column in value.items()] if is_frame else [value]
    return [_pandas_column(column, name) for column in columns], is_frame


def _pandas_column(column: Any, name: str) -> WithNulls:
    refuse_lost_meaning(column, name)
    if column.dtype.kind in "mM":  # A time zone would give objects. This gives UTC.
        unit = getattr(column.dtype, "numpy_dtype", None) or column.dtype.base
        if str(column.dtype).startswith("date") and hasattr(column.dtype, "pyarrow_dtype"):
            return np.asarray(column.array.__arrow_array__()), None
        return column.to_numpy(unit, na_value=np.array("NaT", unit)[()]), None
    nulls = np.asarray(column.isna())
    if column.dtype.kind == "f" or not nulls.any():
        return np.asarray(column), None
    array = getattr(column, "array", column)
    if nulls.all():
        return np.zeros(len(nulls), np.asarray(array[:0]).dtype), nulls
    # One of its own values is a filler that every kind of column takes, categories too.
    return np.asarray(array.fillna(array[int(nulls.argmin())])), nulls


def _arrow_columns(value: Any) -> tuple[list[WithNulls], bool]:
    import nanoarrow  # It takes 20 ms, and few programs need it.

    table, kinds = nanoarrow.Array(value), nanoarrow.Type
    is_frame, parts = table.schema.type == kinds.STRUCT, list(_parts_of(table))
    has_nulls = any(chunk.null_count for part in parts for chunk in part.iter_chunk_views())
    floats = (kinds.HALF_FLOAT, kinds.FLOAT, kinds.DOUBLE)
    times = (kinds.DATE32, kinds.DATE64, kinds.TIMESTAMP, kinds.DURATION)
    leaves = [part.schema.type for part in parts if not part.n_children]
    if is_frame and len({(x in times, x == kinds.DURATION) for x in leaves}) > 1:
        raise TypeError(_MIXED)
    have_nan = all(x in floats + times for x in leaves)
    if (have_nan or not has_nulls) and hasattr(value, "__array__"):
        return [], is_frame
    apart = nanoarrow.nulls_separate()
    if is_frame:
        found = table.to_columns_pysequence(handle_nulls=apart)[1]
    else:
        found = [table.to_pysequence(handle_nulls=apart)]
    return list(map(_arrow_column, found)), is_frame


def _parts_of(array: Any) -> Iterator[Any]:
    yield array
    for child in array.iter_children():
        yield from _parts_of(child)


def _arrow_column(found: Any) -> WithNulls:
    if isinstance(found, list):  # nanoarrow gives Python's objects for all but plain numbers.
        return np.array(found, object), None
    is_valid, numbers = found
    return np.asarray(numbers), None if is_valid is None else ~np.asarray(is_valid)
