"""Contiguous CuPy arrays of floats on the current device go straight to their launches.

The slow path takes longer than most kernels. Each function here declines with None, also where it
finds a bad id: the slow path then raises the error.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas

from .._types import ANY_ORDER, SORTED, Array, IdRule, Order, Outcomes, Shape
from .arrays import FLOAT32, FLOAT64, overlaps
from .ids import COUNTING, FORMATS, Ids, count_if_valid
from .launch import PREFIXES, c_type, launch
from .matmul import LARGEST_INT, one_and_zero
from .segment_launches import Problem, reduce_in_any_order, reduce_sorted

ARRAY: type = cupy.ndarray
_current_device = cupy.cuda.runtime.getDevice
_cublas_handle = cupy.cuda.device.get_cublas_handle
# No card holds a larger result, so the slow path takes the call and raises the error.
_MOST_NUMBERS = 1 << 34
_HIGHEST = {dtype: float(np.finfo(dtype).max) for dtype in (FLOAT32, FLOAT64)}
_MAPS = {
    (operator, dtype): f"map<{operator}, {c_type(dtype)}>"
    for operator in ("Relu", "ReluGrad", "Add")
    for dtype in _HIGHEST
}


def map(operator: str, a: Any, b: Any, out: Any) -> Array | None:
    device, dtype, shape = _current_device(), a.dtype, a.shape
    name = _MAPS.get((operator, dtype))
    if not (name and _is_ordinary(a, dtype, device)):
        return None
    if b is not a:
        if not _is_ordinary(b, dtype, device):
            return None
        is_bias = operator == "Add" and b.shape == shape[len(shape) - b.ndim :]
        if b.shape != shape and not is_bias:
            return None
    if out is None:
        out = cupy.empty(shape, dtype)
    elif not _can_receive(out, shape, dtype, device, *(x for x in (a, b) if x is not out)):
        return None
    launch(name, -(-a.nbytes // 16), a, b, out, a.size, b.size)
    result: Array = out
    return result


def matmul(a: Any, b: Any, transpose_a: Any, transpose_b: Any, out: Any) -> Array | None:
    device, dtype = _current_device(), a.dtype
    if not (_is_ordinary(a, dtype, device) and _is_ordinary(b, dtype, device)):
        return None
    if type(transpose_a) is not bool or type(transpose_b) is not bool:
        return None
    if (product := _plan_product(dtype, a.shape, b.shape, transpose_a, transpose_b)) is None:
        return None
    gemm, shape, (first, second, n, m, k, one, ldb, lda, zero) = product
    if out is None:
        out = cupy.empty(shape, dtype)
    elif not _can_receive(out, shape, dtype, device, a, b):
        return None
    handle = _cublas_handle()
    gemm(
        handle, first, second, n, m, k, one, b.data.ptr, ldb, a.data.ptr, lda, zero, out.data.ptr, n
    )
    result: Array = out
    return result


def segment_reduction(
    function: Outcomes,
    order: Order,
    data: Any,
    rows: Any,
    keys: Any,
    segments: Any,
    weights: Any,
    fill: Any,
    out: Any,
    check: bool,
) -> Array | None:
    """Row rows[i] of `data`, or row i, goes into row keys[i] of the result."""
    device, dtype, data_shape = _current_device(), data.dtype, data.shape
    if not (dtype in _HIGHEST and data_shape and _is_ordinary(data, dtype, device)):
        return None
    if (ids := _ordinary_ids(keys, device)) is None:
        return None
    count, data_rows = keys.size, data_shape[0]
    gather = COUNTING if rows is None else _ordinary_ids(rows, device)
    if gather is None or (data_rows if rows is None else rows.size) != count:
        return None
    if weights is not None and not (
        _is_ordinary(weights, dtype, device) and weights.shape == (count,)
    ):
        return None
    reduction = function.reduction
    if fill is None:
        fill = function[dtype].fill
    elif type(fill) not in (int, float) or not abs(fill) <= _HIGHEST[dtype]:
        return None
    if segments is None and order != ANY_ORDER:
        within_data = None if rows is None else IdRule(rows, "", data_rows, "")
        segments, check = count_if_valid(IdRule(keys, "", None, "", order), within_data), False
    width = data.size // data_rows
    if type(segments) is not int or not 0 < segments * width <= _MOST_NUMBERS:
        return None
    shape = (segments, *data_shape[1:])
    if out is None:
        out = cupy.empty(shape, dtype)
    elif not _can_receive(out, shape, dtype, device, data, rows, keys, weights):
        return None
    inputs = data, dtype, data_rows, width, width, gather, ids, count
    problem = Problem(reduction, *inputs, out, segments, fill, weights)
    if order == SORTED:
        is_valid = reduce_sorted(problem, check)
    else:
        averages_gradient = order == ANY_ORDER and reduction != "sum"
        is_valid = reduce_in_any_order(problem, averages_gradient, order if check else None)
    result: Array = out
    return result if is_valid else None


def is_table(data: Any, device: int) -> bool:
    """Whether a reduction's kernel can read `data` without a conversion."""
    is_floats = type(data) is cupy.ndarray and data.dtype in _HIGHEST
    return is_floats and data.ndim > 0 and _is_ordinary(data, data.dtype, device)


def _is_ordinary(x: Any, dtype: np.dtype[Any], device: int) -> bool:
    if type(x) is not cupy.ndarray or x.dtype != dtype or not (x.size and x.flags.c_contiguous):
        return False
    memory = x.data
    is_usable: bool = memory.device_id == device and memory.ptr % dtype.itemsize == 0
    return is_usable


def _ordinary_ids(x: Any, device: int) -> Ids | None:
    if type(x) is not cupy.ndarray or x.ndim != 1:
        return None
    dtype = x.dtype
    return (x, FORMATS[dtype]) if dtype in FORMATS and _is_ordinary(x, dtype, device) else None


def _can_receive(out: Any, shape: Any, dtype: np.dtype[Any], device: int, *inputs: Any) -> bool:
    fits = _is_ordinary(out, dtype, device) and out.shape == shape
    return fits and not any(x is not None and overlaps(out, x) for x in inputs)


@functools.lru_cache(maxsize=256)
def _plan_product(
    dtype: np.dtype[Any], a: Shape, b: Shape, transpose_a: bool, transpose_b: bool
) -> tuple[Callable[..., None], Shape, tuple[int, ...]] | None:
    """Return cuBLAS's function, the result's shape, and all arguments but the arrays."""
    has_matrices = len(b) == 2 and (len(a) == 2 or (len(a) > 2 and not transpose_a))
    if not (has_matrices and dtype.char in PREFIXES and dtype.isnative):
        return None
    # The leading axes of a are all rows of one product.
    rows, k = (a[1:], a[0]) if transpose_a else (a[:-1], a[-1])
    inner, n = b[::-1] if transpose_b else b
    m = math.prod(rows)
    if k != inner or max(m, k, n) > LARGEST_INT or m * n > _MOST_NUMBERS:
        return None
    # cuBLAS is column-major, so it computes the transposed result, b.T @ a.T.
    first, second = (
        cublas.CUBLAS_OP_T if x else cublas.CUBLAS_OP_N for x in (transpose_b, transpose_a)
    )
    _, one, zero = one_and_zero(dtype)
    gemm = getattr(cublas, f"{PREFIXES[dtype.char]}gemm")
    return gemm, (*rows, n), (first, second, n, m, k, one, b[1], a[-1], zero)
