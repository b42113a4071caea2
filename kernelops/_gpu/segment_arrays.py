"""CuPy's arrays as a segment reduction handles them: see `Arrays` in _ops/back_ends.py."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._types import Array, Shape, Target, Terms
from . import arrays as memory
from .arrays import INT64, contiguous, readable, result_for


def column_tiles(rows: int, row_shape: Shape, cost: int) -> Iterator[tuple[slice, ...]]:
    """Return one tile of all columns: on a GPU, more launches cost more than the memory."""
    return iter([()])


def flatten(data: Array, axes: int) -> Terms:
    return Terms(
        contiguous(data, data.dtype).reshape((math.prod(data.shape[:axes]), *data.shape[axes:]))
    )


def destination(target: Target, *inputs: Array | None) -> Array:
    result: Array = result_for(target.out, target.shape, target.dtype, *inputs)
    return result


def take(data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
    if indices is not None:
        data = readable(data, data.dtype)[readable(indices, INT64)]
    taken: Array = contiguous(data, dtype)
    return taken


def put(table: Array, used: Array, rows: Array) -> None:
    aligned = readable(table, table.dtype)
    aligned[used] = readable(rows, table.dtype)
    memory.deliver(aligned, table.dtype, table)


def deliver(result: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
    converted = contiguous(result, dtype) if out is None else readable(result, dtype)
    return memory.deliver(converted, dtype, out)
