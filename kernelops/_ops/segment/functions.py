"""The slow path of every segment reduction and gradient: checks, result shape and dtype."""

from __future__ import annotations

from typing import Any, NamedTuple, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from ..._cpu import native
from ..._types import (
    DROPS_NEGATIVES,
    MAX,
    MEAN,
    MIN,
    PROD,
    SORTED,
    SQRT_N,
    SUM,
    Array,
    IdRule,
    Order,
    Reduction,
    Target,
)
from ..back_ends import BackEnd
from ..device import back_end
from ..inputs.arrays import as_array, as_total, check_out
from ..inputs.ids import as_ids, naming_a_stray_id, verify
from ..inputs.scalars import as_count, as_flag, as_real
from ..promotion import accumulator
from ..slow_path import slow_path
from .rules import as_fill, result_dtype, unsorted_fill

_NAMES = {SUM: "sum", MEAN: "mean", SQRT_N: "sqrt_n", PROD: "prod", MAX: "max", MIN: "min"}


@slow_path
def reduce_sorted(
    reduction: Reduction,
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None,
    fill_value: SupportsFloat | None,
    out: Array | None,
    check: bool,
) -> Array:
    with back_end(data=data, segment_ids=segment_ids, out=out) as kernels:
        data, ids = as_rows(data, "data", reduction), as_ids(segment_ids, "segment_ids")
        if len(ids) != len(data):
            raise ValueError(f"segment_ids has {len(ids)} ids, but data has {len(data)} rows")
        advice = f"use unsorted_segment_{_NAMES[reduction]}"
        rows = verify(_rule(ids, num_segments, SORTED, advice), None, check)
        dtype = result_dtype(reduction, data)
        fill = as_fill(fill_value, dtype, default=int(reduction == PROD))
        target = _target(rows, data.shape[1:], dtype, fill, out)
        with naming_a_stray_id(ids, num_segments, rows):
            return kernels.segment.reduce_sorted(reduction, data, None, ids, None, target)


@slow_path
def reduce_unsorted(
    reduction: Reduction,
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None,
    fill_value: SupportsFloat | None,
    out: Array | None,
    check: bool,
) -> Array:
    with back_end(data=data, segment_ids=segment_ids, out=out) as kernels:
        data = as_array(data, "data", real=reduction in (MAX, MIN), takes_bfloat16=True)
        ids = as_ids(segment_ids, "segment_ids", vector=False)
        if data.shape[: ids.ndim] != ids.shape:
            raise ValueError(
                f"the shape of segment_ids {ids.shape} must be a prefix "
                f"of that of data {data.shape}"
            )
        rows = verify(_rule(ids, num_segments, DROPS_NEGATIVES), None, check)
        dtype = result_dtype(reduction, data)
        fill = as_fill(fill_value, dtype, default=unsorted_fill(reduction, dtype))
        target = _target(rows, data.shape[ids.ndim :], dtype, fill, out)
        with naming_a_stray_id(ids, num_segments, rows):
            return kernels.segment.reduce_unsorted(reduction, data, ids, target)


@slow_path
def reduce_sparse(
    reduction: Reduction,
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None,
    weights: ArrayLike | None,
    out: Array | None,
    check: bool,
) -> Array:
    with back_end(
        data=data, indices=indices, segment_ids=segment_ids, weights=weights, out=out
    ) as kernels:
        data = as_rows(data, "data", reduction)
        indices, ids = _as_pairs(indices, segment_ids)
        weights = _as_weights(weights, len(ids))
        advice = "sort indices and segment_ids together by segment_ids"
        within_data = IdRule(indices, "indices", len(data), "the number of rows of data")
        rows = verify(_rule(ids, num_segments, SORTED, advice), within_data, check)
        target = _target(rows, data.shape[1:], result_dtype(reduction, data, weights), 0, out)
        with naming_a_stray_id(ids, num_segments, rows):
            return kernels.segment.reduce_sorted(reduction, data, indices, ids, weights, target)


@slow_path
def sparse_gradient(
    reduction: Reduction,
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    weights: ArrayLike | None,
    out: Array | None,
    accumulate: bool,
    scale: SupportsFloat,
    check: bool,
) -> Array:
    with back_end(
        grad=grad, indices=indices, segment_ids=segment_ids, weights=weights, out=out
    ) as kernels:
        accumulate = as_flag(accumulate, "accumulate")
        check = check or accumulate
        g = _check_gradient(reduction, grad, indices, segment_ids, output_dim0, weights, check)
        dtype = result_dtype(reduction, g.grad, g.weights)
        factor = _as_scale(scale, dtype)
        if not accumulate and factor == 1:
            return _gradient(kernels, reduction, g, dtype, out)
        shape = (g.rows, *g.grad.shape[1:])
        _blame_weights(g, dtype, out)
        table = as_total(out, shape, dtype) if accumulate else out
        check_out(None if accumulate else out, shape, dtype)
        used, ranks = kernels.segment.rank_ids(g.indices, g.rows)
        compact = g._replace(indices=ranks, rows=len(used))
        rows = _gradient(kernels, reduction, compact, accumulator(dtype), None)
        if table is None or not accumulate:  # The gradient of no indices is a table of zeros.
            nothing = _Gradient(g.grad, g.indices[:0], g.ids[:0], g.rows, None)
            table = _gradient(kernels, SUM, nothing, dtype, out)
        kernels.segment.add_rows(table, used, rows, factor)
        return table


def compact_gradient(
    reduction: Reduction,
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    weights: ArrayLike | None,
) -> tuple[Array, Array]:
    """The gradient of a table that has only the rows that are used."""
    if ranked := native.kernels.rank_ids(indices, output_dim0):
        used, ranks = ranked
        rows = native.kernels.sparse_gradient(
            reduction, grad, ranks, segment_ids, len(used), weights, None
        )
        if rows is not None:
            return rows, used
    return _compact_gradient(reduction, grad, indices, segment_ids, output_dim0, weights)


@slow_path
def _compact_gradient(
    reduction: Reduction,
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    weights: ArrayLike | None,
) -> tuple[Array, Array]:
    with back_end(grad=grad, indices=indices, segment_ids=segment_ids, weights=weights) as kernels:
        g = _check_gradient(reduction, grad, indices, segment_ids, output_dim0, weights, True)
        used, ranks = kernels.segment.rank_ids(g.indices, g.rows)
        compact = g._replace(indices=ranks, rows=len(used))
        dtype = result_dtype(reduction, g.grad, g.weights)
        return _gradient(kernels, reduction, compact, dtype, None), used


class _Gradient(NamedTuple):
    grad: Array
    indices: Array
    ids: Array
    rows: int
    weights: Array | None


def _check_gradient(
    reduction: Reduction,
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    weights: ArrayLike | None,
    check: bool,
) -> _Gradient:
    grad = as_rows(grad, "grad", reduction)
    indices, ids = _as_pairs(indices, segment_ids)
    rows, weights = as_count(output_dim0, "output_dim0"), _as_weights(weights, len(ids))
    within_grad = IdRule(ids, "segment_ids", len(grad), "the number of rows of grad")
    verify(within_grad, IdRule(indices, "indices", rows, "output_dim0"), check)
    return _Gradient(grad, indices, ids, rows, weights)


def _gradient(
    kernels: BackEnd, reduction: Reduction, g: _Gradient, dtype: np.dtype[Any], out: Array | None
) -> Array:
    target = _target(g.rows, g.grad.shape[1:], dtype, 0, out)
    return kernels.segment.sparse_gradient(reduction, g.grad, g.indices, g.ids, g.weights, target)


def _blame_weights(g: _Gradient, dtype: np.dtype[Any], out: Any) -> None:
    if (
        g.weights is not None
        and dtype.itemsize > 4
        and g.grad.dtype == getattr(out, "dtype", None) != dtype
    ):
        raise TypeError(
            f"weights of {g.weights.dtype} make the result {dtype}, but out has dtype {out.dtype}; "
            "cast weights"
        )


def _as_scale(value: Any, dtype: np.dtype[Any]) -> float:
    scale = as_real(value, "scale")
    if dtype.kind not in "iu":
        return scale
    if not scale.is_integer():
        raise TypeError(f"scale = {value} is no integer, but the gradient is {dtype}; cast grad")
    return int(as_fill(value, dtype, 1, "scale"))


def _as_weights(value: ArrayLike | None, count: int) -> Array | None:
    if value is None:
        return None
    weights = as_array(value, "weights", takes_bfloat16=True)
    if weights.dtype.kind == "c":
        raise TypeError(f"weights must be real, not {weights.dtype}")
    if weights.shape != (count,):
        raise ValueError(
            f"weights must have one factor for each of the {count} indices, "
            f"but its shape is {weights.shape}"
        )
    return weights


def as_rows(value: ArrayLike, name: str, reduction: Reduction) -> Array:
    array = as_array(value, name, real=reduction in (MAX, MIN), takes_bfloat16=True)
    if array.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, but it is a scalar")
    return array


def _as_pairs(indices: ArrayLike, segment_ids: ArrayLike) -> tuple[Array, Array]:
    indices, ids = as_ids(indices, "indices"), as_ids(segment_ids, "segment_ids")
    if len(indices) != len(ids):
        raise ValueError(
            f"indices and segment_ids must have the same length, not {len(indices)} and {len(ids)}"
        )
    return indices, ids


def _rule(ids: Array, num_segments: SupportsIndex | None, order: Order, advice: str = "") -> IdRule:
    limit = None if num_segments is None else as_count(num_segments, "num_segments")
    return IdRule(ids, "segment_ids", limit, "num_segments", order, advice)


def _target(
    rows: int, row_shape: tuple[int, ...], dtype: np.dtype[Any], fill: Any, out: Array | None
) -> Target:
    shape = (rows, *row_shape)
    check_out(out, shape, dtype)
    return Target(shape, dtype, fill, out)
