"""Quantiles: the two values between which each lies, and the interpolation of those."""

import math

import numpy as np

from ..._cpu.segment_rows import select
from ..._types import Array, Neighbours, Target, Terms, accumulator
from ..back_ends import CheckedIds

# A sort holds about eight arrays of 64 bits at once.
_SORT_BYTES = 64


def quantiles_of(ids: CheckedIds, terms: Terms, target: Target) -> Array:
    """An integer `target` asks for the nearest integers, as times do."""
    xp, row_shape = ids.xp, terms.data.shape[1:]
    result = ids.arrays.destination(target._replace(out=None))
    if result.size == 0 or ids.count == 0:
        result.fill(target.fill)
        return ids.arrays.deliver(result, target)
    shape = (len(terms.quantiles), ids.segments, *row_shape)
    whole = select(ids, terms)
    for columns in [()] if whole else ids.arrays.column_tiles(ids.count, row_shape, _SORT_BYTES):
        found = whole or _of_a_copy(ids, terms._replace(data=terms.data[(slice(None), *columns)]))
        with np.errstate(all="ignore"):
            values = _interpolate(ids, found, terms.quantiles, target.dtype.kind in "iu")
            values = xp.where(found.counts == 0, values.dtype.type(target.fill), values)
            part = result.reshape(shape)[(slice(None), slice(None), *columns)]
            ids.arrays.deliver(values, target._replace(out=part))
    return ids.arrays.deliver(result, target)


def _of_a_copy(ids: CheckedIds, terms: Terms) -> Neighbours:
    own = accumulator(np.result_type(terms.data.dtype))
    dtype = np.dtype(np.int64) if own.kind in "biu" and own.itemsize < 8 else own
    copy = terms._replace(data=ids.arrays.take(terms.data, terms.indices, dtype), indices=None)
    return select(ids, copy) or _by_sorting(ids, copy)


def _by_sorting(ids: CheckedIds, terms: Terms) -> Neighbours:
    """Each column of each segment is a group. One sort orders the values, and one the groups."""
    xp, shape = ids.xp, (ids.segments, *terms.data.shape[1:])
    width, values = math.prod(shape[1:]), terms.data.reshape(-1)
    groups = (ids.keys.reshape(-1, 1) * np.int64(width) + xp.arange(width)).reshape(-1)
    if terms.skipna:
        groups = xp.where(values == values, groups, np.int64(-1))
    if values.dtype.kind == "f":  # NaN must come last, but CuPy sorts a negative NaN first.
        values = xp.where(values == values, values, values.dtype.type(np.nan))
    order = xp.argsort(values)
    order = order[xp.argsort(groups[order], kind="stable")]
    bounds = xp.searchsorted(groups[order], xp.arange(ids.segments * width + 1))
    starts, counts = bounds[:-1].reshape(shape), (bounds[1:] - bounds[:-1]).reshape(shape)

    def of_rank(ranks: Array) -> Array:
        positions = xp.clip(starts + xp.minimum(ranks, counts - 1), 0, len(values) - 1)
        found: Array = values[order[positions]]
        return found

    ranks, last = _quantile_ranks(ids, terms.quantiles, counts).astype(np.int64), of_rank(counts)
    lower, upper = (xp.where(last == last, of_rank(x), last) for x in (ranks, ranks + 1))
    return Neighbours(lower, upper, counts)


def _quantile_ranks(ids: CheckedIds, quantiles: tuple[float, ...], counts: Array) -> Array:
    """Where each quantile lies among the sorted values, counted from 0."""
    on_host = np.reshape(quantiles, (-1, *[1] * counts.ndim))
    ranks: Array = ids.arrays.take(on_host, None, on_host.dtype) * (counts - 1)
    return ranks


def _interpolate(
    ids: CheckedIds, found: Neighbours, quantiles: tuple[float, ...], rounds: bool
) -> Array:
    xp, (lower, upper, counts) = ids.xp, found
    ranks = _quantile_ranks(ids, quantiles, counts)
    share = ranks - xp.floor(ranks)
    if lower.dtype.kind in "iu":  # Integers subtract exactly, even where float64 would round them.
        distance = upper.view(np.uint64) - lower.view(np.uint64)
        # Start from the midpoint, so that ends of opposite signs cancel before any rounding.
        middle = (lower.view(np.uint64) + (distance >> np.uint64(1))).view(lower.dtype)
        step = distance * (share - 0.5) + (distance & np.uint64(1)) * 0.5
        base = xp.where(share < 0.25, lower, middle)
        step = xp.where(share < 0.25, distance * share, step)
        between: Array = base + (xp.rint(step).astype(base.dtype) if rounds else step)
        return between
    wide = np.result_type(lower.dtype, np.float64)
    lower, upper = lower.astype(wide), upper.astype(wide)
    distance = upper - lower
    # The second form takes infinite values, and finite ones whose distance overflows.
    between = xp.where(
        xp.isfinite(distance), lower + distance * share, lower * (1 - share) + upper * share
    )
    chosen: Array = xp.where(share == 0, lower, between)
    return chosen
