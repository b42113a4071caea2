"""The launches of each way to reduce segments. The .cu files describe the methods."""

import functools
import itertools
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import cupy
import numpy as np

from .._types import CODES, DROPS_NEGATIVES, Order, Reduction
from .arrays import INT64, zeroed
from .ids import COUNTING, FORMATS, Ids
from .launch import c_type, launch

# The most rows or totals that one thread adds at one end of a segment, and in the top tier.
_CHUNK_BITS, _TOP_TIER = 5, 256
# Copies of a table are made while they fit L2, and each gets enough rows.
_MOST_REPLICAS, _REPLICATED_SLOTS = 32, 1 << 19
# Atomics beat grouping for rows up to this many reals, and where launches cost more than the work.
_NARROW_WIDTH, _SMALL_ELEMENTS = 8, 1 << 20
# A kernel of ids.cu reports a bad id by writing its call's stamp. If uncleared memory holds that
# value by chance, the call only takes the slow path.
_STAMPS = itertools.count(0x5A3C_96E1_0000_0000)
_INT64_FORMAT = FORMATS[INT64]
_DOUBLE, _INDEX = struct.Struct("d"), struct.Struct("q")


@dataclass(slots=True)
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


# Where the rows of each segment are: the positions, the heads, whether those are all the keys, the
# bounds, and their `ends`. ids.cu and segment_runs.cu describe them.
Groups: TypeAlias = tuple[Ids, Ids, bool, Any, int]


def reduce_sorted(p: Problem, check: bool = False) -> bool:
    """Return False, with the result unchanged, if `check` finds a bad id."""
    bounds = cupy.empty((p.segments + 2,), INT64)
    alarm: Any = bounds[-1:] if check else 0
    stamp = next(_STAMPS)
    threads = max(p.segments + 1, p.count if check else 0)
    keys = (*p.keys, p.count, p.segments)
    launch("find_bounds", threads, *keys, bounds, *p.rows, p.data_rows, alarm, stamp)
    if check and alarm.item() == stamp:
        return False
    _launch_runs(p, _plan(p, None), (COUNTING, p.keys, True, bounds, 1), 0)
    return True


def reduce_in_any_order(p: Problem, averages_gradient: bool, check: Order | None = None) -> bool:
    """As `reduce_sorted`, for ids in any order. With `averages_gradient`, each row of the data is
    divided by the number of its uses, or by that number's root for sqrt_n."""
    small = max(p.count, p.segments) * p.width <= _SMALL_ELEMENTS
    atomic = p.item.kind == "f" and p.reduction != "prod"
    method = _scatter if atomic and (p.width <= _NARROW_WIDTH or small) else _group
    return method(p, averages_gradient, check)


def _scatter(p: Problem, averages_gradient: bool, check: Order | None) -> bool:
    ld = p.width
    if p.reduction in ("mean", "sqrt_n") and not averages_gradient:
        ld += 1 + (p.width if p.item.itemsize == 8 else 0)
    replicas, t = _count_replicas(p.count, p.segments, ld), c_type(p.item)
    slots, sizes, alarm = _counters(p, replicas * p.segments * ld, averages_gradient, check)
    if averages_gradient:
        launch("count_sizes", p.count, *p.rows, p.count, p.data_rows, sizes)
    weights, table = 0 if p.weights is None else p.weights, (slots, ld, replicas)
    rows = (p.data, p.data_rows, p.stride, p.width, *p.rows, sizes, weights, p.count)
    keys = (*p.keys, p.segments, CODES[p.reduction])
    drops = int(check == DROPS_NEGATIVES)
    launch(f"scatter_rows<{t}>", p.count * p.width, *rows, *keys, *table, drops, alarm, 1)
    if check is not None and alarm.item():
        return False
    result = (p.segments, p.width, CODES[p.reduction], float(p.fill), p.result)
    launch(f"finish_table<{t}>", p.segments * p.width, *table, *result)
    return True


def _group(p: Problem, averages_gradient: bool, check: Order | None) -> bool:
    keys, replicas = p.segments + 1, _count_replicas(p.count, p.segments, 1)
    counters, sizes, alarm = _counters(p, replicas * keys + 1, averages_gradient, check)
    counting = (p.count, p.segments, replicas, counters)
    checking = (int(check == DROPS_NEGATIVES), alarm, 1)
    launch("count_keys", p.count, *p.keys, *counting, *p.rows, p.data_rows, sizes, *checking)
    if check is not None and alarm.item():
        return False
    plan = _plan(p, None)
    # These arrays are about as large as ones that exist already, so their sizes need no check.
    bounds, grouped = cupy.empty((2 * keys,), INT64), cupy.empty((p.count,), INT64)
    heads = cupy.empty(((p.count >> plan.shift) + 1,), INT64)
    launch("assign_positions", keys, p.segments, replicas, counters, bounds)
    # Without weights, the rows themselves are grouped, which spares the reduction a lookup.
    carried = p.rows if p.weights is None else COUNTING
    launch("place_rows", p.count, *p.keys, *carried, *counting, grouped, plan.shift, heads)
    positions: Ids = grouped, _INT64_FORMAT
    if p.weights is None:
        positions, p.rows = COUNTING, positions
    _launch_runs(p, plan, (positions, (heads, _INT64_FORMAT), False, bounds, keys), sizes)
    return True


def _counters(p: Problem, count: int, has_sizes: bool, check: Order | None) -> tuple[Any, Any, Any]:
    """Return `count` counters, the sizes and the error flag, zeroed at once. Unused ones are 0."""
    memory = zeroed(count + (p.data_rows if has_sizes else 0) + 1)
    return memory, memory[count:] if has_sizes else 0, 0 if check is None else memory[-1:]


@functools.lru_cache(maxsize=256)
def _count_replicas(count: int, segments: int, ld: int) -> int:
    most = min(_REPLICATED_SLOTS // (segments * ld), count // min(2 * segments, 256))
    return 1 << max(min(most, _MOST_REPLICAS), 1).bit_length() - 1


def reduce_groups(p: Problem, groups: Groups, longest: int) -> None:
    """No segment is longer than `longest`."""
    _launch_runs(p, _plan(p, longest), groups, 0)


def _launch_runs(p: Problem, plan: "_Plan", groups: Groups, sizes: Any) -> None:
    positions, heads, heads_are_keys, bounds, ends = groups
    name, pack, shift, totals, launches = plan
    partials = cupy.empty((totals,), INT64) if totals else 0
    weights = 0 if p.weights is None else p.weights
    rows = (p.data, p.data_rows, p.stride // pack, p.width // pack, *positions, *p.rows)
    keys = (sizes, weights, p.count, *heads, 1 << shift if heads_are_keys else 1, bounds, ends)
    arguments = rows + keys + (p.segments, CODES[p.reduction], _fill_bits(p), p.result, partials)
    for threads, tier in launches:
        launch(name, threads, *(arguments + tier))


class _Plan(NamedTuple):
    """How the threads of `reduce_runs` share a problem."""

    name: str
    pack: int
    shift: int
    totals: int  # 8-byte words for the chunks' totals
    launches: tuple[tuple[int, tuple[int, ...]], ...]  # the threads and the last arguments of each


def _plan(p: Problem, longest: int | None) -> _Plan:
    is_aligned = (p.data.data.ptr | p.result.data.ptr | p.stride * p.item.itemsize) % 16 == 0
    return _plan_of_shape(p.reduction, p.item, p.count, p.width, p.segments, is_aligned, longest)


@functools.lru_cache(maxsize=256)
def _plan_of_shape(
    reduction: Reduction,
    item: np.dtype[Any],
    count: int,
    width: int,
    segments: int,
    is_aligned: bool,
    longest: int | None,
) -> _Plan:
    can_pack = item.kind == "f" and width * item.itemsize % 16 == 0
    pack = 16 // item.itemsize if can_pack and is_aligned else 1
    # Plan as if the rows were aligned for 16-byte loads, so that addresses never change rounding.
    packs = width * item.itemsize // 16 if can_pack else width
    average = count // (4 * segments)
    lane_bits = max(min(5 - (packs - 1).bit_length(), average.bit_length() - 1), 0)
    column_bits = min((width // pack - 1).bit_length(), 5 - lane_bits)
    shift, chunks = _CHUNK_BITS + lane_bits, [count]
    if longest is None:
        while chunks[-1] > _TOP_TIER << lane_bits:
            chunks.append(chunks[-1] >> shift)
    elif longest > _TOP_TIER << lane_bits:
        # One tier of chunks as long as the root of the longest segment, so two launches in all.
        shift = max(shift, (longest.bit_length() + lane_bits) // 2)
        chunks.append(count >> shift)
    tiles = -(-(width // pack) >> column_bits)
    threads = tiles << (column_bits + lane_bits)
    operator = _operator(reduction, item)
    words_per_total = 1 if item.kind == "f" and operator != "DoubleAverage" else 2
    totals = sum(chunks[1:]) * width * words_per_total
    name = f"reduce_runs<{operator}, {pack}>"
    launches = tuple(
        (units * threads, (shift, len(chunks) - 1, tier, column_bits, lane_bits))
        for tier, units in enumerate([*chunks[1:], segments])
    )
    return _Plan(name, pack, shift, totals, launches)


def _operator(reduction: Reduction, item: np.dtype[Any]) -> str:
    t, integer = c_type(item), item.kind in "iu"
    if reduction in ("max", "min"):
        return f"Extreme<{t}, {'true' if reduction == 'max' else 'false'}>"
    if integer and reduction not in ("sum", "prod"):
        return f"IntegerAverage<{t}>"
    if t == "double" and reduction in ("mean", "sqrt_n"):
        return "DoubleAverage"
    types = "Count, Count" if integer else f"{t}, {t if item.kind == 'c' else 'double'}"
    return f"{'Product' if reduction == 'prod' else 'Sum'}<{types}>"


def _fill_bits(p: Problem) -> int:
    if p.result.dtype.kind in "iu":
        return (int(p.fill) + (1 << 63)) % (1 << 64) - (1 << 63)
    bits: int = _INDEX.unpack(_DOUBLE.pack(p.fill))[0]
    return bits
