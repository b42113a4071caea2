"""Allocation of results, and the cache of freed blocks behind it."""

import os
from typing import Any

import numpy as np

from .._types import Array, Shape, too_large
from . import native


def _read_cache_limit() -> int:
    text = os.environ.get("KERNELOPS_CACHE_BYTES", "").strip() or str(512 << 20)
    if not text.isdecimal():
        raise ValueError(f"KERNELOPS_CACHE_BYTES must be a whole number of bytes, not {text!r}")
    return min(int(text), 1 << 62)


CACHE_LIMIT = _read_cache_limit()
if native.extension:
    native.extension.limit_cache(CACHE_LIMIT)


def release_memory() -> int:
    """Return the freed blocks kept for reuse to the system, and give their size in bytes.

    Examples
    --------
    >>> release_memory() >= 0
    True
    """
    return int(native.extension.release_cache()) if native.extension else 0


def cached_bytes() -> int:
    return int(native.extension.cache_size()) if native.extension else 0


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    try:
        return native.kernels.empty(shape, dtype)
    except (MemoryError, OverflowError, ValueError):
        raise too_large(shape, dtype) from None


def clean(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return `array` as the native kernels want it: aligned, in C order and of this dtype."""
    return np.require(array, dtype, ["C", "A"])


def deliver(result: Array, out: Array | None) -> Array:
    if out is None or out is result:
        return result
    np.copyto(out, result)
    return out
