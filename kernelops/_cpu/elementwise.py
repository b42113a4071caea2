"""ReLU, its gradient and addition. NumPy reads any layout in place, so nothing is copied."""

from typing import Any

import numpy as np

from .._types import Array, Shape
from . import native
from .memory import allocate, deliver


def relu(x: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
    if (result := native.kernels.relu(x, out)) is not None:
        return result
    result = allocate(x.shape, dtype) if out is None else out
    zero = dtype.type(0)
    with np.errstate(all="ignore"):
        np.maximum(x, zero, out=result)
        if dtype.kind == "f":
            np.add(result, zero, out=result)  # maximum may keep -0.0, and -0.0 + 0.0 is +0.0
    return result


def relu_grad(grad: Array, features: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
    if (result := native.kernels.relu_grad(grad, features, out)) is not None:
        return result
    result = allocate(grad.shape, dtype)
    result.fill(0)
    with np.errstate(all="ignore"):
        np.copyto(result, grad, where=features > 0)
    return deliver(result, out)


def add(a: Array, b: Array, shape: Shape, dtype: np.dtype[Any], out: Array | None) -> Array:
    if (result := native.kernels.add(a, b, out)) is not None:
        return result
    result = allocate(shape, dtype) if out is None else out
    with np.errstate(all="ignore"):
        np.add(a, b, out=result, dtype=dtype)
    return result
