"""The one path of every reduction, from its checked ids and terms to its result."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._types import (
    LOGSUMEXP,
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
from ..promotion import accumulator
from . import composed
from .rules import as_fill, fill_of, identity

_COMBINERS = {PROD: "multiply", MAX: "maximum", MIN: "minimum"}
# From this size on, a slice along a later axis is worth a call of its own.
_SLICE_ELEMENTS = 1 << 14


class Request(NamedTuple):
    """A reduction of checked terms along an axis, and the factor of its result."""

    reduction: Reduction
    terms: Terms
    axis: int = 0
    scale: float = 1


def reduce(
    ids: CheckedIds,
    request: Request,
    dtype: np.dtype[Any],
    empty: Any,
    fill_value: Any = None,
    out: Array | None = None,
    accumulate: bool = False,
) -> Array:
    """`empty` is the rule's value for an empty segment. The last three are the caller's own."""
    rows = ids.count if request.reduction == SOFTMAX else ids.segments
    shape = with_size(request.terms.data.shape, request.axis, rows)
    if accumulate:
        if fill_value is not None:
            raise ValueError(
                "fill_value cannot go with accumulate, which leaves empty segments alone"
            )
        return _accumulate(ids, request, as_total(out, shape, dtype))
    check_out(out, shape, dtype)
    fill = fill_of(empty, dtype) if fill_value is None else as_fill(fill_value, dtype)
    target = Target(shape, dtype, fill, out)
    if request.scale != 1:
        return composed.of_used_segments(
            ids, target, lambda own, part: _aside(own, request, accumulator(dtype), fill)
        )
    return _along(ids, request, target)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _along(ids: CheckedIds, request: Request, target: Target) -> Array:
    reduction, terms, axis, _ = request
    if axis == 0:
        if reduction == SOFTMAX:
            return composed.softmax(ids, terms, target)
        if reduction == LOGSUMEXP:
            return composed.logsumexp(ids, terms, target)
        return composed.reduce(ids, reduction, terms, target)
    data, shape = terms.data, target.shape
    has_heads = terms.weights is not None and terms.weights.ndim > 1
    has_long_slices = data.flags.c_contiguous and math.prod(data.shape[axis:]) >= _SLICE_ELEMENTS
    if ids.xp is np and has_long_slices and not has_heads:
        result = ids.destination(target._replace(out=None))
        for position in np.ndindex(shape[:axis]):
            part = Target(shape[axis:], target.dtype, target.fill, result[position])
            _along(ids, Request(reduction, terms._replace(data=data[position])), part)
    else:
        data = data.swapaxes(0, axis)
        aside = Target((shape[axis], *data.shape[1:]), target.dtype, target.fill, None)
        result = _along(ids, Request(reduction, terms._replace(data=data)), aside).swapaxes(0, axis)
    return ids.deliver(result, target.dtype, target.out)


def _aside(ids: CheckedIds, request: Request, dtype: np.dtype[Any], fill: Any) -> Array:
    """The scaled result, as a new array."""
    shape = with_size(request.terms.data.shape, request.axis, ids.segments)
    return _scaled(_along(ids, request, Target(shape, dtype, fill, None)), request.scale)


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
    is_compact = axis == 0 and (terms.is_gradient or ids.is_sparse)
    used, own = ids.compact() if is_compact else (None, ids)
    rows = _aside(own, request._replace(scale=1), dtype, fill)
    if used is not None and combiner == "add" and ids.add_rows(total, used, rows, float(scale)):
        return total
    with np.errstate(all="ignore"):
        getattr(ids.xp, combiner)(ids.take(total, used, dtype), _scaled(rows, scale), out=rows)
        if used is None:
            return ids.deliver(rows, total.dtype, total)
        ids.put(total, used, rows)
    return total
