"""Allocation of results, and the cache of freed blocks behind it."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._types import Array, Shape, too_large
from . import cgroups, native

# By default the cache keeps at most this, or a 16th of the memory that the process may use.
_CACHE_BYTES, _SHARE_DIVISOR = 512 << 20, 16


def _limit_cache() -> None:
    text = os.environ.get("KERNELOPS_CACHE_BYTES", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"KERNELOPS_CACHE_BYTES must be a whole number of bytes, not {text!r}")
    if not native.extension:
        return
    if text:
        native.extension.limit_cache(min(int(text), 1 << 62), 0)
    else:
        shares = (limit // _SHARE_DIVISOR for limit in cgroups.memory_limits())
        native.extension.limit_cache(min([_CACHE_BYTES, *shares]), _SHARE_DIVISOR)


_limit_cache()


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


def cache_limit() -> int:
    return int(native.extension.cache_capacity()) if native.extension else 0


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    try:
        return native.kernels.empty(shape, dtype)
    except (MemoryError, OverflowError, ValueError):
        raise too_large(shape, dtype) from None


def contiguous(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return `array` as the native kernels want it: aligned, in C order and of this dtype."""
    if type(array) is np.ndarray and is_contiguous(array, dtype):
        return array  # `np.require` would take two microseconds to return the same.
    return np.require(array, dtype, ["C", "A"])


def is_contiguous(array: Array, dtype: np.dtype[Any]) -> bool:
    return array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned


def tiles(shape: Shape, size: int) -> Iterator[tuple[int, tuple[slice, ...]]]:
    """The offset and the index of each piece of at most `size` elements, in C order."""
    for axis in range(len(shape)):
        if (inner := math.prod(shape[axis + 1 :])) <= size:
            step = size // max(inner, 1)
            for number, outer in enumerate(np.ndindex(shape[:axis])):
                for start in range(0, shape[axis], step):
                    index = (*(slice(x, x + 1) for x in outer), slice(start, start + step))
                    whole = (slice(None),) * (len(shape) - axis - 1)
                    yield (number * shape[axis] + start) * inner, index + whole
            return
    yield 0, ()
