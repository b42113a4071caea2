"""From a reduction along any axis to those along the first."""

import math
from typing import Any

import numpy as np

from ..._types import Array, Shape, Target
from ..back_ends import CheckedIds
from . import composed
from .composed import SLICE_NUMBERS
from .null_integers import without_nulls
from .rules import Request


def result_shape(ids: CheckedIds, request: Request) -> Shape:
    rows = ids.count if request.reduction == "softmax" else ids.segments * request.num_results()
    return with_size(request.terms.data.shape, request.axis, rows)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def along_axis(ids: CheckedIds, request: Request, target: Target) -> Array:
    """The kernels reduce axis 0, and walk the other axes with one stride, in the order given."""
    reduction, terms, axis, *_ = request
    compute = composed.compute if terms.nulls is None else without_nulls
    data, has_heads = terms.data, terms.weights is not None and terms.weights.ndim > 1
    if axis == 0 and (data.ndim < 3 or has_heads or data.flags.c_contiguous):
        return compute(ids, reduction, terms, target)
    if has_heads:  # `Terms` has the weights with `axis` and axis 0 swapped.
        order = [axis, *(x if x != axis else 0 for x in range(1, data.ndim))]
        outer = 0
    else:
        strides = [abs(x) for x in data.strides]
        others = sorted((x for x in range(data.ndim) if x != axis), key=lambda x: -strides[x])
        outer = sum(strides[x] > strides[axis] for x in others)
        inner = math.prod(data.shape[x] for x in others[outer:])
        # One stride cannot span axes on both sides of the reduced one, so loop over large slices.
        if ids.xp is not np or inner == 1 or inner * ids.count < SLICE_NUMBERS:
            outer = 0
        order = [*others[:outer], axis, *others[outer:]]
    shape = tuple(target.shape[x] for x in order)
    result = ids.arrays.destination(Target(shape, target.dtype))
    for position in np.ndindex(shape[:outer]):
        at = (*position, ...)
        nulls = None if terms.nulls is None else terms.nulls.transpose(order)[at]
        part = terms._replace(data=data.transpose(order)[at], nulls=nulls)
        piece = Target(shape[outer:], target.dtype, result[at], target.fill)
        compute(ids, reduction, part, piece)
    if order != sorted(order):
        result = result.transpose([order.index(x) for x in range(data.ndim)])
    return ids.arrays.deliver(result, target)


def into_temporary(ids: CheckedIds, request: Request, dtype: np.dtype[Any], fill: Any) -> Array:
    """The scaled result, as a new array."""
    target = Target(result_shape(ids, request), dtype, fill=fill)
    return scaled(along_axis(ids, request, target), request.scale)


def scaled(rows: Array, scale: float) -> Array:
    if scale != 1:
        parts = composed.real_parts(rows)
        with np.errstate(all="ignore"):
            parts *= np.array(scale).astype(parts.dtype)[()]
    return rows
