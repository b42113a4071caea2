"""Segment reductions on a GPU: any dtype and layout becomes one that the kernels read."""

import math
from typing import Any, Self

import cupy
import numpy as np

from .._types import (
    BASIC,
    DROPS_NEGATIVES,
    SORTED,
    Array,
    IdRule,
    Outcomes,
    Reduction,
    Target,
    Terms,
    real_dtype,
    with_axes,
)
from . import arrays
from .arrays import FLOAT64, INT64, allocate, contiguous, readable, working_dtype
from .devices import HomeStream, on_device
from .fast_path import is_table
from .ids import COUNTING, count_if_valid, for_launch, rank_ids
from .launch import launch
from .segment_launches import Groups, Problem, reduce_groups, reduce_in_any_order, reduce_sorted


class CheckedIds:
    """Checked ids on a GPU. `copy` sorts them at once, so reductions need no atomics or wait."""

    xp: Any = cupy
    arrays: Any = arrays
    is_kept = False
    is_sparse = False  # Finding the non-empty segments would wait for the GPU.

    def __init__(self, keys: Any, segments: int, is_sorted: bool) -> None:
        self.source = self.keys = keys
        self.count, self.segments, self._is_sorted = keys.size, segments, is_sorted
        self.offsets: Any = None
        self._groups: Groups | None = None
        self._drops_rows: bool | None = None
        self._home: HomeStream | None = None

    @classmethod
    def borrow(cls, ids: Any, segments: int, is_sorted: bool = False) -> Self:
        return cls(for_launch(ids)[0].reshape((ids.size,)), segments, is_sorted)

    @classmethod
    def copy(cls, ids: Any, segments: int | None) -> Self | None:
        found = count_if_valid(IdRule(ids, "", segments, "", DROPS_NEGATIVES), None)
        if found is None:
            return None
        keys = cupy.maximum(readable(ids, INT64), -1)
        is_sorted = keys.size < 2 or (keys[:-1] <= keys[1:]).all().item()
        return cls(keys, found if segments is None else segments, is_sorted)._grouped()

    @classmethod
    def copy_offsets(cls, offsets: Any) -> Self | None:
        found = count_if_valid(IdRule(offsets, "", None, "", SORTED), None)
        offsets = contiguous(offsets, INT64)
        if found is None or offsets[:1].item() != 0:
            return None
        keys = cupy.searchsorted(offsets[1:], cupy.arange(found - 1), side="right")
        copied = cls(keys, len(offsets) - 1, is_sorted=True)
        copied.offsets = offsets.copy()
        return copied._grouped()

    def _grouped(self) -> Self:
        """Find the rows of each segment. This waits for the stream, so any stream may use them."""
        if self._groups:
            return self
        positions, ordered, segments = COUNTING, self.keys, self.segments
        if not self._is_sorted:
            order = cupy.argsort(self.keys, kind="stable")
            positions, ordered = for_launch(order), self.keys[order]
        bounds, heads = allocate((segments + 1,), INT64), for_launch(ordered)
        unchecked = (*COUNTING, 0, 0, 0)
        launch("find_bounds", segments + 1, *heads, self.count, segments, bounds, *unchecked)
        self._sizes = bounds[1:] - bounds[:-1]
        self._longest: int = (self._sizes if segments else bounds).max().item()
        self._has_empty_segment = not self._sizes.all().item()
        self._groups = positions, heads, True, bounds, 1
        self._home = HomeStream(self.keys.data.device_id)
        return self

    def protect(self) -> None:
        if self._home:
            self._home.protect(self)

    def compact(self) -> tuple[Array, Self]:
        """Assume that no id is negative: only gradients call this, and they drop no row."""
        used, ranks = rank_ids(self.keys, self.segments)
        return used, type(self)(ranks, len(used), self._is_sorted)

    def sizes(self) -> Array:
        sizes: Array = self._grouped()._sizes
        return sizes

    def has_empty_segment(self) -> bool:
        return self._grouped()._has_empty_segment

    def drops_rows(self) -> bool:
        if self._drops_rows is None:
            with on_device(self.keys.data.device_id):
                self._drops_rows = (self.keys < 0).any().item()
        return bool(self._drops_rows)

    def fast_path(self, outcomes: Outcomes, *arguments: Any) -> Array | None:
        (data, indices, weights, skipna, _), count = arguments, self.count
        reduction, device = outcomes.reduction, self.keys.data.device_id
        is_plain = reduction in BASIC and indices is weights is None and skipna is False
        if not (is_plain and self._groups and cupy.cuda.runtime.getDevice() == device):
            return None
        if not (is_table(data, device) and data.shape[0] == count and self.segments):
            return None
        result: Array = allocate((self.segments, *data.shape[1:]), data.dtype)
        width = data.size // count
        rows = data, data.dtype, count, width, width, COUNTING, COUNTING, count
        problem = Problem(reduction, *rows, result, self.segments, outcomes[data.dtype].fill, None)
        reduce_groups(problem, self._groups, self._longest)
        return result

    def run_kernel(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        if not terms.is_basic(reduction):
            return None
        problem = self._problem(reduction, terms, target)
        if problem.result.size == 0:
            pass
        elif self._groups:
            reduce_groups(problem, self._groups, self._longest)
        elif self._is_sorted:
            reduce_sorted(problem)
        else:
            reduce_in_any_order(problem, terms.is_gradient and reduction != "sum")
        return arrays.deliver(problem.result, target)

    def _problem(self, reduction: Reduction, terms: Terms, target: Target) -> Problem:
        data, rows, weights = terms.data, terms.indices, terms.weights
        own, working = working_dtype(data.dtype), working_dtype(target.dtype)
        averages = reduction in ("mean", "sqrt_n") and not terms.is_gradient
        averages_integers = averages and own.kind in "iu"
        if averages_integers or (own.kind == working.kind and own.itemsize > working.itemsize):
            working = own
        # Real and imaginary parts are separate columns, but not in prod.
        item = real_dtype(working)
        if working.kind == "c" and reduction == "prod":
            working = item = np.dtype("complex128")
        dtype = FLOAT64 if averages_integers else working
        result = arrays.destination(target, data, rows, self.keys, weights, dtype=dtype)
        width = math.prod(target.shape[1:]) * working.itemsize // item.itemsize
        data = readable(data, working)
        if data.size and data[:1].flags.c_contiguous:
            stride = data.strides[0] // item.itemsize
        else:
            data, stride = contiguous(data, working), width
        return Problem(
            reduction=reduction,
            data=data,
            item=item,
            data_rows=len(data),
            stride=stride,
            width=width,
            rows=COUNTING if rows is None else for_launch(rows),
            keys=for_launch(self.keys),
            count=self.count,
            result=result,
            segments=self.segments,
            fill=target.fill,
            weights=None if weights is None else contiguous(weights, item),
        )

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array:
        table = readable(rows, rows.dtype)
        if self.segments:
            drops = with_axes(self.keys, rows.ndim) < 0
            result = cupy.where(drops, rows.dtype.type(fill), table[self.keys])
        else:
            result = allocate((self.count, *rows.shape[1:]), rows.dtype)
            result.fill(fill)
        return arrays.deliver(result, Target(result.shape, rows.dtype, out))
