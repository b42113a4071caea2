"""The matrix product, on cuBLAS. Its default math mode, which CuPy keeps, uses no TF32."""

import functools
import itertools
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas

from .._types import Array, Int8Matrix, Shape, Target
from .arrays import deliver, destination, readable, working_dtype
from .launch import PREFIXES, launch

LARGEST_INT = (1 << 31) - 1


class _Factor(NamedTuple):
    """An operand as cuBLAS reads it, which sees a matrix in C order as its transpose."""

    array: Any
    operation: int
    ld: int


class _Axis(NamedTuple):
    """A batch axis, with its step in bytes through a, b and the result."""

    size: int
    steps: tuple[int, ...]


def pack(b: Any, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    """Store a plain copy, which suits cuBLAS. A narrowing cast waits to check for overflow."""
    b = readable(b, b.dtype)
    stored = b.astype(dtype, order="C")
    if np.can_cast(b.dtype, dtype):
        return stored, False
    overflows = cupy.isfinite(b) != cupy.isfinite(stored)
    return stored, overflows.any().item()


def pack_int8(matrix: Int8Matrix) -> Int8Matrix:
    return matrix


def matmul(a: Any, b: Any, target: Target, conjugates: tuple[bool, bool]) -> Array:
    working = working_dtype(target.dtype)
    result = destination(target, a, b, dtype=working)
    if result.size == 0 or a.shape[-1] == 0:
        result.fill(0)
        return deliver(result, target)
    a, b = readable(a, working), readable(b, working)
    a, b = a[np.newaxis] if a.ndim == 1 else a, b[:, np.newaxis] if b.ndim == 1 else b
    batch = target.shape[: max(a.ndim, b.ndim) - 2]
    shares_b = b.size == b.shape[-2] * b.shape[-1]
    if batch and shares_b and a.flags.c_contiguous and a.size // a.shape[-1] <= LARGEST_INT:
        # One tall product reads b once, and fills the card, unlike the batch's small ones.
        a, b, batch = a.reshape((-1, a.shape[-1])), b[(0,) * (b.ndim - 2)], ()
    (m, k), n = a.shape[-2:], b.shape[-1]
    if max(m, k, n) > LARGEST_INT:
        raise ValueError(
            f"a {a.shape} or b {b.shape} has an axis of 2**31 or more: too long for cuBLAS"
        )
    first, second = map(_factor, (a, b), conjugates)
    inner, *outer = _batch_axes(batch, first.array, second.array, m * n * working.itemsize)
    multiply = _multiply_floats if working.kind in "fc" else _multiply_integers
    for position in itertools.product(*(range(axis.size) for axis in outer)):
        pointers = [first.array.data.ptr, second.array.data.ptr, result.data.ptr]
        for i, axis in zip(position, outer, strict=True):
            pointers = [at + i * step for at, step in zip(pointers, axis.steps, strict=True)]
        multiply(first, second, pointers, inner)
    return deliver(result, target)


def _factor(x: Any, conjugate: bool) -> _Factor:
    """Copies only what cuBLAS cannot read: other strides, or a conjugate with no transposition."""
    (rows, columns), size = x.shape[-2:], x.itemsize
    row_step, column_step = (stride // size for stride in x.strides[-2:])
    if min(x.strides[:-2], default=0) >= 0:
        ld = row_step if rows > 1 else columns
        if (column_step == 1 or columns == 1) and columns <= ld <= LARGEST_INT and not conjugate:
            return _Factor(x, cublas.CUBLAS_OP_N, ld)
        ld = column_step if columns > 1 else rows
        if (row_step == 1 or rows == 1) and rows <= ld <= LARGEST_INT:
            return _Factor(x, cublas.CUBLAS_OP_C if conjugate else cublas.CUBLAS_OP_T, ld)
    return _factor(x.swapaxes(-1, -2).copy().swapaxes(-1, -2) if conjugate else x.copy(), conjugate)


def _batch_axes(batch: Shape, a: Any, b: Any, result_step: int) -> list[_Axis]:
    """Merge the batch axes, and sort them longest first. cuBLAS loops over only the first."""
    axes: list[_Axis] = []
    for back, size in enumerate(reversed(batch), 3):
        if size == 1:
            continue
        inputs = (x.strides[-back] if x.ndim >= back and x.shape[-back] > 1 else 0 for x in (a, b))
        steps = (*inputs, result_step)
        if axes and steps == tuple(step * axes[-1].size for step in axes[-1].steps):
            axes[-1] = _Axis(axes[-1].size * size, axes[-1].steps)
        else:
            axes.append(_Axis(size, steps))
        result_step *= size
    return sorted(axes, reverse=True) or [_Axis(1, (0, 0, 0))]


def _multiply_floats(a: _Factor, b: _Factor, pointers: list[int], batch: _Axis) -> None:
    (m, k), n, dtype = a.array.shape[-2:], b.array.shape[-1], a.array.dtype
    one, zero = one_and_zero(dtype)[1:]
    # cuBLAS is column-major, so it computes the transposed result, b.T @ a.T.
    head = (cupy.cuda.device.get_cublas_handle(), b.operation, a.operation, n, m, k, one)
    if batch.size == 1:
        at_a, at_b, at_result = pointers
        gemm = getattr(cublas, f"{PREFIXES[dtype.char]}gemm")
        gemm(*head, at_b, b.ld, at_a, a.ld, zero, at_result, n)
        return
    gemm = getattr(cublas, f"{PREFIXES[dtype.char]}gemmStridedBatched")
    a_step, b_step, step = (stride // dtype.itemsize for stride in batch.steps)
    for done in range(0, batch.size, LARGEST_INT):
        at_a, at_b, at_result = (x + done * y for x, y in zip(pointers, batch.steps, strict=True))
        count = min(batch.size - done, LARGEST_INT)
        gemm(*head, at_b, b.ld, b_step, at_a, a.ld, a_step, zero, at_result, n, step, count)


def _multiply_integers(a: _Factor, b: _Factor, pointers: list[int], batch: _Axis) -> None:
    (m, k), n = a.array.shape[-2:], b.array.shape[-1]
    arguments = []
    for at, step, x in zip(pointers, batch.steps, (a.array, b.array), strict=False):
        arguments += [at, step // 8, x.strides[-2] // 8, x.strides[-1] // 8]
    arguments += [pointers[2], batch.steps[2] // 8, batch.size, m, k, n]
    launch("multiply_integers", batch.size * m * n, *arguments)


@functools.cache
def one_and_zero(dtype: np.dtype[Any]) -> tuple[Array, int, int]:
    """Return the array [1, 0], which the cache keeps alive, and each number's host address."""
    numbers = np.array([1, 0], dtype)
    return numbers, numbers.ctypes.data, numbers.ctypes.data + dtype.itemsize
