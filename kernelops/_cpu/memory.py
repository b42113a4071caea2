"""Allocation of results."""

from typing import Any

import numpy as np

from .._types import Array, Shape
from . import native

CACHE_LIMIT = 0


def release_memory() -> int:
    """Return the freed blocks kept for reuse to the system, and give their size in bytes.

    Examples
    --------
    >>> release_memory() >= 0
    True
    """
    return 0


def cached_bytes() -> int:
    return 0


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    try:
        return native.kernels.empty(shape, dtype)
    except (MemoryError, OverflowError, ValueError):
        raise MemoryError(f"cannot allocate a result of shape {shape} and dtype {dtype}") from None


def clean(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return `array` as the native kernels want it: aligned, in C order and of this dtype."""
    return np.require(array, dtype, ["C", "A"])


def deliver(result: Array, out: Array | None) -> Array:
    if out is None or out is result:
        return result
    np.copyto(out, result)
    return out
