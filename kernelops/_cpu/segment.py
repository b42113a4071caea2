"""Segment reductions on the CPU: a native kernel where one reads the arguments, or else NumPy."""

from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from .._types import (
    CODES,
    DROPS_NEGATIVES,
    OFFSETS,
    POSITIONS,
    SORTED,
    Array,
    Order,
    Outcomes,
    Reduction,
    Target,
    Terms,
)
from . import arrays, native, segment_numpy
from .memory import allocate, contiguous, is_contiguous, tiles
from .segment_ids import contiguous_ids, copy_ids, ids_of_offsets, rank_ids

_FLOAT32, _FLOAT64, _INT64 = map(np.dtype, ("float32", "float64", "int64"))
_EXTREMES = ("max", "min", *POSITIONS)
# From this mean length on, a segment is long enough to pay for a NumPy call of its own.
_GIANT_ROWS = 1 << 15
# The largest table that is copied whole, so that its rows can be gathered in one piece each.
_TABLE_COPY_BYTES = 8 << 20


class CheckedIds:
    """Checked ids on the CPU. `source` has the ids or offsets, and the rest is derived lazily.

    Deriving takes no lock, which a fork could leave held: two threads at worst do the same work.
    The native kernels read `source`, `order`, `segments`, `is_own`, `keys`, `positions` and `sort`.
    """

    xp: Any = np
    arrays: Any = arrays
    is_kept = False
    positions: Array | None = None  # each row's original position, if the rows have been sorted
    tensor: Any = None  # `source` as a tensor, for the graphs of `torch.compile`
    _pairs: Array | None = None
    _sizes: Array | None = None
    _compact: tuple[Array, Self] | None = None
    _edges: WeakKeyDictionary[Self, tuple[Self, Array]] | None = None

    def __init__(self, source: Array, segments: int, order: Order, is_own: bool) -> None:
        self.source, self.segments, self.order, self.is_own = source, segments, order, is_own
        self.offsets = source if order == OFFSETS else None
        self._keys = None if order == OFFSETS else source
        self.count = int(source[-1]) if order == OFFSETS else len(source)
        self.is_sparse = segments > 2 * self.count
        self._has_giants = order >= SORTED and self.count >= _GIANT_ROWS * max(segments, 1)
        self._drops_rows = False if order >= SORTED else None

    @classmethod
    def borrow(cls, ids: Array, segments: int, is_sorted: bool = False) -> Self:
        order = SORTED if is_sorted else DROPS_NEGATIVES
        return cls(contiguous_ids(ids).reshape(-1), segments, order, False)

    @classmethod
    def copy(cls, ids: Array, segments: int | None) -> Self | None:
        keys, largest, is_sorted, drops = copy_ids(ids)
        if segments is not None and largest >= segments:
            return None
        order = SORTED if is_sorted else DROPS_NEGATIVES
        copied = cls(keys, largest + 1 if segments is None else segments, order, True)
        copied._drops_rows = drops
        return copied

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

    def sort(self) -> Array | None:
        """A row (key, position) for each row that is not dropped, in the order of the keys."""
        if self._pairs is None:
            self._pairs = native.kernels.sort_keys(self.keys, self.segments)
        return self._pairs

    def edges_from(self, indices: Self) -> tuple[Self, Array] | None:
        """Return these ids sorted, and `indices` in the same order, as in a CSR matrix.

        The result depends only on two immutable objects, so it is cached while both live.
        """
        known = self._edges = WeakKeyDictionary() if self._edges is None else self._edges
        if (edges := known.get(indices)) is None and (pairs := self.sort()) is not None:
            if indices.drops_rows():
                pairs = pairs[indices.keys[pairs[:, 1]] >= 0]
            offsets = pairs[:, 0].searchsorted(np.arange(self.segments + 1, dtype=pairs.dtype))
            ordered = type(self)(offsets, self.segments, OFFSETS, True)
            ordered.positions = pairs[:, 1].copy()
            edges = known[indices] = ordered, indices.keys[ordered.positions]
        return edges

    def compact(self) -> tuple[Array, Self]:
        if self._compact is None:
            used, ranks = rank_ids(self.keys, self.segments)
            self._compact = used, type(self)(ranks, len(used), min(self.order, SORTED), self.is_own)
        return self._compact

    def sizes(self) -> Array:
        if self._sizes is None and self.offsets is not None:
            self._sizes = np.diff(self.offsets)
        if self._sizes is None:
            sizes, ones = allocate((self.segments,), _INT64), np.broadcast_to(1.0, (self.count,))
            is_done = self._fill_natively("count", Terms(ones), 0, sizes)
            self._sizes = sizes if is_done else segment_numpy.sizes_of(self.keys, self.segments)
        return self._sizes

    def protect(self) -> None:
        pass

    def has_empty_segment(self) -> bool:
        return not self.sizes().all()

    def drops_rows(self) -> bool:
        if self._drops_rows is None:
            self._drops_rows = bool(self.keys.min(initial=0) < 0)
        return self._drops_rows

    def fast_path(self, outcomes: Outcomes, *arguments: Any) -> Array | None:
        # A kernel checks the indices of the rows that it reads, and so not those of dropped ones.
        leaves_indices = arguments[1] is not None and self.drops_rows()
        if leaves_indices or (self._has_giants and outcomes.reduction in _EXTREMES):
            return None
        return native.kernels.reduce_prepared(outcomes, self, *arguments)

    def run_kernel(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        result = arrays.destination(target, self.source, *terms[:3])
        if result.size and not self._fill_natively(reduction, terms, target.fill, result):
            if not _is_for_numpy(reduction, terms, target.dtype):
                return None
            is_sorted = self.order >= SORTED
            segment_numpy.by_ufunc(reduction, terms.data, self.keys, is_sorted, target.fill, result)
        return arrays.deliver(result, target)

    def _fill_natively(self, reduction: Reduction, terms: Terms, fill: Any, result: Array) -> bool:
        data, indices, weights = terms.data, terms.indices, terms.weights
        if weights is not None:
            is_single = result.real.dtype.itemsize <= 4 and weights.dtype.itemsize <= 4
            real = _FLOAT32 if is_single else _FLOAT64
            is_exact = result.dtype.kind in "iu" and weights.dtype.kind in "biu"
            weights = contiguous(weights, _INT64 if is_exact else real)
        if indices is not None:
            indices = contiguous_ids(indices)
            data = data if data.flags.c_contiguous else _as_table(data, self.count)
        elif self._has_giants and reduction in _EXTREMES and data.strides[0] == data.itemsize:
            starts = np.arange(self.segments + 1, dtype=self.source.dtype)
            bounds = self.source if self.order == OFFSETS else self.keys.searchsorted(starts)
            if segment_numpy.extremes_of_giants(
                reduction, data, bounds, terms.skipna, fill, result
            ):
                return True
        fill = int(fill) if result.dtype.kind in "biu" else float(fill)
        code, inputs = CODES[reduction], (data, indices, weights, terms.skipna, terms.ddof)
        done = native.kernels.reduce_checked(code, self, *inputs, terms.is_gradient, fill, result)
        return bool(done)

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array:
        shape, dtype = (self.count, *rows.shape[1:]), rows.dtype.newbyteorder("=")
        result = arrays.destination(target := Target(shape, dtype, out), self.source, rows)
        blank = np.full((1, *rows.shape[1:]), fill, dtype)
        # A table in another layout is worth a copy where it is no larger than the result.
        table = contiguous(rows, dtype) if len(rows) <= len(result) else rows
        if not native.kernels.expand_rows(table, blank, self.keys, result):
            for _, index in tiles(shape, arrays.TILE_BYTES // 64):
                keys, columns = np.maximum(self.keys[index[0]], -1), (slice(None), *index[1:])
                if len(rows):
                    result[index] = table[columns][keys]
                result[index][keys < 0] = blank[columns]
        return arrays.deliver(result, target)


def _as_table(data: Array, uses: int) -> Array:
    """Copy `data` to C order if it is small, its rows are strided, and most are gathered."""
    pays = 2 * uses >= len(data) and data.nbytes <= _TABLE_COPY_BYTES
    return data.copy() if pays and not data[:1].flags.c_contiguous else data


def _is_for_numpy(reduction: Reduction, terms: Terms, dtype: np.dtype[Any]) -> bool:
    """Whether NumPy can take what the kernels have declined, and no conversion would help them."""
    data = terms.data
    is_plain = terms.is_basic(reduction) and terms.indices is None and terms.weights is None
    averages_integers = reduction in ("mean", "sqrt_n") and data.dtype.kind in "biu"
    is_converted = is_contiguous(data, data.dtype.newbyteorder("=") if averages_integers else dtype)
    return is_plain and (is_converted or not _has_kernel(reduction, dtype))


def _has_kernel(reduction: Reduction, dtype: np.dtype[Any]) -> bool:
    lacks = dtype.char in "gG" or (dtype.kind == "c" and reduction not in ("sum", "mean", "sqrt_n"))
    return native.isa != "numpy" and not lacks
