"""The basic reductions in plain NumPy.

They serve without a compiler, for dtypes that have no kernel, for an average whose sum has
overflowed in its kernel, and for the extremes of giant segments.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import SHRINK, Array, Reduction, identity
from .memory import tiles

_UFUNCS: dict[Reduction, np.ufunc] = {"prod": np.multiply, "max": np.maximum, "min": np.minimum}
# The most totals that are held at once, and the most numbers converted at once, to stay in L2.
_TOTALS, _NUMBERS = 1 << 19, 1 << 16
# Integers are averaged as three words of this many bits, whose sums cannot overflow.
_WORD_BITS = 22


def sizes_of(ids: Array, segments: int) -> Array:
    # `bincount` writes out of bounds if another thread has just set an id to the largest int64.
    sizes = np.zeros(segments, np.int64)
    np.add.at(sizes, ids[ids >= 0], 1)
    return sizes


def by_ufunc(
    reduction: Reduction, data: Array, ids: Array, is_sorted: bool, fill: Any, result: Array
) -> None:
    """Fill `result`, a few columns at a time."""
    averages, is_exact = reduction in ("mean", "sqrt_n"), result.dtype.kind in "biu"
    wide = result.dtype if is_exact else np.result_type(np.float64, result.dtype)
    sizes = sizes_of(ids, len(result)) if reduction not in ("sum", "prod") else None
    for _, columns in tiles(result.shape[1:], max(_TOTALS // len(result), 1)):
        index = (slice(None), *columns)
        totals_of = functools.partial(_totals, reduction, data[index], ids, len(result), is_sorted)
        with np.errstate(all="ignore"):
            if averages and data.dtype.kind in "biu":
                totals = _sum_exactly(totals_of, data.dtype)
            else:
                totals = totals_of(lambda x: x, wide)
            if sizes is not None and averages:
                _average(totals, totals_of, sizes if reduction == "mean" else np.sqrt(sizes))
            result[index] = totals.reshape(result[index].shape)
    if sizes is not None:
        result[sizes == 0] = fill


def extremes_of_giants(
    reduction: Reduction, data: Array, bounds: Array, skipna: bool, fill: Any, result: Array
) -> bool:
    """Find the extremes of very long segments with NumPy, which compares numbers at their own
    width, where our kernels first widen them.

    Returns False for other dtypes, and where a NaN would have to be skipped.
    """
    if data.dtype.char not in "?bBhHiIlLqQfd":
        return False
    for segment, (start, end) in enumerate(itertools.pairwise(bounds.tolist())):
        rows = data[start:end]
        if start == end:
            result[segment] = fill
            continue
        if reduction in ("max", "min"):
            found = best = _UFUNCS[reduction].reduce(rows, keepdims=True)
        else:
            positions = (np.argmax if reduction == "argmax" else np.argmin)(rows, 0, keepdims=True)
            found, best = positions + start, np.take_along_axis(rows, positions, 0) if skipna else 0
        if skipna and np.isnan(best).any():
            return False
        with np.errstate(all="ignore"):
            result[segment] = found[0]
    return True


def _average(sums: Array, totals_of: Callable[..., Array], divisors: Array) -> None:
    # Divide real and imaginary parts separately: complex division turns an infinity into NaN.
    parts, divisors = sums.view(sums.real.dtype), divisors[:, np.newaxis]
    may_have_overflowed = ~np.isfinite(parts)
    parts /= divisors
    if may_have_overflowed.any():
        smaller = totals_of(lambda x: x.astype(sums.dtype) * SHRINK, sums.dtype).view(parts.dtype)
        np.copyto(parts, smaller / divisors / SHRINK, where=may_have_overflowed)


def _totals(
    reduction: Reduction,
    data: Array,
    ids: Array,
    segments: int,
    is_sorted: bool,
    read: Callable[[Array], Array],
    dtype: np.dtype[Any],
) -> Array:
    """Reduce ``read(data)`` into a matrix with a row for each segment."""
    ufunc, width = _UFUNCS.get(reduction, np.add), math.prod(data.shape[1:])
    totals = np.full((segments + 1, width), identity(reduction, dtype), dtype)
    step = max(_NUMBERS // width, 1)
    for start in range(0, len(ids), step):
        # This copy is safe to index with, and sends the dropped rows to the spare last one.
        keys = np.maximum(ids[start : start + step], -1, dtype=np.int64)
        values = read(data[start : start + step]).astype(dtype, copy=False).reshape(-1, width)
        if is_sorted:
            starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
            runs = ufunc.reduceat(values, starts, dtype=dtype)
            totals[keys[starts]] = ufunc(totals[keys[starts]], runs)
        else:  # `at` is fast only along one axis.
            positions = keys if width == 1 else keys[:, np.newaxis] * width + np.arange(width)
            ufunc.at(totals.reshape(-1), positions.reshape(-1), values.reshape(-1))
    return totals[:-1]


def _sum_exactly(totals_of: Callable[..., Array], dtype: np.dtype[Any]) -> Array:
    """Sum integers exactly, and round to float64 only at the end, so that huge terms cancel."""
    int64, mask = np.dtype(np.int64), (1 << _WORD_BITS) - 1
    if dtype.itemsize <= 2:
        return totals_of(lambda x: x, int64).astype(np.float64)
    wide = np.uint64 if dtype.kind == "u" else np.int64
    low = totals_of(lambda x: x.astype(wide) & wide(mask), int64)
    middle = totals_of(lambda x: x.astype(wide) >> wide(_WORD_BITS) & wide(mask), int64)
    high = totals_of(lambda x: x.astype(wide) >> wide(2 * _WORD_BITS), int64)
    middle += low >> _WORD_BITS
    high += middle >> _WORD_BITS
    sums: Array = (high * 2.0**_WORD_BITS + (middle & mask)) * 2.0**_WORD_BITS + (low & mask)
    return sums
