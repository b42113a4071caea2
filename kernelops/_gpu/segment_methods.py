"""The launches of each way to reduce segments. The .cu files describe the methods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import MAX, MEAN, MIN, PROD, SQRT_N, SUM, Reduction
from .ids import COUNTING, Ids, as_ids
from .launch import c_type, launch
from .memory import FLOAT64, INT64, allocate, zeroed

# The most rows or totals that one thread adds at one end of a segment, and in the top tier.
_CHUNK_BITS, _TOP_TIER = 5, 256
# Copies of a table are made while they fit the second cache level, and each gets enough rows.
_MOST_REPLICAS, _REPLICATED_SLOTS = 32, 1 << 19


@dataclass
class Problem:
    """For each i below `count`, row rows[i] of `data` goes into row keys[i] of `result`."""

    reduction: Reduction
    data: Any
    item: np.dtype[Any]  # what `stride` and `width` count
    data_rows: int
    stride: int
    width: int
    rows: Ids
    keys: Ids
    count: int
    result: Any
    segments: int
    fill: Any
    weights: Any  # None, or for a sum: a factor for each i
    sizes: Any = None  # for a gradient: the size of the segment that each row of `data` stands for


def reduce_sorted(p: Problem) -> None:
    bounds, runs = allocate((p.segments + 1,), INT64), _Runs(p)
    launch("find_bounds", p.segments + 1, *p.keys, p.count, p.segments, bounds)
    runs.reduce(p.rows, p.weights, p.keys, 1 << runs.shift, bounds, 1)


def reduce_grouped(p: Problem) -> None:
    keys, runs = p.segments + 1, _Runs(p)
    replicas = _count_replicas(p, 1)
    counters, bounds = zeroed(replicas * keys + 1), allocate((2 * keys,), INT64)
    grouped, heads = allocate((p.count,), INT64), allocate(((p.count >> runs.shift) + 1,), INT64)
    counting = (p.count, p.segments, replicas, counters)
    launch("count_keys", p.count, *p.keys, *counting)
    launch("assign_places", keys, p.segments, replicas, counters, bounds)
    carried, weights = p.rows if p.weights is None else COUNTING, None
    launch("place_rows", p.count, *p.keys, *carried, *counting, grouped, runs.shift, heads)
    if p.weights is not None:
        weights, name = allocate((p.count,), p.item), f"follow_places<{_word(p.item)}>"
        launch(name, p.count, *p.rows, p.weights, p.count, grouped, weights)
    runs.reduce(as_ids(grouped), weights, as_ids(heads), 1, bounds, keys)


def reduce_scattered(p: Problem) -> None:
    pitch = p.width + (p.reduction in (MEAN, SQRT_N) and p.sizes is None)
    replicas, t = _count_replicas(p, pitch), c_type(p.item)
    table = (zeroed(replicas * p.segments * pitch), pitch, replicas)
    rows = (p.data, p.data_rows, p.stride, p.width, *p.rows, *_factors(p, p.weights), p.count)
    launch(f"scatter_rows<{t}>", p.count * p.width, *rows, *p.keys, p.segments, p.reduction, *table)
    result = (p.segments, p.width, p.reduction, float(p.fill), p.result)
    launch(f"finish_table<{t}>", p.segments * p.width, *table, *result)


class _Runs:
    """How the threads of `reduce_runs` share a problem. It follows from the shape alone."""

    def __init__(self, p: Problem) -> None:
        self._p, size = p, p.item.itemsize
        bits = p.data.data.ptr | p.result.data.ptr | p.stride * size | p.width * size
        self._pack = 16 // size if p.item.kind == "f" and bits % 16 == 0 else 1
        # As if rows were packed where they can be, so that an address never changes the rounding.
        packs = p.width * size // 16 if p.item.kind == "f" and p.width * size % 16 == 0 else p.width
        average = p.count // (4 * p.segments)
        self._lane_bits = max(min(5 - (packs - 1).bit_length(), average.bit_length() - 1), 0)
        self._column_bits = min((p.width // self._pack - 1).bit_length(), 5 - self._lane_bits)
        self.shift = _CHUNK_BITS + self._lane_bits

    def reduce(
        self, rows: Ids, weights: Any, heads: Ids, head_step: int, bounds: Any, ends: int
    ) -> None:
        p, pack, lanes = self._p, self._pack, self._lane_bits
        sizes = [p.count]
        while sizes[-1] > _TOP_TIER << lanes:
            sizes.append(sizes[-1] >> self.shift)
        # No total is wider than 16 bytes, or than 8 for floats.
        partials = allocate((sum(sizes[1:]), p.width, 1 + (p.item.kind != "f")), INT64)
        width, columns = p.width // pack, 1 << self._column_bits
        threads = -(-width // columns) * columns << lanes
        name = f"reduce_runs<{_operator(p.reduction, p.item)}, {pack}>"
        arguments = (
            *(p.data, p.data_rows, p.stride // pack, width, *rows, *_factors(p, weights), p.count),
            *(*heads, head_step, bounds, ends, p.segments, p.reduction, _fill_bits(p), p.result),
            *(partials, self.shift, len(sizes) - 1),
        )
        for tier, units in enumerate([*sizes[1:], p.segments]):
            launch(name, units * threads, *arguments, tier, self._column_bits, lanes)


def _operator(reduction: Reduction, item: np.dtype[Any]) -> str:
    t, integer = c_type(item), item.kind in "iu"
    if reduction in (MAX, MIN):
        return f"Extreme<{t}, {'true' if reduction == MAX else 'false'}>"
    if integer and reduction not in (SUM, PROD):
        return f"IntegerAverage<{t}>"
    types = "Count, Count" if integer else f"{t}, {t if item.kind == 'c' else 'double'}"
    return f"{'Product' if reduction == PROD else 'Sum'}<{types}>"


def _fill_bits(p: Problem) -> int:
    dtype = p.result.dtype if p.result.dtype.kind in "iu" else FLOAT64
    return int(np.array(p.fill, dtype).view(INT64))


def _factors(p: Problem, weights: Any) -> list[Any]:
    return [0 if array is None else array for array in (p.sizes, weights)]


def _word(item: np.dtype[Any]) -> str:
    return "unsigned" if item.itemsize == 4 else "Count"


def _count_replicas(p: Problem, pitch: int) -> int:
    most = min(_REPLICATED_SLOTS // (p.segments * pitch), p.count // min(2 * p.segments, 256))
    return 1 << max(min(most, _MOST_REPLICAS), 1).bit_length() - 1
