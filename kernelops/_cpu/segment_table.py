"""Segment reductions through a table of totals: any dtype and layout, and ids in any order.

The data is read once, a tile at a time, by a native kernel or else by `ufunc.at`.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._types import MAX, MEAN, MIN, PROD, SQRT_N, Array, Reduction
from . import native
from .memory import allocate, is_contiguous, tiles
from .segment_rows import TILE_ELEMENTS, UFUNCS, Rows, private

# With the rows' own arrays, this is the bound on a reduction's scratch memory.
_TABLE_BYTES, _TABLE_RESULTS = 24 << 20, 3
# Sums of this many 32-bit integers fit in 64 bits.
_MOST_EXACT_ROWS = 1 << 31


class Table:
    def __init__(self, reduction: Reduction, rows: Rows, fill: Any, result: Array) -> None:
        self._reduction, self._rows, self._fill, self._result = reduction, rows, fill, result
        self._averages = reduction in (MEAN, SQRT_N)
        self._is_exact = self._averages and rows.data.dtype.kind in "biu"
        self._dtype = result.dtype
        if self._is_exact:
            self._dtype = np.dtype(np.int64)
        elif result.dtype.kind in "fc" and reduction not in (MAX, MIN):
            self._dtype = np.promote_types(result.dtype, np.float64)
        elif result.dtype == np.float16:
            self._dtype = np.dtype(np.float32)
        # A long integer is summed as its two halves, and a complex number as its two parts.
        self._splits_halves = self._is_exact and rows.data.dtype.itemsize == 8
        self._splits_parts = result.dtype.kind == "c" and reduction != PROD
        if self._splits_parts:
            self._dtype = np.finfo(self._dtype).dtype
        self._planes = 2 if self._splits_halves or self._splits_parts else 1
        self._identity = _identity(reduction, self._dtype)
        self._counts_rows = self._averages or fill != self._identity
        self._is_result = self._planes == 1 and is_contiguous(result, self._dtype)

    @property
    def has_kernel(self) -> bool:
        return native.isa != "numpy" and self._dtype.char not in "gDG"

    @property
    def fits(self) -> bool:
        result = self._result
        size = 0 if self._is_result else self._planes * self._dtype.itemsize * result.size
        size += 8 * len(result) if self._counts_rows else 0
        if self._is_exact and self._rows.count >= _MOST_EXACT_ROWS:
            return False
        return size <= max(_TABLE_BYTES, _TABLE_RESULTS * result.nbytes)

    def reduce(self, keys: Array) -> None:
        result, keys = self._result, keys.reshape(-1)
        shape = self._planes, len(result), math.prod(result.shape[1:])
        totals = result.reshape(shape) if self._is_result else allocate(shape, self._dtype)
        totals.fill(self._identity)
        counts = np.zeros(len(result), np.int64) if self._counts_rows else None
        is_read_in_place = self.has_kernel and not self._splits_halves and self._reads_in_place()
        for start, values in self._rows.matrices(whole=is_read_in_place):
            own_keys = keys[start : start + len(values)]
            for plane, part in enumerate(self._split(values)):
                self._add(part, own_keys, totals[plane], None if plane else counts)
        if counts is not None or not self._is_result:
            self._finish(totals.reshape(-1, *result.shape), counts)

    def _reads_in_place(self) -> bool:
        data = self._rows.data
        no_rows = next(self._split(np.empty((0, 1), data.dtype)))
        is_kept = self._readable_dtype(no_rows.dtype) == no_rows.dtype
        return is_kept and data.dtype.isnative and data.flags.aligned

    def _readable_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The kernel widens floats, and integers that it sums."""
        if dtype.kind == "f" and self._dtype.kind == "f":
            return np.promote_types(dtype, np.float32)
        if dtype.kind in "iu" and self._reduction != PROD and self._dtype == np.int64:
            return dtype.newbyteorder("=")
        return np.dtype(np.uint8) if self._dtype.kind == "b" else self._dtype

    def _split(self, values: Array) -> Iterator[Array]:
        if self._splits_parts:
            yield from (values.real, values.imag)
        elif self._splits_halves:
            yield values >> values.dtype.type(32)
            yield values.astype(np.uint32)
        elif values.dtype.kind == "b" and self._dtype.kind != "b":
            yield values.astype(np.uint8)  # A view would keep a True that is stored as 2.
        else:
            yield values

    def _add(self, values: Array, keys: Array, totals: Array, counts: Array | None) -> None:
        if self.has_kernel:
            values = np.require(values, self._readable_dtype(values.dtype), "A")
            table = totals.view(np.uint8) if totals.dtype.kind == "b" else totals
            if native.kernels.accumulate(self._reduction, values, keys, table, counts):
                return
        keys = private(keys)
        if keys.min() < 0:
            values, keys = values[keys >= 0], keys[keys >= 0]
        if counts is not None:
            np.add.at(counts, keys, 1)
        # `at` is fast only along one axis, and within one dtype.
        width = totals.shape[1]
        places = keys if width == 1 else (keys[:, np.newaxis] * np.int64(width) + np.arange(width))
        flat = values.astype(totals.dtype, "C", copy=False).reshape(-1)
        UFUNCS[self._reduction].at(totals.reshape(-1), places.reshape(-1), flat)

    def _finish(self, totals: Array, counts: Array | None) -> None:
        result = self._result
        for _, index in tiles(result.shape, TILE_ELEMENTS):
            part, sums = result[index], totals[(slice(None), *index)]
            if self._splits_halves:
                sums = _join_halves(*sums)[np.newaxis]
            sizes = None if counts is None else counts[index[0]].reshape(-1, *[1] * (part.ndim - 1))
            planes = (part.real, part.imag) if self._splits_parts else (part,)
            for plane, total in zip(planes, sums, strict=True):
                if sizes is not None and self._averages:
                    divisors = np.maximum(sizes, 1)
                    np.divide(
                        total, divisors if self._reduction == MEAN else np.sqrt(divisors), plane
                    )
                elif not self._is_result:
                    plane[...] = total
            if sizes is not None and not (self._averages and self._fill == 0):
                part[sizes.reshape(-1) == 0] = self._fill


def _identity(reduction: Reduction, dtype: np.dtype[Any]) -> Any:
    if reduction not in (MAX, MIN):
        return int(reduction == PROD)
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if reduction == MAX else np.iinfo(dtype).max
    lowest, highest = (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
    return lowest if reduction == MAX else highest


def _join_halves(high: Array, low: Array) -> Array:
    # Carrying in integers first lets huge terms cancel exactly.
    total: Array = (high + (low >> 32)) * 2.0**32 + (low & 0xFFFFFFFF)
    return total
