"""Segment reductions on plain NumPy, for every dtype and layout, a bounded chunk at a time."""

import math
from typing import Any

import numpy as np

from .._types import MAX, MEAN, MIN, PROD, SQRT_N, SUM, Array, Reduction

_CHUNK_ELEMENTS = 1 << 17
_UFUNCS: dict[Reduction, np.ufunc] = {
    SUM: np.add,
    MEAN: np.add,
    SQRT_N: np.add,
    PROD: np.multiply,
    MAX: np.maximum,
    MIN: np.minimum,
}


def reduce_runs(
    reduction: Reduction,
    data: Array,
    rows: tuple[Array, ...] | None,
    ids: Array,
    fill: Any,
    result: Array,
    weights: Array | None = None,
    divisors: Array | None = None,
) -> None:
    """Reduce ``data[rows] * weights / divisors`` over each run of the sorted `ids`, into `result`.

    `rows` has an index array for each leading axis of `data`; None takes the rows in order.
    """
    result[...] = fill
    combine = _UFUNCS[reduction]
    averages = reduction in (MEAN, SQRT_N)
    exact_average = averages and data.dtype.kind in "biu"
    floats = result.dtype.kind in "fc" and reduction not in (MAX, MIN)
    wide = np.promote_types(result.dtype, np.float64) if floats else result.dtype
    step = max(_CHUNK_ELEMENTS // math.prod(result.shape[1:]), 1)
    per_row = (-1,) + (1,) * (result.ndim - 1)
    carried: tuple[Array, int] | None = None  # total and count of the last chunk's last run
    with np.errstate(all="ignore"):
        for start in range(0, len(ids), step):
            part = slice(start, start + step)
            chunk = data[part] if rows is None else data[tuple(axis[part] for axis in rows)]
            chunk = _split_words(chunk) if exact_average else chunk.astype(wide, copy=False)
            if weights is not None:
                chunk = _by_parts(
                    np.multiply, chunk, weights[part].astype(chunk.real.dtype).reshape(per_row)
                )
            if divisors is not None:
                chunk = _by_parts(np.divide, chunk, divisors[part].reshape(per_row))
            keys = ids[part]
            starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
            totals = combine.reduceat(chunk, starts, axis=0, dtype=chunk.dtype)
            counts = np.diff(starts, append=len(keys))
            if carried is not None and ids[start - 1] == keys[0]:
                combine(carried[0], totals[:1], out=totals[:1])
                counts[0] += carried[1]
            carried = totals[-1:], counts[-1]
            if exact_average:
                totals = _join_words(totals)
            if averages:
                sizes = counts if reduction == MEAN else np.sqrt(counts)
                totals = _by_parts(np.divide, totals, sizes.reshape(per_row))
            result[keys[starts]] = totals


def _by_parts(ufunc: np.ufunc, values: Array, reals: Array) -> Array:
    """Complex arithmetic would turn an infinite part into NaN in the other."""
    result = np.empty_like(values)
    ufunc(values.real, reals, out=result.real)
    if values.dtype.kind == "c":
        ufunc(values.imag, reals, out=result.imag)
    return result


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
