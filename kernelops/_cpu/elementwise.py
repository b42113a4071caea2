"""ReLU, its gradient and addition, of any arrays. A new result has the inputs' order of axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Array, Target, too_large
from . import native
from .memory import allocate

# Pieces of this size stay in L2 between their copy and their kernel.
_PIECE_BYTES = 128 << 10


def relu(x: Array, target: Target) -> Array:
    def piece(values: Array, result: Array) -> None:
        if native.kernels.relu(values, result) is not None:
            return
        if result.itemsize == 2:  # NumPy would convert each half-precision number.
            # As signed integers, all negative numbers are at most -inf, and every NaN is above it.
            bits, limit = values.view(np.int16), np.array(-np.inf, result.dtype).view(np.int16)
            np.multiply(bits, bits > limit, out=result.view(np.int16))
        else:
            np.maximum(values, 0, out=result)
            np.add(result, 0, out=result)  # maximum may keep -0.0, and -0.0 + 0.0 is +0.0

    result = _destination(target, x)
    if result.dtype.kind in "fV":  # bfloat16 has the kind "V".
        if native.kernels.relu(*_in_memory_order([x], result)) is None:
            _in_pieces(piece, [x], result)
    else:
        np.maximum(x, result.dtype.type(0), out=result)
    return result if target.out is None else target.out


def relu_grad(grad: Array, features: Array, target: Target) -> Array:
    def piece(grads: Array, values: Array, result: Array) -> None:
        if native.kernels.relu_grad(grads, values, result) is not None:
            return
        if result.itemsize > 8:
            result[...] = np.where(values > 0, grads, 0)
        else:  # A product of the bits has no branch to mispredict, and makes no NaN.
            bits = f"u{result.itemsize}"
            np.multiply(grads.view(bits), values > 0, out=result.view(bits))

    result = _destination(target, grad, features)
    _in_pieces(piece, [grad, features], result)
    return result if target.out is None else target.out


def add(a: Array, b: Array, target: Target) -> Array:
    result = _destination(target, a, b)
    if native.kernels.add(*_in_memory_order([a, b], result)) is None:
        with np.errstate(all="ignore"):
            np.add(a, b, out=result, dtype=result.dtype)
    return result if target.out is None else target.out


def _destination(target: Target, *inputs: Array) -> Array:
    shape, dtype, out, _ = target
    if out is not None:
        return np.asarray(out)
    whole = [x for x in inputs if x.shape == shape]
    if not whole or any(map(_is_in_c_order, whole)):
        return allocate(shape, dtype)
    try:
        return np.empty_like(whole[0], dtype)
    except (MemoryError, ValueError):
        raise too_large(shape, dtype) from None


def _is_in_c_order(array: Array) -> bool:
    steps = [abs(x) for x, size in zip(array.strides, array.shape, strict=True) if x and size > 1]
    return steps == sorted(steps, reverse=True)


def _in_memory_order(inputs: list[Array], result: Array) -> list[Array]:
    """Return views of the inputs and the result, transposed so that the result is in C order."""
    if result.flags.c_contiguous or any(x.shape != result.shape for x in inputs):
        return [*inputs, result]
    axes = sorted(range(result.ndim), key=lambda axis: -abs(result.strides[axis]))
    return [x.transpose(axes) for x in (*inputs, result)]


def _in_pieces(piece: Callable[..., None], inputs: list[Array], result: Array) -> None:
    """Call ``piece(*inputs, result)`` on contiguous pieces, in the result's dtype."""
    arrays = _in_memory_order(inputs, result)
    has_kernel = native.isa != "numpy" and result.dtype.char in "fd"
    is_whole = has_kernel and all(x.flags.c_contiguous and x.flags.aligned for x in arrays)
    flags: Any = ["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"]
    common = ["contig", "aligned", "overlap_assume_elementwise"]
    roles: Any = [["readonly", *common]] * len(inputs) + [["writeonly", *common]]
    # Where nothing needs converting, the kernel takes all at once, on all threads.
    flags += ["grow_inner"] if is_whole else []
    size = _PIECE_BYTES // result.itemsize
    pieces = np.nditer(arrays, flags, roles, [result.dtype] * len(arrays), buffersize=size)
    with pieces, np.errstate(all="ignore"):
        for parts in pieces:
            piece(*parts)
