"""The one entry of every reduction, from its checked ids and its request to its result."""

import math
from typing import Any

import numpy as np

from ..._cpu import segment_rows
from ..._types import MOMENTS, Array, Target, accumulator, identity
from ..back_ends import CheckedIds
from ..device import on_host
from ..inputs.arrays import as_total, check_out
from . import times
from .axes import along_axis, into_temporary, result_shape, scaled
from .composed import spread
from .narrow_totals import TOTALS, fitting, is_narrowed
from .rules import RULES, Request, Result, as_dtype, as_fill, fill_of

_COMBINERS = {"prod": "multiply", "max": "maximum", "min": "minimum"}


def reduce(ids: CheckedIds, request: Request) -> Array:
    if request.accumulate and request.fill_value is not None:
        raise ValueError("fill_value cannot go with accumulate, which leaves empty segments alone")
    if request.stacks:
        return _stacked(ids, request)
    if request.terms.data.dtype.kind in "mM":
        if RULES[request.reduction].result is not Result.INDEX:
            return times.as_times(ids, request)
        request = times.in_ticks(request)[0]
    shape, dtype, out = result_shape(ids, request), _chosen_dtype(request), request.out
    if request.accumulate:
        return _accumulate(ids, request, as_total(out, shape, dtype))
    check_out(out, shape, dtype)
    given = request.fill_value
    fill = fill_of(request.empty, dtype) if given is None else as_fill(given, dtype)
    target = Target(shape, dtype, out, fill)
    if fill is None:
        return ids.arrays.deliver(_without_empty_segments(ids, request, dtype), target)
    if request.scale == 1 and not is_narrowed(request, dtype):
        return along_axis(ids, request, target)
    used, own = ids.compact() if request.scale != 1 else (None, ids)
    found = fitting(ids, request, dtype, used, lambda x: into_temporary(own, request, x, fill))
    return ids.arrays.deliver(found, target) if used is None else spread(ids, used, found, target)


def _stacked(ids: CheckedIds, request: Request) -> Array:
    """Give the quantiles or the moments an axis of their own, the first."""
    axis, count, out = request.axis, request.num_results(), request.out
    flat, shape = request._replace(stacks=False, out=None), result_shape(ids, request)
    split = (*shape[:axis], count, ids.segments, *shape[axis + 1 :])
    is_of_numbers = request.terms.data.dtype.kind not in "mM"
    if is_of_numbers and request.reduction in MOMENTS and not axis and out is None:
        # Moments can outweigh their data, so the kernel writes them into the result itself.
        result = ids.arrays.destination(Target(split, request.natural_dtype()))
        reduce(ids, flat._replace(out=result.reshape(shape)))
        return result
    order = [axis, *range(axis), *range(axis + 1, len(split))]
    result = reduce(ids, flat).reshape(split).transpose(order)
    return ids.arrays.deliver(result, check_out(out, result.shape, result.dtype))


def _chosen_dtype(request: Request) -> np.dtype[Any]:
    natural = request.natural_dtype()
    if request.dtype is not None:
        return as_dtype(request.dtype, request.reduction, natural)
    own = getattr(request.out, "dtype", None)
    takes_any_integers = request.reduction in TOTALS and natural.kind in "iu"
    is_served = isinstance(own, np.dtype) and own.kind in "iu" and own.isnative
    return np.dtype(own) if takes_any_integers and is_served else natural


def _without_empty_segments(ids: CheckedIds, request: Request, dtype: np.dtype[Any]) -> Array:
    """Compute an integer result, and raise if a segment is empty: integers have no NaN."""
    marker = identity(request.reduction, dtype)
    result = into_temporary(ids, request, dtype, marker)
    # On the CPU, scanning the result is cheaper than counting rows. On a GPU, a scan would wait.
    if result.size == 0 or (ids.xp is np and not (result == marker).any()):
        return result
    if request.terms.nulls is not None:
        counts = into_temporary(ids, request._replace(reduction="count"), np.dtype(np.int64), 0)
        counts = counts.swapaxes(0, request.axis).reshape(ids.segments, -1).min(axis=1)
    elif ids.has_empty_segment():
        counts = on_host(ids.sizes())
    else:
        return result
    if counts.all():
        return result
    raise ValueError(
        f"segment {counts.argmin()} has no values, and a result of {dtype} has no NaN to say so; "
        "pass fill_value= with the value that an empty segment should get"
    )


def _accumulate(ids: CheckedIds, request: Request, total: Array) -> Array:
    """The result is complete before `total` changes, so an error leaves that as it was."""
    (reduction, terms, axis, *_), dtype, take = request, accumulator(total.dtype), ids.arrays.take
    fill, combiner = identity(reduction, dtype), _COMBINERS.get(reduction, "add")
    if dtype.kind == "f" and reduction in ("max", "min") and terms.skipna:
        # A NaN in `total` stands for a segment that has had no value yet.
        fill, combiner = math.nan, f"f{reduction}"
    used, own = ids.compact() if terms.is_gradient or ids.is_sparse else (None, ids)
    table = total.swapaxes(0, axis)

    def combined(rows: Array) -> Array:
        before = total if used is None else take(table, used, rows.dtype).swapaxes(0, axis)
        getattr(ids.xp, combiner)(take(before, None, rows.dtype), rows, out=rows)
        return rows

    with np.errstate(all="ignore"):
        if used is not None and combiner == "add" and dtype.kind == "f":
            rows = into_temporary(own, request._replace(scale=1), dtype, fill)
            if axis == 0 and segment_rows.add_rows(total, used, rows, request.scale):
                return total
            rows = combined(scaled(rows, request.scale))
        else:
            rows = fitting(
                ids, request, dtype, used, lambda x: combined(into_temporary(own, request, x, fill))
            )
        if used is None:
            return ids.arrays.deliver(rows, Target(total.shape, total.dtype, total))
        ids.arrays.put(table, used, rows.swapaxes(0, axis))
    return total
