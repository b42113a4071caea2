"""The native entry points, as they are without the extension: each one declines.

An entry point takes the public function's arguments unchecked. It answers where they are
ordinary and valid. Otherwise it returns None and leaves `out` alone, and the general path
converts the arguments or raises.
"""

from typing import Any

import numpy as np

from .._types import Array, Reduction, Shape


def relu(x: object, out: object, /) -> Array | None:
    return None


def relu_grad(grad: object, features: object, out: object, /) -> Array | None:
    return None


def add(a: object, b: object, out: object, /) -> Array | None:
    return None


def reduce_sorted(
    reduction: Reduction, data: object, ids: object, rows: object, fill: object, out: object, /
) -> Array | None:
    return None


def reduce_unsorted(
    reduction: Reduction, data: object, ids: object, rows: object, fill: object, out: object, /
) -> Array | None:
    return None


def reduce_sparse(
    reduction: Reduction, data: object, indices: object, ids: object, rows: object, out: object, /
) -> Array | None:
    return None


def sparse_gradient(
    reduction: Reduction, grad: object, indices: object, ids: object, rows: object, out: object, /
) -> Array | None:
    return None


def matmul(
    a: object,
    b: object,
    transpose_a: object,
    transpose_b: object,
    adjoint_a: object,
    adjoint_b: object,
    out: object,
    /,
) -> Array | None:
    return None


def matrix_inverse(
    a: object, adjoint: object, out: object, /
) -> tuple[Array, tuple[int, bool, float] | None] | None:
    """The answer is the result, and the fields of an `InverseTrouble` if there was any."""
    return None


def empty(shape: Shape, dtype: np.dtype[Any], /) -> Array:
    """Allocate a result. The native one reuses freed blocks."""
    return np.empty(shape, dtype)
