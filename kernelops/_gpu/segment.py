"""Segment reductions and gradients: the working types, and the choice of method."""

import math
from typing import Any

import numpy as np

from .._types import MEAN, PROD, SQRT_N, SUM, Array, Reduction, Target
from .ids import COUNTING, as_ids
from .ids import rank_ids as rank_ids
from .launch import launch
from .memory import (
    FLOAT64,
    clean,
    deliver,
    part_dtype,
    readable,
    result_for,
    working_dtype,
    zeroed,
)
from .segment_methods import Problem, reduce_grouped, reduce_scattered
from .segment_methods import reduce_sorted as reduce_in_order

# Atomics beat grouping for rows up to this many reals, and where launches cost more than the work.
_NARROW_WIDTH, _SMALL_ELEMENTS = 8, 1 << 20


def reduce_sorted(
    reduction: Reduction,
    data: Array,
    indices: Array | None,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    problem = _problem(reduction, data, indices, ids, weights, target)
    if problem.result.size:
        reduce_in_order(problem)
    return deliver(problem.result, target.dtype, target.out)


def reduce_unsorted(reduction: Reduction, data: Array, ids: Array, target: Target) -> Array:
    return _reduce_in_any_order(_problem(reduction, data, None, ids, None, target), target)


def sparse_gradient(
    reduction: Reduction,
    grad: Array,
    indices: Array,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    if reduction != SUM and grad.dtype.kind in "biu":
        grad = readable(grad, FLOAT64)
    problem = _problem(reduction, grad, ids, indices, weights, target)
    if reduction != SUM and problem.result.size:
        problem.sizes = zeroed(len(grad))
        launch("count_sizes", ids.size, *problem.rows, ids.size, len(grad), problem.sizes)
    return _reduce_in_any_order(problem, target)


def _reduce_in_any_order(p: Problem, target: Target) -> Array:
    if p.result.size:
        small = max(p.count, p.segments) * p.width <= _SMALL_ELEMENTS
        atomic = p.item.kind == "f" and p.reduction != PROD
        (reduce_scattered if atomic and (p.width <= _NARROW_WIDTH or small) else reduce_grouped)(p)
    return deliver(p.result, target.dtype, target.out)


def _problem(
    reduction: Reduction,
    data: Any,
    rows: Array | None,
    keys: Array,
    weights: Array | None,
    target: Target,
) -> Problem:
    working = working_dtype(data.dtype if weights is None else target.dtype)
    item = part_dtype(working)  # The parts are columns of their own, except in a product.
    if working.kind == "c" and reduction == PROD:
        working = item = np.dtype("complex128")
    averages_integers = working.kind in "iu" and reduction in (MEAN, SQRT_N)
    result = result_for(
        target.out,
        target.shape,
        FLOAT64 if averages_integers else working,
        data,
        rows,
        keys,
        weights,
    )
    width = math.prod(target.shape[1:]) * working.itemsize // item.itemsize
    data = readable(data, working)
    if keys.ndim == 1 and data.size and data[:1].flags.c_contiguous:
        stride = data.strides[0] // item.itemsize
    else:
        data, stride = clean(data, working), width
    return Problem(
        reduction=reduction,
        data=data,
        item=item,
        data_rows=keys.size if rows is None else len(data),
        stride=stride,
        width=width,
        rows=COUNTING if rows is None else as_ids(rows),
        keys=as_ids(keys),
        count=keys.size,
        result=result,
        segments=target.shape[0],
        fill=target.fill,
        weights=None if weights is None else clean(weights, item),
    )
