"""ReLU, its gradient and addition. Floats use our 16-byte kernel, and integers use CuPy."""

from typing import Any

import cupy

from .._types import Array, Shape, Target, real_dtype
from .arrays import contiguous, deliver, destination, readable, working_dtype
from .launch import c_type, launch


def relu(x: Array, target: Target) -> Array:
    if (dtype := target.dtype).kind in "fV":  # bfloat16 has the kind "V".
        return _map("Relu", x, x, target)
    result = destination(target, x)
    cupy.maximum(readable(x, dtype), dtype.type(0), out=result)
    return deliver(result, target)


def relu_grad(grad: Array, features: Array, target: Target) -> Array:
    if (dtype := target.dtype).kind in "fV":
        return _map("ReluGrad", grad, features, target)
    result = destination(target, grad, features)
    cupy.multiply(readable(grad, dtype), readable(features, dtype) > dtype.type(0), out=result)
    return deliver(result, target)


def add(a: Array, b: Array, target: Target) -> Array:
    shape, dtype, *_ = target
    if dtype.char in "fdFD" or dtype.kind == "V":
        for whole, part in [(a, b), (b, a)]:
            if whole.shape == shape and _repeats(part.shape, shape):
                return _map("Add", whole, part, target)
    working = working_dtype(dtype) if dtype.kind == "V" else dtype
    result = destination(target, a, b, dtype=working)
    cupy.add(readable(a, working), readable(b, working), out=result)
    return deliver(result, target)


def _repeats(part: Shape, shape: Shape) -> bool:
    """Whether broadcasting `part` to `shape` only repeats it as a whole, as it does a bias."""
    while part[:1] == (1,):
        part = part[1:]
    return part == shape[len(shape) - len(part) :]


def _map(operator: str, a: Any, b: Any, target: Target) -> Array:
    working = working_dtype(target.dtype)
    # A thread reads a number before it writes it, so `out` may be an input itself.
    result = destination(target, *(x for x in (a, b) if x is not target.out), dtype=working)
    first = contiguous(a, working)
    second = first if b is a else contiguous(b, working)
    parts = 1 + (working.kind == "c")
    name, packs = f"map<{operator}, {c_type(real_dtype(working))}>", -(-result.nbytes // 16)
    launch(name, packs, first, second, result, parts * result.size, parts * second.size)
    return deliver(result, target)
