"""Segment reductions and gradients: any dtype and layout becomes one that the kernels read."""

import math
from typing import Any

import numpy as np

from .._types import MEAN, PROD, SQRT_N, SUM, Array, Reduction, Target
from .ids import COUNTING, as_ids
from .ids import rank_ids as rank_ids
from .memory import FLOAT64, contiguous, deliver, part_dtype, readable, result_for, working_dtype
from .segment_launches import Problem, reduce_in_any_order
from .segment_launches import reduce_sorted as reduce_in_order


def reduce_sorted(
    reduction: Reduction,
    data: Array,
    indices: Array | None,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    problem = problem_of(reduction, data, indices, ids, weights, target)
    if problem.result.size:
        reduce_in_order(problem)
    return deliver(problem.result, target.dtype, target.out)


def reduce_unsorted(reduction: Reduction, data: Array, ids: Array, target: Target) -> Array:
    return _reduce_in_any_order(problem_of(reduction, data, None, ids, None, target), False, target)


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
    problem = problem_of(reduction, grad, ids, indices, weights, target)
    return _reduce_in_any_order(problem, reduction != SUM, target)


def add_rows(table: Array, used: Array, rows: Array, scale: float) -> None:
    rows *= part_dtype(rows.dtype).type(scale)
    aligned = readable(table, table.dtype)
    aligned[used] = readable(readable(aligned[used], rows.dtype) + rows, table.dtype)
    deliver(aligned, table.dtype, table)


def _reduce_in_any_order(p: Problem, averages_gradient: bool, target: Target) -> Array:
    if p.result.size:
        reduce_in_any_order(p, averages_gradient)
    return deliver(p.result, target.dtype, target.out)


def problem_of(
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
        data, stride = contiguous(data, working), width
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
        weights=None if weights is None else contiguous(weights, item),
    )
