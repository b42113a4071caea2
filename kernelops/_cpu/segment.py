"""Segment reductions on the CPU: a native kernel where one reads the arguments, or else NumPy."""

import functools
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .._types import (
    ANY_ORDER,
    COUNT,
    DROPS_NEGATIVES,
    MEAN,
    OFFSETS,
    SORTED,
    SQRT_N,
    SUM,
    Array,
    Neighbours,
    Order,
    Reduction,
    Shape,
    Target,
    Terms,
)
from . import native, segment_numpy
from .memory import allocate, contiguous, deliver, destination, is_contiguous, tiles
from .segment_ids import contiguous_ids, copy_ids, flatten, ids_of_offsets, private, rank_ids

_FLOAT32, _FLOAT64, _INT64 = map(np.dtype, ("float32", "float64", "int64"))
_SELECTED = (_FLOAT32, _FLOAT64, _INT64, np.dtype(np.uint64))
# From this mean length on, a segment is worth a call of NumPy's.
_GIANT_ROWS = 1 << 15
# The memory for the temporaries of a composed reduction, and more for each row.
_TILE_BYTES, _TILE_BYTES_PER_ROW = 16 << 20, 32
# The largest table that is copied whole, so that its rows can be gathered in one piece each.
_TABLE_COPY_BYTES = 8 << 20


class CheckedIds:
    """`source` has the ids or the offsets. What follows from them is worked out when needed.

    That takes no lock, which a fork could leave held: two threads at worst do the same work.
    """

    xp: Any = np

    def __init__(self, source: Array, segments: int, order: Order, is_own: bool) -> None:
        self.source, self.segments, self._order = source, segments, order
        self.count = int(source[-1]) if order == OFFSETS else len(source)
        self.has_offsets = order == OFFSETS
        self.offsets = source if self.has_offsets else None
        # The sorted pairs of key and position. False until a reduction gains from them, and None
        # where no second call would.
        self._pairs: Array | bool | None = False if is_own else None
        self._keys = None if order == OFFSETS else source
        self._sizes: Array | None = None
        self._drops_rows = False if order >= SORTED else None
        self._compact: tuple[Array, Self] | None = None

    @classmethod
    def borrow(cls, ids: Array, segments: int, is_sorted: bool = False) -> Self:
        order = SORTED if is_sorted else DROPS_NEGATIVES
        return cls(contiguous_ids(ids).reshape(-1), segments, order, False)

    @classmethod
    def copy(cls, ids: Array, segments: int | None) -> Self | None:
        keys, largest, is_sorted = copy_ids(ids)
        if segments is not None and largest >= segments:
            return None
        order = SORTED if is_sorted else DROPS_NEGATIVES
        return cls(keys, largest + 1 if segments is None else segments, order, True)

    @classmethod
    def copy_offsets(cls, offsets: Array) -> Self | None:
        offsets = offsets.astype(_INT64)
        if offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
            return None
        return cls(offsets, len(offsets) - 1, OFFSETS, True)

    @property
    def keys(self) -> Array:
        if self._keys is None:
            self._keys = ids_of_offsets(self.source)
        return self._keys

    @property
    def is_sparse(self) -> bool:
        return self.segments > 2 * self.count

    def compact(self) -> tuple[Array, Self]:
        if self._compact is None:
            used, ranks = rank_ids(self.keys, self.segments)
            order, is_own = min(self._order, SORTED), self._pairs is not None
            self._compact = used, type(self)(ranks, len(used), order, is_own)
        return self._compact

    def sizes(self) -> Array:
        if self._sizes is None:
            sizes, ones = allocate((self.segments,), _INT64), np.broadcast_to(1.0, (self.count,))
            if self._order == OFFSETS:
                sizes = np.diff(self.source)
            elif not self._run_kernel(COUNT, Terms(ones), 0, sizes):
                sizes = segment_numpy.sizes_of(self.keys, self.segments)
            self._sizes = sizes
        return self._sizes

    def protect(self) -> None:
        pass

    def has_empty_segment(self) -> bool:
        return not self.sizes().all()

    def drops_rows(self) -> bool:
        if self._drops_rows is None:
            self._drops_rows = bool(self.keys.min(initial=0) < 0)
        return self._drops_rows

    def reduce_ordinary(
        self, reduction: Reduction, data: Any, indices: Any, skipna: bool, fill: Any
    ) -> Array | None:
        # Kernels check the indices of the rows that they read, and only unsorted ids drop any.
        can_check = indices is None or (self._order >= SORTED and _is_vector_of_ids(indices))
        if type(data) is not np.ndarray or not can_check:
            return None
        if len(data if indices is None else indices) != self.count:
            return None
        result = allocate((self.segments, *data.shape[1:]), data.dtype)
        terms = Terms(data, indices, None, skipna)
        return result if self._run_kernel(reduction, terms, fill, result) else None

    def reduce(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        result = self.destination(target, terms.data, terms.indices, terms.weights)
        if result.size == 0 or self._run_kernel(reduction, terms, target.fill, result):
            return deliver(result, target.out)
        if not _is_for_numpy(reduction, terms, target.dtype):
            return None
        is_sorted = self._order >= SORTED
        segment_numpy.reduce(reduction, terms.data, self.keys, is_sorted, target.fill, result)
        return deliver(result, target.out)

    def _run_kernel(self, reduction: Reduction, terms: Terms, fill: Any, result: Array) -> bool:
        data, indices, weights = terms.data, terms.indices, terms.weights
        if weights is not None:
            if weights.shape[1:] != data.shape[1 : weights.ndim]:
                return False
            is_single = result.real.dtype.itemsize <= 4 and weights.dtype.itemsize <= 4
            real = _FLOAT32 if is_single else _FLOAT64
            is_exact = result.dtype.kind in "iu" and weights.dtype.kind in "biu"
            weights = contiguous(weights, _INT64 if is_exact else real)
        if indices is not None:
            indices = contiguous_ids(indices)
            data = data if data.flags.c_contiguous else _as_table(data, self.count)
        if indices is None and weights is None and self._has_giant_segments(data):
            starts = np.arange(self.segments + 1, dtype=self.source.dtype)
            bounds = self.source if self._order == OFFSETS else self.keys.searchsorted(starts)
            if segment_numpy.reduce_slices(reduction, data, bounds, terms.skipna, fill, result):
                return True
        fill = int(fill) if result.dtype.kind in "biu" else float(fill)
        run = functools.partial(native.kernels.reduce_checked, reduction, data, indices, weights)
        rest = terms.skipna, terms.ddof, fill, result
        if self._order == OFFSETS and run(self.source, OFFSETS, None, *rest):
            return True
        order = ANY_ORDER if terms.is_gradient else min(self._order, SORTED)
        done = run(self.keys, order, self._pairs, *rest)
        if done is False:
            done = run(self.keys, order, self._sorted_pairs(), *rest)
        return bool(done)

    def _sorted_pairs(self) -> Array | None:
        if not isinstance(pairs := self._pairs, np.ndarray):
            pairs = self._pairs = native.kernels.sort_keys(self.keys, self.segments)
        return pairs

    def sorted_positions(self) -> Array:
        """Those of the rows that are not dropped, in the order of their segments."""
        if (pairs := self._sorted_pairs()) is not None:
            return pairs[:, 1]
        return np.argsort(self.keys, kind="stable")[np.count_nonzero(self.keys < 0) :]

    def _has_giant_segments(self, data: Array) -> bool:
        is_long = self._order >= SORTED and self.count >= _GIANT_ROWS * max(self.segments, 1)
        return is_long and data.strides[0] == data.itemsize

    def select(self, terms: Terms) -> Neighbours | None:
        data, pairs = terms.data, None
        if native.isa == "numpy" or data.dtype not in _SELECTED:
            return None
        if self._order < SORTED:
            # To sort a vector itself costs what sorting its positions does, and spares the gather.
            vector = data if terms.indices is None else None
            if (
                ordered := native.kernels.sort_values(self.keys, self.segments, vector)
            ) is not None:
                data = ordered
            else:
                pairs = self._sorted_pairs()
        bounds = np.concatenate([[0], self.sizes().cumsum()])
        counts = allocate((self.segments, *data.shape[1:]), _INT64)
        ends = allocate((2, len(terms.quantiles), *counts.shape), data.dtype)
        indices = None if terms.indices is None else contiguous_ids(terms.indices)
        rest = bounds, np.array(terms.quantiles), terms.skipna, counts, ends
        done = native.kernels.select_quantiles(data, indices, pairs, *rest)
        return Neighbours(ends[0], ends[1], counts) if done else None

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array:
        shape, dtype = (self.count, *rows.shape[1:]), rows.dtype.newbyteorder("=")
        result = self.destination(Target(shape, dtype, fill, out), rows)
        blank = np.full((1, *rows.shape[1:]), fill, dtype)
        # A table in another layout is worth a copy where it is no larger than the result.
        table = contiguous(rows, dtype) if len(rows) <= len(result) else rows
        if not native.kernels.expand_rows(table, blank, self.keys, result):
            for _, index in tiles(shape, _TILE_BYTES // 64):
                keys, columns = np.maximum(self.keys[index[0]], -1), (slice(None), *index[1:])
                if len(rows):
                    result[index] = table[columns][keys]
                result[index][keys < 0] = blank[columns]
        return deliver(result, out)

    def normalise(self, divides: bool, x: Array, table: Array, overwrites: bool) -> Array | None:
        result = x if overwrites else allocate(x.shape, x.dtype)
        done = native.kernels.normalise_rows(divides, x, table, self.keys, result)
        return result if done else None

    def dots(self, data: Array, indices: Array | None, table: Array, shape: Shape) -> Array | None:
        result = allocate(shape, data.dtype)
        rows = None if indices is None else contiguous_ids(indices)
        data, table = contiguous(data, data.dtype), contiguous(table, data.dtype)
        return result if native.kernels.dot_rows(data, rows, table, self.keys, result) else None

    def add_rows(self, table: Array, used: Array, rows: Array, scale: float) -> bool:
        return bool(native.kernels.add_rows(rows, used, scale, np.asarray(table)))

    def column_tiles(self, row_shape: Shape, bytes_per_number: int) -> Iterator[tuple[slice, ...]]:
        rows = max(self.count, 1)
        columns = (_TILE_BYTES // rows + _TILE_BYTES_PER_ROW) // bytes_per_number
        if math.prod(row_shape) <= columns:
            return iter([()])
        return (index for _, index in tiles(row_shape, max(columns, 1)))

    def flatten(self, data: Array, axes: int) -> Terms:
        return flatten(data, axes)

    def destination(self, target: Target, *inputs: Array | None) -> Array:
        shape, dtype, _, out = target
        if out is None or not is_contiguous(out, dtype):
            return allocate(shape, dtype)
        return destination(out, shape, dtype, self.source, *inputs)

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        return contiguous(data if indices is None else data[private(indices)], dtype)

    def put(self, table: Array, used: Array, rows: Array) -> None:
        table[used] = rows

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
        if out is None:
            return np.require(result, dtype, ["C", "O"])
        return deliver(result.astype(dtype, copy=False), out)


def _is_vector_of_ids(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "i"


def _as_table(data: Array, uses: int) -> Array:
    """A copy pays only where the columns lie apart, and most rows are gathered."""
    pays = 2 * uses >= len(data) and data.nbytes <= _TABLE_COPY_BYTES
    return data.copy() if pays and not data[:1].flags.c_contiguous else data


def _is_for_numpy(reduction: Reduction, terms: Terms, dtype: np.dtype[Any]) -> bool:
    """Whether NumPy can take what the kernels have declined, and no conversion would help them."""
    data = terms.data
    is_plain = terms.is_basic(reduction) and terms.indices is None and terms.weights is None
    averages_integers = reduction in (MEAN, SQRT_N) and data.dtype.kind in "biu"
    is_converted = is_contiguous(data, data.dtype.newbyteorder("=") if averages_integers else dtype)
    return is_plain and (is_converted or not _has_kernel(reduction, dtype))


def _has_kernel(reduction: Reduction, dtype: np.dtype[Any]) -> bool:
    lacks = dtype.char in "gG" or (dtype.kind == "c" and reduction not in (SUM, MEAN, SQRT_N))
    return native.isa != "numpy" and not lacks
