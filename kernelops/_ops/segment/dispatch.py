"""The one path of every reduction, from its checked ids and terms to its result."""

import math
from typing import Any

import numpy as np

from ..._types import (
    COUNT,
    MAX,
    MIN,
    PROD,
    SOFTMAX,
    Array,
    Reduction,
    Shape,
    Target,
    Terms,
)
from ..back_ends import CheckedIds
from ..inputs.arrays import as_total, check_out
from ..inputs.ids import on_host
from ..promotion import accumulator
from . import composed, null_integers
from .composed import SLICE_NUMBERS, spread
from .narrow_totals import TOTALS, fitting, is_narrowed
from .rules import Request, as_dtype, as_fill, fill_of, identity

_COMBINERS = {PROD: "multiply", MAX: "maximum", MIN: "minimum"}


def reduce(
    ids: CheckedIds,
    request: Request,
    empty: Any,
    fill_value: Any = None,
    out: Array | None = None,
    accumulate: bool = False,
    dtype: Any = None,
) -> Array:
    """`empty` is the rule's value for an empty segment. The last four are the caller's own."""
    shape = result_shape(ids, request)
    dtype = _dtype(request, dtype, out)
    if accumulate:
        refuse_fill(fill_value)
        return _accumulate(ids, request, as_total(out, shape, dtype))
    check_out(out, shape, dtype)
    fill = fill_of(empty, dtype) if fill_value is None else as_fill(fill_value, dtype)
    target = Target(shape, dtype, fill, out)
    if fill is None:
        return ids.deliver(_without_empty_segments(ids, request, dtype), dtype, out)
    if request.scale == 1 and not is_narrowed(request, dtype):
        return _along(ids, request, target)
    used, own = ids.compact() if request.scale != 1 else (None, ids)
    found = fitting(ids, request, dtype, used, lambda wide: aside(own, request, wide, fill))
    return ids.deliver(found, dtype, out) if used is None else spread(ids, used, found, target)


def refuse_fill(fill_value: Any) -> None:
    if fill_value is not None:
        raise ValueError("fill_value cannot go with accumulate, which leaves empty segments alone")


def result_shape(ids: CheckedIds, request: Request) -> Shape:
    rows = ids.count if request.reduction == SOFTMAX else ids.segments * request.num_results()
    return with_size(request.terms.data.shape, request.axis, rows)


def _dtype(request: Request, asked: Any, out: Any) -> np.dtype[Any]:
    natural = request.natural_dtype()
    if asked is not None:
        return as_dtype(asked, request.reduction, natural)
    own = getattr(out, "dtype", None)
    takes_any_integers = request.reduction in TOTALS and natural.kind in "iu"
    is_served = isinstance(own, np.dtype) and own.kind in "iu" and own.isnative
    return np.dtype(own) if takes_any_integers and is_served else natural


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _along(ids: CheckedIds, request: Request, target: Target) -> Array:
    """The kernels reduce axis 0, and walk the other axes with one stride, in the order given."""
    reduction, terms, axis, _ = request
    data, has_heads = terms.data, terms.weights is not None and terms.weights.ndim > 1
    if axis == 0 and (data.ndim < 3 or has_heads or data.flags.c_contiguous):
        return _along_first(ids, reduction, terms, target)
    if has_heads:  # `Terms` has them with the two axes swapped.
        order = [axis, *(x if x != axis else 0 for x in range(1, data.ndim))]
        outer = 0
    else:
        strides = [abs(x) for x in data.strides]
        others = sorted((x for x in range(data.ndim) if x != axis), key=lambda x: -strides[x])
        outer = sum(strides[x] > strides[axis] for x in others)
        inner = math.prod(data.shape[x] for x in others[outer:])
        # No one stride walks axes on both sides of the reduced one, so large slices go one by one.
        if ids.xp is not np or inner == 1 or inner * ids.count < SLICE_NUMBERS:
            outer = 0
        order = [*others[:outer], axis, *others[outer:]]
    shape = tuple(target.shape[x] for x in order)
    result = ids.destination(Target(shape, target.dtype, target.fill, None))
    for position in np.ndindex(shape[:outer]):
        at = (*position, ...)
        nulls = None if terms.nulls is None else terms.nulls.transpose(order)[at]
        part = terms._replace(data=data.transpose(order)[at], nulls=nulls)
        piece = Target(shape[outer:], target.dtype, target.fill, result[at])
        _along_first(ids, reduction, part, piece)
    if order != sorted(order):
        result = result.transpose([order.index(x) for x in range(data.ndim)])
    return ids.deliver(result, target.dtype, target.out)


def _along_first(ids: CheckedIds, reduction: Reduction, terms: Terms, target: Target) -> Array:
    run = composed.reduce if terms.nulls is None else null_integers.reduce
    return run(ids, reduction, terms, target)


def _without_empty_segments(ids: CheckedIds, request: Request, dtype: np.dtype[Any]) -> Array:
    """For a result of integers, which have no value to mark an empty segment with."""
    marker, terms = identity(request.reduction, dtype), request.terms
    result = aside(ids, request, dtype, marker)
    # On the CPU, a look at the result costs less than counting the rows. On a GPU it is a wait.
    if result.size == 0 or (ids.xp is np and not (result == marker).any()):
        return result
    if terms.nulls is not None:
        counts = aside(ids, request._replace(reduction=COUNT), np.dtype(np.int64), 0)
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


def aside(ids: CheckedIds, request: Request, dtype: np.dtype[Any], fill: Any) -> Array:
    """The scaled result, as a new array."""
    target = Target(result_shape(ids, request), dtype, fill, None)
    return _scaled(_along(ids, request, target), request.scale)


def _scaled(rows: Array, scale: float) -> Array:
    if scale != 1:
        parts = composed.real_parts(rows)
        with np.errstate(all="ignore"):
            parts *= np.array(scale).astype(parts.dtype)[()]
    return rows


def _accumulate(ids: CheckedIds, request: Request, total: Array) -> Array:
    """The result is complete before `total` changes, so an error leaves that as it was."""
    reduction, terms, axis, scale = request
    dtype = accumulator(total.dtype)
    fill, combiner = identity(reduction, dtype), _COMBINERS.get(reduction, "add")
    if dtype.kind == "f" and reduction in (MAX, MIN) and terms.skipna:
        # A NaN in `total` stands for a segment that has had no value yet.
        fill, combiner = math.nan, "fmax" if reduction == MAX else "fmin"
    used, own = ids.compact() if terms.is_gradient or ids.is_sparse else (None, ids)
    table = total.swapaxes(0, axis)

    def combined(rows: Array) -> Array:
        before = total if used is None else ids.take(table, used, rows.dtype).swapaxes(0, axis)
        getattr(ids.xp, combiner)(ids.take(before, None, rows.dtype), rows, out=rows)
        return rows

    with np.errstate(all="ignore"):
        if used is not None and combiner == "add" and dtype.kind == "f":
            rows = aside(own, request._replace(scale=1), dtype, fill)
            if axis == 0 and ids.add_rows(total, used, rows, float(scale)):
                return total
            rows = combined(_scaled(rows, scale))
        else:
            rows = fitting(
                ids, request, dtype, used, lambda wide: combined(aside(own, request, wide, fill))
            )
        if used is None:
            return ids.deliver(rows, total.dtype, total)
        ids.put(table, used, rows.swapaxes(0, axis))
    return total
