"""The matrix product of any two arrays."""

from typing import Any

import numpy as np

from .._types import Array, Shape
from . import native
from .memory import allocate, clean, deliver


def matmul(
    a: Array,
    b: Array,
    conjugate_a: bool,
    conjugate_b: bool,
    shape: Shape,
    dtype: np.dtype[Any],
    out: Array | None,
) -> Array:
    working = np.dtype(np.float32) if dtype == np.float16 else dtype
    result = allocate(shape, working)
    if result.size == 0 or a.shape[-1] == 0:
        result.fill(0)
    else:
        _multiply(_readable(a, working), _readable(b, working), conjugate_a, conjugate_b, result)
    with np.errstate(all="ignore"):
        return deliver(result.astype(dtype, copy=False), out)


def _multiply(a: Array, b: Array, conjugate_a: bool, conjugate_b: bool, result: Array) -> None:
    stored_a = _transposed(a) if conjugate_a else a
    stored_b = _transposed(b) if conjugate_b else b
    answer = native.kernels.matmul(
        stored_a, stored_b, False, False, conjugate_a, conjugate_b, result
    )
    if answer is None:
        with np.errstate(all="ignore"):
            np.matmul(a.conj() if conjugate_a else a, b.conj() if conjugate_b else b, out=result)


def _transposed(operand: Array) -> Array:
    return operand.swapaxes(-1, -2) if operand.ndim > 1 else operand


def _readable(operand: Array, dtype: np.dtype[Any]) -> Array:
    """Copy an operand unless each of its matrices has contiguous rows or contiguous columns."""
    if operand.dtype == dtype and operand.flags.aligned:
        first = operand[(0,) * (operand.ndim - 2)]
        steps = [step for step, size in zip(first.strides, first.shape, strict=True) if size > 1]
        whole = all(step % dtype.itemsize == 0 for step in operand.strides)
        if whole and min(steps, default=dtype.itemsize) == dtype.itemsize:
            return operand
    return clean(operand, dtype)
