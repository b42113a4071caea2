"""ReLU, its gradient, and addition."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._cpu import bfloat16, native
from .._types import Array
from .back_ends import FAST_PATHS
from .device import back_end
from .inputs.arrays import as_array, check_out
from .inputs.foreign_types import is_on_gpu
from .inputs.labels import check_labels, labels_of
from .promotion import promote
from .slow_path import slow_path


def relu(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return ``max(x, 0)``. NaN stays NaN, and -0.0 becomes +0.0.

    Parameters
    ----------
    x : array_like
        Real numbers.
    out : ndarray, optional
        Receives the result. It may be `x` itself.

    Examples
    --------
    >>> relu([-1.5, 0.0, 2.0])
    array([0., 0., 2.])
    """
    if (result := native.kernels.relu(x, out)) is not None:
        return result
    fast = FAST_PATHS.get(type(x))
    if fast and (result := fast.map("Relu", x, x, out)) is not None:
        return result
    return _relu(x, out)


def relu_grad(grad: ArrayLike, features: ArrayLike, *, out: Array | None = None) -> Array:
    """Return `grad` where `features` is above 0, and 0 elsewhere, whatever `grad` holds there.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to ReLU's output.
    features : array_like
        ReLU's input or its output, in the shape of `grad`.
    out : ndarray, optional
        Receives the result.

    Examples
    --------
    >>> relu_grad([10.0, 20.0, 30.0], [-1.0, 0.0, 2.0])
    array([ 0.,  0., 30.])
    """
    if (result := native.kernels.relu_grad(grad, features, out)) is not None:
        return result
    fast = FAST_PATHS.get(type(grad))
    if fast and (result := fast.map("ReluGrad", grad, features, out)) is not None:
        return result
    return _relu_grad(grad, features, out)


def add(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return ``a + b``, with NumPy's broadcasting and promotion.

    Parameters
    ----------
    a, b : array_like
    out : ndarray, optional
        Receives the result.

    Examples
    --------
    >>> add([[1.0, 2.0], [3.0, 4.0]], [10.0, 20.0])
    array([[11., 22.],
           [13., 24.]])
    """
    if (result := native.kernels.add(a, b, out)) is not None:
        return result
    fast = FAST_PATHS.get(type(a))
    if fast and (result := fast.map("Add", a, b, out)) is not None:
        return result
    return _add(a, b, out)


@slow_path
def _relu(x: ArrayLike, out: Array | None) -> Array:
    with back_end(x=x, out=out) as kernels:
        x = as_array(x, "x", real=True)
        return kernels.elementwise.relu(x, check_out(out, x.shape, promote(x.dtype)))


@slow_path
def _relu_grad(grad: ArrayLike, features: ArrayLike, out: Array | None) -> Array:
    with back_end(grad=grad, features=features, out=out) as kernels:
        of_grad, of_features = labels_of(grad), labels_of(features)
        grad = as_array(grad, "grad", real=True)
        features = as_array(features, "features", real=True)
        if grad.shape != features.shape:
            raise ValueError(
                f"grad and features must have the same shape, not {grad.shape} and {features.shape}"
            )
        check_labels(grad=of_grad, features=of_features)
        target = check_out(out, grad.shape, promote(grad.dtype, features.dtype))
        return kernels.elementwise.relu_grad(grad, features, target)


@slow_path
def _add(a: ArrayLike, b: ArrayLike, out: Array | None) -> Array:
    with back_end(a=a, b=b, out=out) as kernels:
        first, second = _operand(a, "a"), _operand(b, "b")
        # Broadcasting aligns the last axes.
        check_labels(a=labels_of(a)[::-1], b=labels_of(b)[::-1])
        dtype = _dtype_of_sum(first, second)
        a, b = _as_operand_array(first, "a", dtype), _as_operand_array(second, "b", dtype)
        try:
            shape = np.broadcast_shapes(a.shape, b.shape)
        except ValueError as error:
            raise ValueError(f"a {a.shape} and b {b.shape} do not broadcast: {error}") from None
        return kernels.elementwise.add(a, b, check_out(out, shape, dtype))


def _operand(value: Any, name: str) -> Any:
    # A Python number takes the other operand's precision, so it must not become an array yet.
    return value if type(value) in (int, float, complex) else as_array(value, name)


def _dtype_of_sum(*operands: Any) -> np.dtype[Any]:
    dtypes = [x.dtype for x in operands if hasattr(x, "dtype")]
    if not any(map(bfloat16.matches, dtypes)):
        dtype = np.result_type(*(x.dtype if is_on_gpu(x) else x for x in operands))
        # NumPy 1 makes an object of an int beyond 64 bits.
        return np.result_type(*dtypes, 0) if dtype.kind == "O" else dtype
    return promote(*dtypes, *(np.dtype("F") for x in operands if type(x) is complex))


def _as_operand_array(value: Any, name: str, dtype: np.dtype[Any]) -> Array:
    if is_on_gpu(value) or (isinstance(value, np.ndarray) and value.ndim):
        return cast(Array, value)
    try:
        with np.errstate(over="ignore"):
            return np.asarray(value, dtype)
    except (OverflowError, TypeError):
        raise ValueError(f"{name} = {value} does not fit the result's dtype {dtype}") from None
