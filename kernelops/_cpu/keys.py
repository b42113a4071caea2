"""The ids of a `Segments` on the CPU, and what one kernel can do with them."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._types import COUNT, Array, Reduction, Shape, Target, Terms
from . import native
from .memory import allocate, contiguous, deliver, is_contiguous, tiles
from .segment import contiguous_ids, reduce_any
from .segment_rows import Rows, private

_FLOAT32, _FLOAT64, _INT64 = map(np.dtype, ("float32", "float64", "int64"))
# The memory for the temporaries of a composed reduction, and more for each row.
_TILE_BYTES, _TILE_BYTES_PER_ROW = 16 << 20, 32


class Keys:
    """`source` is our own copy of the ids, with -1 for each row to drop, or else of the offsets."""

    xp: Any = np

    def __init__(self, source: Array, segments: int, order: bool | None) -> None:
        """`order` says whether the ids are sorted. It is None for offsets."""
        source.flags.writeable = False
        self.source, self.segments = source, segments
        self._has_offsets = order is None
        self.count = int(source[-1]) if self._has_offsets else len(source)
        # True, or False until a reduction gains from the sorted pairs of key and position.
        self._order: bool | Array = order is not False

    @functools.cached_property
    def keys(self) -> Array:
        if not self._has_offsets:
            return self.source
        keys = native.kernels.keys_of_offsets(self.source)
        if keys is None:
            dtype = np.int32 if self.segments < np.iinfo(np.int32).max else _INT64
            keys = np.arange(self.segments, dtype=dtype).repeat(np.diff(self.source))
        return keys

    @functools.cached_property
    def _sizes(self) -> Array:
        sizes = allocate((self.segments,), _INT64)
        if self._has_offsets:
            sizes = np.diff(self.source)
        elif not self._run_kernel(COUNT, Terms(np.broadcast_to(1.0, (self.count,))), 0, sizes):
            sizes = np.bincount(self.keys[self.keys >= 0], minlength=self.segments)
        sizes.flags.writeable = False
        return sizes

    def sizes(self) -> Array:
        return self._sizes.view()  # Nobody can make a view of it writable.

    @functools.cached_property
    def compact(self) -> "tuple[Array, Keys] | None":
        """The segments that have rows, and keys that count only those, where most have none."""
        if self.segments <= 2 * self.count:
            return None
        used, ranks = np.unique(self.keys, return_inverse=True)
        drops = int(len(used) > 0 and used[0] < 0)
        ranks = (ranks - drops).astype(self.keys.dtype)
        return used[drops:], Keys(ranks, len(used) - drops, self._order is True)

    def reduce_ordinary(
        self, reduction: Reduction, data: Any, indices: Any, skipna: bool, fill: Any
    ) -> Array | None:
        # Kernels check the indices of the rows that they read, and only unsorted ids drop any.
        can_check = indices is None or (self._order is True and _is_vector_of_ids(indices))
        if type(data) is not np.ndarray or not can_check:
            return None
        if len(data if indices is None else indices) != self.count:
            return None
        result = allocate((self.segments, *data.shape[1:]), data.dtype)
        return (
            result
            if self._run_kernel(reduction, Terms(data, indices, None, skipna), fill, result)
            else None
        )

    def reduce(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        shape, dtype, fill, out = target
        result = _destination(out, shape, dtype, terms.data, terms.indices, terms.weights)
        if result.size == 0 or self._run_kernel(reduction, terms, fill, result):
            return deliver(result, out)
        if not (terms.is_basic(reduction) and _is_summed_as(terms, dtype)):
            return None
        if self.count:
            rows = Rows(terms.data, 1, terms.indices, terms.weights)
            reduce_any(reduction, rows, self.keys, fill, result, self._order is True)
        else:
            result[...] = fill
        return deliver(result, out)

    def _run_kernel(self, reduction: Reduction, terms: Terms, fill: Any, result: Array) -> bool:
        data, indices, weights, skipna, ddof = terms
        if weights is not None:
            if weights.shape[1:] != data.shape[1 : weights.ndim]:
                return False
            is_single = result.real.dtype.itemsize <= 4 and weights.dtype.itemsize <= 4
            real = _FLOAT32 if is_single else _FLOAT64
            weights = contiguous(weights, _INT64 if result.dtype.kind in "iu" else real)
        if indices is not None:
            indices = contiguous_ids(indices)
        fill = int(fill) if result.dtype.kind in "biu" else float(fill)
        run = functools.partial(native.kernels.reduce_prepared, reduction, data, indices, weights)
        if self._has_offsets and run(self.source, None, skipna, ddof, fill, result):
            return True
        done = run(self.keys, self._order, skipna, ddof, fill, result)
        if (
            done is False
            and (pairs := native.kernels.sort_keys(self.keys, self.segments)) is not None
        ):
            self._order = pairs
            done = run(self.keys, self._order, skipna, ddof, fill, result)
        return bool(done)

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array:
        result = _destination(
            out, (self.count, *rows.shape[1:]), rows.dtype.newbyteorder("="), rows
        )
        blank = np.full((1, *rows.shape[1:]), fill, result.dtype)
        # A table in another layout is worth a copy where it is no larger than the result.
        table = contiguous(rows, result.dtype) if len(rows) <= len(result) else rows
        if not native.kernels.expand_rows(table, blank, self.keys, result):
            for _, index in tiles(result.shape, _TILE_BYTES // 64):
                keys, columns = self.keys[index[0]], (slice(None), *index[1:])
                if len(rows):
                    result[index] = table[columns][keys]
                result[index][keys < 0] = blank[columns]
        return deliver(result, out)

    def normalise(self, divides: bool, x: Array, table: Array, overwrites: bool) -> Array | None:
        result = x if overwrites else allocate(x.shape, x.dtype)
        return (
            result if native.kernels.normalise_rows(divides, x, table, self.keys, result) else None
        )

    def dots(self, data: Array, indices: Array | None, table: Array, shape: Shape) -> Array | None:
        result = allocate(shape, data.dtype)
        rows = None if indices is None else contiguous_ids(indices)
        data, table = contiguous(data, data.dtype), contiguous(table, data.dtype)
        return result if native.kernels.dot_rows(data, rows, table, self.keys, result) else None

    def column_tiles(self, row_shape: Shape, bytes_per_number: int) -> Iterator[tuple[slice, ...]]:
        rows = max(self.count, 1)
        columns = (_TILE_BYTES // rows + _TILE_BYTES_PER_ROW) // bytes_per_number
        if math.prod(row_shape) <= columns:
            return iter([()])
        return (index for _, index in tiles(row_shape, max(columns, 1)))

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return allocate(shape, dtype)

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        rows = data if indices is None else data[private(indices)]
        return contiguous(rows, dtype)

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
        result = result.astype(dtype, copy=False)
        return np.require(result, dtype, ["C", "O"]) if out is None else deliver(result, out)


def prepare(ids: Array, segments: int | None) -> Keys | None:
    """Returns None if an id is not below `segments`."""
    is_unsigned_long = ids.dtype.kind == "u" and ids.dtype.itemsize == 8
    copied = None if is_unsigned_long else native.kernels.copy_keys(contiguous_ids(ids))
    if copied is None:
        ids = private(ids)
        largest = max(int(ids.max()), -1) if ids.size else -1
        if largest > np.iinfo(np.int64).max:
            return None
        keys = np.maximum(ids.astype(_INT64), -1)
        keys = keys.astype(np.int32) if largest < np.iinfo(np.int32).max else keys
        copied = keys, largest, bool((keys[:1] >= 0).all() and (keys[:-1] <= keys[1:]).all())
    keys, largest, is_sorted = copied
    if segments is not None and largest >= segments:
        return None
    return Keys(keys, largest + 1 if segments is None else segments, is_sorted)


def prepare_offsets(offsets: Array) -> Keys | None:
    """Returns None unless they start at 0 and never decrease."""
    offsets = offsets.astype(_INT64)
    if offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
        return None
    return Keys(offsets, len(offsets) - 1, None)


def _is_vector_of_ids(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "i"


def _destination(
    out: Array | None, shape: Shape, dtype: np.dtype[Any], *inputs: Array | None
) -> Array:
    """`out` itself if a kernel can write it, and else a new array."""
    if out is None or not is_contiguous(out, dtype):
        return allocate(shape, dtype)
    is_shared = any(x is not None and np.may_share_memory(out, x) for x in inputs)
    return allocate(shape, dtype) if is_shared else np.asarray(out)


def _is_summed_as(terms: Terms, dtype: np.dtype[Any]) -> bool:
    """Whether `reduce_any` is right for this dtype. It turns no reals into complex numbers, and
    multiplies integers in their own type."""
    data, weights = terms.data, terms.weights
    if weights is not None and data.dtype.kind in "biu" and weights.dtype.kind in "biu":
        return bool(data.dtype == weights.dtype == dtype)
    return (data.dtype.kind == "c") == (dtype.kind == "c")
