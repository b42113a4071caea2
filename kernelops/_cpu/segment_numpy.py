"""Segment reductions of sorted ids by `ufunc.reduceat`, which needs no table of totals."""

from typing import Any

import numpy as np

from .._types import MAX, MEAN, MIN, SQRT_N, Array, Reduction
from .segment_rows import UFUNCS, Rows, by_parts


def reduce_runs(reduction: Reduction, rows: Rows, ids: Array, fill: Any, result: Array) -> None:
    """Reduce `rows` over each run of the sorted `ids`, into `result`."""
    result[...] = fill
    combine = UFUNCS[reduction]
    averages = reduction in (MEAN, SQRT_N)
    exact_average = averages and rows.data.dtype.kind in "biu"
    floats = result.dtype.kind in "fc" and reduction not in (MAX, MIN)
    wide = np.promote_types(result.dtype, np.float64) if floats else result.dtype
    carried: tuple[Array, int] | None = None  # total and count of the last tile's last run
    for start, tile in rows.matrices():
        tile = _split_words(tile) if exact_average else tile.astype(wide, copy=False)
        keys = ids[start : start + len(tile)]
        starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
        totals = combine.reduceat(tile, starts, axis=0, dtype=tile.dtype)
        counts = np.diff(starts, append=len(keys))
        if carried is not None and ids[start - 1] == keys[0]:
            combine(carried[0], totals[:1], out=totals[:1])
            counts[0] += carried[1]
        carried = totals[-1:], counts[-1]
        if exact_average:
            totals = _join_words(totals)
        if averages:
            sizes = counts if reduction == MEAN else np.sqrt(counts)
            totals = by_parts(np.divide, totals, sizes[:, np.newaxis])
        result[keys[starts]] = totals.reshape(-1, *result.shape[1:])


def _split_words(integers: Array) -> Array:
    """Split integers into three 22-bit words on a new last axis, whose sums cannot overflow."""
    wide = integers.astype(np.uint64 if integers.dtype.kind == "u" else np.int64)
    bits, mask = wide.dtype.type(22), wide.dtype.type((1 << 22) - 1)
    words = [wide & mask, (wide >> bits) & mask, wide >> bits >> bits]
    return np.stack(words, axis=-1).astype(np.int64, copy=False)


def _join_words(words: Array) -> Array:
    # Carrying in integers first lets huge terms cancel exactly.
    low, middle, high = np.moveaxis(words, -1, 0)
    middle = middle + (low >> 22)
    high = high + (middle >> 22)
    mask = (1 << 22) - 1
    total: Array = (high * 2.0**22 + (middle & mask)) * 2.0**22 + (low & mask)
    return total
