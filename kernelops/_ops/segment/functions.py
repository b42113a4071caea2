"""The arguments of the functions with TensorFlow's names, which borrow their ids for one call."""

from typing import Any

import numpy as np

from ..._cpu import native
from ..._types import DROPS_NEGATIVES, SORTED, Array, IdRule, Terms
from ..back_ends import FAST_PATHS, BackEnd, CheckedIds
from ..device import back_end
from ..inputs.arrays import as_array, as_weights
from ..inputs.ids import as_ids, naming_a_stray_id, verify
from ..inputs.labels import check_labels, labels_of
from ..inputs.scalars import as_count, as_flag, as_real
from ..slow_path import slow_path
from .entry import reduce
from .rules import RULES, Function, Request, as_fill, result_dtype


def fall_back(function: Function, data: Any, indices: Any, *rest: Any) -> Array:
    """What a function calls once the native entry point has declined."""
    fast = FAST_PATHS.get(type(data)) if (indices is not None) == function.gathers else None
    result = (
        fast.segment_reduction(function, function.order, data, indices, *rest) if fast else None
    )
    return _slow_reduction(function, data, indices, *rest) if result is None else result


def gradient(function: Function, accumulate: Any, scale: Any, check: bool, *arrays: Any) -> Array:
    """The segment ids pick the rows of `grad`, and the indices say where they go."""
    if accumulate is False and type(scale) is int and scale == 1:
        if (result := native.kernels.sparse_gradient(function, *arrays)) is not None:
            return result
        grad, indices, ids, rows, weights, out = arrays
        if ids is not None and (fast := FAST_PATHS.get(type(grad))):
            arguments = grad, ids, indices, rows, weights, None, out, check
            if (result := fast.segment_reduction(function, function.order, *arguments)) is not None:
                return result
    return _slow_gradient((function, accumulate, scale, check), *arrays)


def compact_gradient(
    function: Function, grad: Any, indices: Any, ids: Any, rows: Any, weights: Any
) -> tuple[Array, Array]:
    """The gradient of a table that has only the rows that are used."""
    if ranked := native.kernels.rank_ids(indices, rows):
        used, ranks = ranked
        found = native.kernels.sparse_gradient(function, grad, ranks, ids, len(used), weights, None)
        if found is not None:
            return found, used
    return _slow_compact_gradient(function, grad, indices, ids, rows, weights)


@slow_path
def _slow_reduction(
    function: Function,
    data: Any,
    indices: Any,
    ids: Any,
    num_segments: Any,
    weights: Any,
    fill_value: Any,
    out: Any,
    check: bool,
) -> Array:
    with back_end(data=data, indices=indices, segment_ids=ids, weights=weights, out=out) as kernels:
        within_data, advice = None, f"use unsorted_segment_{function.reduction}"
        if function.gathers:
            data, indices, ids, weights = _as_gathered(data, "data", indices, ids, weights)
            within_data = IdRule(indices, "indices", len(data), "the number of rows of data")
            advice = "sort indices and segment_ids together by segment_ids"
        else:
            data, ids = _as_rows_with_ids(function, data, ids)
        limit = None if num_segments is None else as_count(num_segments, "num_segments")
        within = IdRule(ids, "segment_ids", limit, "num_segments", function.order, advice)
        segments = verify(within, within_data, check)
        with naming_a_stray_id(ids, num_segments, segments):
            borrowed = kernels.ids.borrow(ids, segments, function.order == SORTED)
            terms = Terms(data, indices, weights)
            terms = terms if ids.ndim == 1 else borrowed.arrays.flatten(data, ids.ndim)
            options = {"empty": function.empty, "fill_value": fill_value, "out": out}
            return reduce(borrowed, Request(function.reduction, terms, **options))


@slow_path
def _slow_gradient(
    options: Any, grad: Any, indices: Any, ids: Any, rows: Any, weights: Any, out: Any
) -> Array:
    function, accumulate, scale, check = options
    with back_end(grad=grad, indices=indices, segment_ids=ids, weights=weights, out=out) as kernels:
        accumulate = as_flag(accumulate, "accumulate")
        arguments = grad, indices, ids, rows, weights, check or accumulate
        borrowed, terms, _ = _as_gradient(kernels, *arguments)
        dtype = result_dtype(function.reduction, *terms.dtypes())
        request = Request(function.reduction, terms, scale=_as_scale(scale, dtype), out=out)
        _blame_weights(terms, dtype, out)
        return reduce(borrowed, request._replace(accumulate=accumulate))


@slow_path
def _slow_compact_gradient(
    function: Function, grad: Any, indices: Any, ids: Any, rows: Any, weights: Any
) -> tuple[Array, Array]:
    with back_end(grad=grad, indices=indices, segment_ids=ids, weights=weights) as kernels:
        borrowed, terms, of_indices = _as_gradient(kernels, grad, indices, ids, rows, weights, True)
        used, compact = borrowed.compact()
        found = reduce(compact, Request(function.reduction, terms))
        return found, compact.arrays.take(used, None, np.result_type(of_indices))


def _as_rows_with_ids(function: Function, data: Any, ids: Any) -> tuple[Array, Array]:
    is_sorted, needs_order = function.order == SORTED, RULES[function.reduction].needs_order
    labels = {"data": labels_of(data), "segment_ids": labels_of(ids)}
    data = as_array(data, "data", real=needs_order, has_axis=is_sorted)
    ids = as_ids(ids, "segment_ids", vector=is_sorted, drops=function.order == DROPS_NEGATIVES)
    if is_sorted and len(ids) != len(data):
        raise ValueError(f"segment_ids has {len(ids)} ids, but data has {len(data)} rows")
    if data.shape[: ids.ndim] != ids.shape:
        raise ValueError(
            f"the shape of segment_ids {ids.shape} must be a prefix of that of data {data.shape}"
        )
    check_labels(**labels)
    return data, ids


def _as_gathered(
    table: Any, name: str, indices: Any, ids: Any, weights: Any
) -> tuple[Array, Array, Array, Array | None]:
    labels = [labels_of(x) for x in (indices, ids, weights)]
    table = as_array(table, name, has_axis=True)
    indices, ids = as_ids(indices, "indices"), as_ids(ids, "segment_ids")
    if len(indices) != len(ids):
        raise ValueError(
            f"indices and segment_ids must have the same length, not {len(indices)} and {len(ids)}"
        )
    if weights is not None and (weights := as_weights(weights)).shape != ids.shape:
        raise ValueError(
            f"weights must have one factor for each of the {len(ids)} indices, "
            f"but its shape is {weights.shape}"
        )
    check_labels(indices=labels[0], segment_ids=labels[1], weights=labels[2])
    return table, indices, ids, weights


def _as_gradient(
    kernels: BackEnd, grad: Any, indices: Any, ids: Any, rows: Any, weights: Any, check: bool
) -> tuple[CheckedIds, Terms, np.dtype[Any]]:
    """The indices as the ids of an unsorted reduction, its terms, and the dtype of the indices."""
    grad, indices, ids, weights = _as_gathered(grad, "grad", indices, ids, weights)
    rows = as_count(rows, "output_dim0")
    within_grad = IdRule(ids, "segment_ids", len(grad), "the number of rows of grad")
    verify(within_grad, IdRule(indices, "indices", rows, "output_dim0"), check)
    terms = Terms(grad, ids, weights, is_gradient=True)
    return kernels.ids.borrow(indices, rows), terms, indices.dtype


def _blame_weights(terms: Terms, dtype: np.dtype[Any], out: Any) -> None:
    is_widened = terms.weights is not None and dtype.kind in "fc" and dtype.itemsize > 4
    if is_widened and terms.data.dtype == getattr(out, "dtype", None) != dtype:
        raise TypeError(
            f"weights of {terms.dtypes()[1]} make the result {dtype}, "
            f"but out has dtype {out.dtype}; cast weights"
        )


def _as_scale(value: Any, dtype: np.dtype[Any]) -> float:
    scale = as_real(value, "scale")
    if dtype.kind not in "iu":
        return scale
    if not scale.is_integer():
        raise TypeError(f"scale = {value} is no integer, but the gradient is {dtype}; cast grad")
    return int(as_fill(value, dtype, "scale"))
