"""The ids of a `Segments` on a GPU. They are sorted at once, so a reduction needs no atomics."""

from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

from .._types import DROPS_NEGATIVES, MEAN, SORTED, Array, IdRule, Reduction, Shape, Target, Terms
from .devices import on_device
from .fast_path import is_table
from .ids import COUNTING, as_ids, count_if_valid
from .launch import launch
from .memory import INT64, allocate, contiguous, deliver, readable, working_dtype
from .segment import problem_of
from .segment_launches import Groups, Problem, reduce_groups


class Keys:
    xp: Any = cupy
    compact = None  # To find the segments that have rows would be a wait.

    def __init__(self, keys: Any, segments: int, is_sorted: bool) -> None:
        """This waits for the stream, so any stream may then use it."""
        self.source = self.keys = keys
        self.count, self.segments = keys.size, segments
        positions, ordered = COUNTING, keys
        if not is_sorted:
            order = cupy.argsort(keys, kind="stable")
            positions, ordered = as_ids(order), keys[order]
        bounds = allocate((segments + 1,), INT64)
        heads = as_ids(ordered)
        launch(
            "find_bounds", segments + 1, *heads, self.count, segments, bounds, *COUNTING, 0, 0, 0
        )
        self._sizes = bounds[1:] - bounds[:-1]
        self._longest: int = (self._sizes if segments else bounds).max().item()
        self._groups: Groups = positions, heads, True, bounds, 1

    def sizes(self) -> Array:
        with on_device(self.keys.data.device_id):
            sizes: Array = self._sizes.copy()  # CuPy has no read-only arrays.
        return sizes

    def reduce_ordinary(
        self, reduction: Reduction, data: Any, indices: Any, skipna: bool, fill: Any
    ) -> Array | None:
        device, count = self.keys.data.device_id, self.count
        if indices is not None or skipna or cupy.cuda.runtime.getDevice() != device:
            return None
        if not (is_table(data, device) and data.shape[0] == count and self.segments):
            return None
        result: Array = allocate((self.segments, *data.shape[1:]), data.dtype)
        width = data.size // count
        rows = data, data.dtype, count, width, width, COUNTING, COUNTING, count
        reduce_groups(
            Problem(reduction, *rows, result, self.segments, fill, None),
            self._groups,
            self._longest,
        )
        return result

    def reduce(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        if not terms.is_basic(reduction):
            return None
        data, wanted = terms.data, working_dtype(target.dtype)
        averages_integers = reduction == MEAN and data.dtype.kind in "biu"
        own = working_dtype(data.dtype)
        if not averages_integers and (own.kind != wanted.kind or own.itemsize < wanted.itemsize):
            data = readable(data, wanted)
        problem = problem_of(reduction, data, terms.indices, self.keys, terms.weights, target)
        if problem.result.size:
            reduce_groups(problem, self._groups, self._longest)
        return deliver(problem.result, target.dtype, target.out)

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array:
        table = readable(rows, rows.dtype)
        if self.segments:
            drops = self.keys[(..., *[np.newaxis] * (rows.ndim - 1))] < 0
            result = cupy.where(drops, rows.dtype.type(fill), table[self.keys])
        else:
            result = allocate((self.count, *rows.shape[1:]), rows.dtype)
            result.fill(fill)
        return self.deliver(result, rows.dtype, out)

    def normalise(self, divides: bool, x: Array, table: Array, overwrites: bool) -> None:
        return None

    def dots(self, data: Array, indices: Array | None, table: Array, shape: Shape) -> None:
        return None

    def column_tiles(self, row_shape: Shape, bytes_per_number: int) -> Iterator[tuple[slice, ...]]:
        """Launches cost more here than memory."""
        return iter([()])

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        result: Array = allocate(shape, dtype)
        return result

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        if indices is not None:
            data = readable(data, data.dtype)[readable(indices, INT64)]
        taken: Array = contiguous(data, dtype)
        return taken

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
        return deliver(
            contiguous(result, dtype) if out is None else readable(result, dtype), dtype, out
        )


def prepare(ids: Any, segments: int | None) -> Keys | None:
    found = count_if_valid(IdRule(ids, "", segments, "", DROPS_NEGATIVES), None)
    if found is None:
        return None
    keys = cupy.maximum(readable(ids, INT64), -1)
    is_sorted = keys.size < 2 or (keys[:-1] <= keys[1:]).all().item()
    return Keys(keys, found if segments is None else segments, is_sorted)


def prepare_offsets(offsets: Any) -> Keys | None:
    found = count_if_valid(IdRule(offsets, "", None, "", SORTED), None)
    offsets = contiguous(offsets, INT64)
    if found is None or offsets[:1].item() != 0:
        return None
    keys = cupy.searchsorted(offsets[1:], cupy.arange(found - 1), side="right")
    return Keys(keys, len(offsets) - 1, is_sorted=True)
