"""NumPy's arrays as the operations handle them: see `Arrays` in _ops/back_ends.py."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._types import Array, Shape, Target, Terms
from . import native
from .memory import allocate, contiguous, is_contiguous, tiles

xp = np
readable = np.asarray

# A composed reduction's temporaries may take 16 MiB, plus 32 bytes for each row.
TILE_BYTES, _TILE_BYTES_PER_ROW = 16 << 20, 32


def take(data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
    # NumPy checks indices and then reads them again, so another thread must not change them.
    return contiguous(data if indices is None else data[indices.copy()], dtype)


def put(table: Array, used: Array, rows: Array) -> None:
    table[used] = rows


def flatten(data: Array, axes: int) -> Terms:
    """Merge the leading axes without a copy. Uneven rows, as in a cropped image, get indices."""
    count, row_shape = math.prod(data.shape[:axes]), data.shape[axes:]
    if data.flags.c_contiguous or data.size == 0:
        return Terms(data.reshape(count, *row_shape))
    step = math.gcd(*data.strides[:axes]) or 1
    ranges = (
        np.arange(size) * (stride // step)
        for size, stride in zip(data.shape[:axes], data.strides, strict=False)
    )
    indices = functools.reduce(np.add.outer, ranges, np.zeros(1, np.int64)).reshape(count)
    lowest: Any = (*np.unravel_index(indices.argmin(), data.shape[:axes]), ...)
    indices -= indices.min()
    # `as_strided` goes by the array interface, which cannot name bfloat16.
    first = data[lowest].view(f"V{data.itemsize}")
    table = as_strided(first, (indices.max() + 1, *row_shape), (step, *data.strides[axes:]))
    is_in_order = len(table) == count and (indices[1:] > indices[:-1]).all()
    return Terms(table.view(data.dtype), None if is_in_order else indices)


def column_tiles(rows: int, row_shape: Shape, cost: int) -> Iterator[tuple[slice, ...]]:
    columns = (TILE_BYTES // max(rows, 1) + _TILE_BYTES_PER_ROW) // cost
    if math.prod(row_shape) <= columns:
        return iter([()])
    return (index for _, index in tiles(row_shape, max(columns, 1)))


def destination(target: Target, *inputs: Array | None, any_strides: bool = False) -> Array:
    shape, dtype, out, _ = target
    if out is None or not (any_strides or is_contiguous(out, dtype)):
        return allocate(shape, dtype)
    is_shared = any(x is not None and np.may_share_memory(out, x) for x in inputs)
    return allocate(shape, dtype) if is_shared else np.asarray(out)


def deliver(result: Array, target: Target) -> Array:
    _, dtype, out, _ = target
    if out is not None:
        if not np.may_share_memory(result, out):
            np.copyto(np.asarray(out), result.astype(dtype, copy=False))
        return out
    if result.flags.owndata and is_contiguous(result, dtype):
        return result
    copy = native.kernels.copy_transposed(result) if result.dtype == dtype else None
    return np.require(result, dtype, ["C", "O"]) if copy is None else copy
