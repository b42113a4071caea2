"""CuPy's arrays as the operations handle them: see `Arrays` in _ops/back_ends.py.

Scratch arrays may be dropped as soon as their kernel is launched: CuPy's pool hands a block only
to later work on the same stream.
"""

import math
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

from .._types import Array, Shape, Target, Terms, accumulator, too_large

xp = cupy

FLOAT32, FLOAT64, INT64, UINT64 = map(np.dtype, ("float32", "float64", "int64", "uint64"))


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype with kernels that holds every value of `dtype`."""
    if dtype.kind in "fcV":  # bfloat16 has the kind "V".
        return accumulator(dtype)
    return UINT64 if dtype == UINT64 else INT64


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Any:
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize >= 1 << 62:
        raise too_large(shape, dtype)
    try:
        return cupy.empty(shape, dtype)
    except MemoryError:
        raise too_large(shape, dtype) from None


def zeroed(count: int) -> Any:
    return cupy.zeros((count,), UINT64)


def readable(array: Any, dtype: np.dtype[Any]) -> Any:
    """Return `array` on the device, aligned and of this dtype, but with any strides."""
    if isinstance(array, np.ndarray):  # It was a list or a number.
        # CuPy would query an event for the copy, and so spoil the capture. A number needs no copy.
        if array.ndim and cupy.cuda.get_current_stream().is_capturing():
            raise NotImplementedError(
                "a CUDA graph cannot capture the copy of a list, or of a quantile's q, to the GPU; "
                "pass a CuPy array for a list, and compute quantiles outside the capture"
            )
        return cupy.asarray(array, dtype)
    if not is_aligned(array):
        source, array = array, allocate(array.shape, array.dtype)
        cupy.copyto(_bytes(array), _bytes(source))
    return array if array.dtype == dtype else array.astype(dtype, order="C")


def contiguous(array: Any, dtype: np.dtype[Any]) -> Any:
    """As `readable`, but in C order."""
    array = readable(array, dtype)
    return array if array.flags.c_contiguous else array.copy()


def is_aligned(array: Any) -> bool:
    bits = array.data.ptr
    for stride in array.strides:
        bits |= stride
    return bool(bits % array.itemsize == 0)


def overlaps(a: Any, b: Any) -> bool:
    """Compare addresses: `cupy.may_share_memory` overlooks views with different owners."""
    if not (a.size and b.size):
        return False
    (a_begin, a_end), (b_begin, b_end) = _extent(a), _extent(b)
    return a_begin < b_end and b_begin < a_end


def _extent(array: Any) -> tuple[int, int]:
    begin = array.data.ptr
    if array.flags.c_contiguous:
        return begin, begin + array.nbytes
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    end = begin + array.itemsize + sum(x for x in reaches if x > 0)
    return begin + sum(x for x in reaches if x < 0), end


def take(data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Any:
    if indices is not None:
        data = readable(data, data.dtype)[readable(indices, INT64)]
    return contiguous(data, dtype)


def put(table: Array, used: Array, rows: Array) -> None:
    aligned = readable(table, table.dtype)
    aligned[used] = readable(rows, table.dtype)
    deliver(aligned, Target(table.shape, table.dtype, table))


def flatten(data: Array, axes: int) -> Terms:
    shape = (math.prod(data.shape[:axes]), *data.shape[axes:])
    return Terms(contiguous(data, data.dtype).reshape(shape))


def column_tiles(rows: int, row_shape: Shape, cost: int) -> Iterator[tuple[slice, ...]]:
    """Return one tile of all columns: on a GPU, more launches cost more than the memory."""
    return iter([()])


def destination(target: Target, *inputs: Any, dtype: np.dtype[Any] | None = None) -> Any:
    """`dtype` is the one that the kernel writes, if that is not the target's."""
    shape, out, dtype = target.shape, target.out, target.dtype if dtype is None else dtype
    if out is None or out.dtype != dtype or not out.flags.c_contiguous or not is_aligned(out):
        return allocate(shape, dtype)
    shared = any(isinstance(x, cupy.ndarray) and overlaps(out, x) for x in inputs)
    return allocate(shape, dtype) if shared else out


def deliver(result: Array, target: Target) -> Array:
    _, dtype, out, _ = target
    if out is None:
        result = contiguous(result, dtype)
    elif out is not result and out.size:
        result = readable(result, dtype)
        cupy.copyto(*((out, result) if is_aligned(out) else (_bytes(out), _bytes(result))))
    return result if out is None else out


def _bytes(array: Any) -> Any:
    """CuPy's own copies fault on a misaligned number."""
    return array[..., np.newaxis].view(np.uint8)
