"""Native kernels for steps of composed reductions. Each declines arrays that it cannot read."""

from typing import Any

import numpy as np

from .._types import SORTED, Array, Neighbours, Shape, Terms
from . import native
from .memory import allocate, contiguous
from .segment import CheckedIds
from .segment_ids import contiguous_ids

_SELECTED = tuple(map(np.dtype, ("float32", "float64", "int64", "uint64")))


def select(ids: Any, terms: Terms) -> Neighbours | None:
    data, pairs = terms.data, None
    if not isinstance(ids, CheckedIds) or native.isa == "numpy" or data.dtype not in _SELECTED:
        return None
    if ids.order < SORTED:
        # Sorting a vector's values costs the same as sorting their positions, and saves a gather.
        vector = data if terms.indices is None else None
        ordered = native.kernels.sort_values(ids.keys, ids.segments, vector)
        data, pairs = (data, ids.sort()) if ordered is None else (ordered, None)
    bounds = np.concatenate([[0], ids.sizes().cumsum()])
    counts = allocate((ids.segments, *data.shape[1:]), np.dtype(np.int64))
    ends = allocate((2, len(terms.quantiles), *counts.shape), data.dtype)
    indices = None if terms.indices is None else contiguous_ids(terms.indices)
    rest = bounds, np.array(terms.quantiles), terms.skipna, counts, ends
    done = native.kernels.select_quantiles(data, indices, pairs, *rest)
    return Neighbours(ends[0], ends[1], counts) if done else None


def normalise_rows(ids: Any, divides: bool, x: Array, table: Array, in_place: bool) -> Array | None:
    """``x / table[keys]``, or else ``exp(x - table[keys])``. A dropped row gives zeros."""
    result = x if in_place or ids.xp is not np else allocate(x.shape, x.dtype)
    return result if native.kernels.normalise_rows(divides, x, table, ids.keys, result) else None


def dot_rows(ids: Any, data: Array, rows: Array | None, table: Array, shape: Shape) -> Array | None:
    """``data[rows] * table[keys]``, summed over the last axes to leave `shape`."""
    if ids.xp is not np:
        return None
    result, rows = allocate(shape, data.dtype), None if rows is None else contiguous_ids(rows)
    data, table = contiguous(data, data.dtype), contiguous(table, data.dtype)
    return result if native.kernels.dot_rows(data, rows, table, ids.keys, result) else None


def add_rows(table: Array, used: Array, rows: Array, scale: float) -> bool:
    """``table[used] += scale * rows``, for distinct indices."""
    own = np.asarray(table) if isinstance(table, np.ndarray) else None
    return bool(native.kernels.add_rows(rows, used, float(scale), own))
