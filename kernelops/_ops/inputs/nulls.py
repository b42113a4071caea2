"""Columns and frames, which mark their missing values apart from their numbers.

Asked for a NumPy array, their libraries turn integers with a null into floats, and cast a frame's
columns to one dtype. Both can change values, so each column is read by itself.
"""

from typing import Any, TypeAlias

import numpy as np

from ..._types import Array
from .foreign_types import is_a
from .refusals import refuse_lost_meaning

# The numbers, and True for each that is null. Floats have NaN instead, and times NaT.
WithNulls: TypeAlias = tuple[Array, Array | None]


def can_have_nulls(value: object) -> bool:
    if hasattr(value, "__array__"):  # Another library's Arrow export may hold more than its array.
        return (
            _is_of_pandas(value)
            or is_a(value, "polars", "Series", "DataFrame")
            or is_a(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch")
        )
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def _is_of_pandas(value: object) -> bool:
    is_array = is_a(value, "pandas.api.extensions", "ExtensionArray")
    return is_array or is_a(value, "pandas", "Series", "Index", "DataFrame")


def read_columns(value: Any, name: str) -> WithNulls:
    if is_a(value, "pandas", "DataFrame"):
        if len(dtypes := set(value.dtypes)) < 2 and all(isinstance(x, np.dtype) for x in dtypes):
            return np.asarray(value), None  # One dtype changes no value, and may need no copy.
        if all(isinstance(x, np.dtype) and x.kind in "iuf" for x in dtypes):
            # Reading a column by itself costs 30 microseconds, and small numbers need no check.
            frame = np.asarray(value)
            if not (np.abs(frame) >= np.float64(2**53)).any():
                return frame, None
        columns = [column for _, column in value.items()]
    elif is_a(value, "polars", "DataFrame"):
        if len(dtypes := set(value.dtypes)) < 2 and all(x.is_float() for x in dtypes):
            return np.asarray(value), None
        columns = value.get_columns()
    elif is_a(value, "pyarrow", "Table", "RecordBatch"):
        columns = value.columns
    else:
        return _pandas_column(value) if _is_of_pandas(value) else _arrow_column(value)
    for column in columns:
        refuse_lost_meaning(column, name)
    return _as_frame([read_columns(x, name) for x in columns], len(value))


def _as_frame(columns: list[WithNulls], rows: int) -> WithNulls:
    if not columns:
        return np.empty((rows, 0)), None
    dtypes = {numbers.dtype for numbers, _ in columns}
    if len({x.kind if x.kind in "mM" else "" for x in dtypes}) > 1:
        raise TypeError("it has a column of times beside one of another kind; pass them apart")
    dtype = np.result_type(*dtypes)
    for position, (numbers, nulls) in enumerate(columns):
        if (changed := _changed_by(dtype, numbers, nulls)).size:
            raise ValueError(
                f"its columns meet as {dtype}, which would "
                f"{'overflow at' if dtype.kind in 'mM' else 'round'} {changed[0]} in column "
                f"{position}; pass that column by itself, or cast it"
            )
    frame = np.array([numbers for numbers, _ in columns], dtype).swapaxes(0, 1)
    if all(nulls is None for _, nulls in columns):
        return frame, None
    masks = [np.zeros(x.shape, bool) if nulls is None else nulls for x, nulls in columns]
    return _marked(frame, np.array(masks).swapaxes(0, 1))


def _changed_by(dtype: np.dtype[Any], numbers: Array, nulls: Array | None) -> Array:
    """The values that do not survive promotion to `dtype`: long integers, and distant times."""
    if dtype.kind in "mM" and numbers.dtype != dtype:
        ticks_per_unit = np.ones(1, np.int64).view(numbers.dtype).astype(dtype).view(np.int64)
        limit = np.iinfo(np.int64).max // ticks_per_unit
        changes = np.abs(numbers.astype(np.int64)) > limit  # NaT is -2**63, and so is its abs.
    elif dtype.kind in "fc" and numbers.dtype.kind in "iu" and numbers.itemsize == 8:
        # The largest integers round up to a float that cannot be cast back.
        highest = np.nextafter(dtype.type(np.iinfo(numbers.dtype).max + 1).real, 0)
        changes = np.minimum(numbers.astype(dtype).real, highest).astype(numbers.dtype) != numbers
    else:
        return numbers[:0]
    changed: Array = numbers[changes if nulls is None else changes & ~nulls]
    return changed


def _marked(numbers: Array, nulls: Array) -> WithNulls:
    if numbers.dtype.kind not in "fcmM":
        return numbers, nulls if nulls.any() else None
    missing = np.array("NaT" if numbers.dtype.kind in "mM" else np.nan, numbers.dtype)
    return np.where(nulls, missing, numbers), None


def with_nan(integers: Array, nulls: Array, name: str) -> Array:
    """Return the integers as float64 with NaN for nulls, for an operation that propagates them."""
    if (changed := _changed_by(np.dtype(np.float64), integers, nulls)).size:
        raise ValueError(
            f"{name} has a null, which needs NaN, but float64 would round its integer "
            f"{changed[0]}; fill or drop the nulls, or skip them with the skipna=True of Segments"
        )
    return np.where(nulls, np.nan, integers.astype(np.float64))


def _pandas_column(column: Any) -> WithNulls:
    """Read a column through pandas itself, since its Arrow export needs pyarrow."""
    if is_a(column.dtype, "pandas", "SparseDtype"):
        raise TypeError(f"its dtype is {column.dtype}; pass a dense one")
    if isinstance(column.dtype, np.dtype) or column.dtype.kind == "f":
        return np.asarray(column), None
    array = column.array if is_a(column, "pandas", "Series", "Index") else column
    if is_a(array.dtype, "pandas", "ArrowDtype"):
        return _arrow_column(array.__arrow_array__())
    if is_a(array.dtype, "pandas", "DatetimeTZDtype"):  # A zone would give objects. This gives UTC.
        return np.asarray(array.tz_convert(None)), None
    nulls = np.asarray(array.isna())
    if is_a(array, "pandas", "Categorical"):
        values, _ = _pandas_column(array.categories)
        # A null has the code -1, which takes the appended filler.
        return _marked(np.append(values, np.zeros(1, values.dtype))[array.codes], nulls)
    if is_a(array, "pandas.arrays", "IntegerArray", "BooleanArray"):
        return _marked(array.to_numpy(array.dtype.numpy_dtype, na_value=0), nulls)
    return np.asarray(array), None


def _arrow_column(value: Any) -> WithNulls:
    """Read an Arrow array. A struct becomes a matrix, with a column for each field."""
    import nanoarrow  # It takes 20 ms, and few programs need it.

    is_of_pyarrow = is_a(value, "pyarrow", "Array", "ChunkedArray")
    if is_of_pyarrow and is_a(value.type, "pyarrow", "DictionaryType"):
        value = value.cast(value.type.value_type)  # pyarrow's own array can lose its nulls.
    array, apart = nanoarrow.Array(value), nanoarrow.nulls_separate()
    if array.schema.type == nanoarrow.Type.STRUCT:
        _, columns = array.to_columns_pysequence(handle_nulls=apart)
        return _as_frame(list(map(_from_nanoarrow, columns)), len(array))
    if hasattr(value, "__array__") and _survives_as_array(array):
        return np.asarray(value), None
    return _from_nanoarrow(array.to_pysequence(handle_nulls=apart))


def _survives_as_array(array: Any, within_nulls: bool = False) -> bool:
    """Whether `np.asarray` is exact: it may round a nested struct, and integers beside a null."""
    kind = array.schema.type.name
    has_nulls = within_nulls or any(chunk.null_count for chunk in array.iter_chunk_views())
    if array.n_children:
        children = array.iter_children()
        return kind != "STRUCT" and all(_survives_as_array(x, has_nulls) for x in children)
    have_nan = ("HALF_FLOAT", "FLOAT", "DOUBLE", "DATE32", "DATE64", "TIMESTAMP", "DURATION")
    return kind in have_nan or not has_nulls


def _from_nanoarrow(found: Any) -> WithNulls:
    if isinstance(found, list):  # nanoarrow gives Python's objects for all but plain numbers.
        return np.fromiter(found, object), None
    # For a field that is not nullable, it gives the numbers alone.
    is_valid, numbers = found if isinstance(found, tuple) else (None, found)
    numbers = np.asarray(numbers)
    return (numbers, None) if is_valid is None else _marked(numbers, ~np.asarray(is_valid))
