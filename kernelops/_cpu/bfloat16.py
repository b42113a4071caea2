"""bfloat16, which NumPy lacks. It is ml_dtypes' dtype, or else a record that holds its bits."""

import functools
import importlib
from typing import Any

import numpy as np

from .._types import Array
from . import native

BITS_ONLY = np.dtype([("bfloat16", np.uint16)], align=True)
LARGEST = float.fromhex("0x1.fep127")


@functools.cache
def dtype() -> np.dtype[Any]:
    """From the first call on, the native kernels know it too."""
    try:
        found: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        found = BITS_ONLY
    if native.extension:
        native.extension.set_bfloat16(found)
    return found


def matches(other: np.dtype[Any]) -> bool:
    is_candidate = other.kind == "V" and other.itemsize == 2
    return is_candidate and (other.type.__name__ == "bfloat16" or other == BITS_ONLY)


def cast(array: Array, target: np.dtype[Any]) -> Array:
    """`astype`, to or from bfloat16 as well. It copies only to convert."""
    if array.dtype == BITS_ONLY != target:
        array = np.left_shift(array.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    if target == BITS_ONLY != array.dtype:
        floats = array.astype(np.float32, copy=False)
        bits = floats.view(np.uint32)
        # To nearest, with ties to even. That could carry a NaN's fraction into its sign.
        rounded = np.where(np.isnan(floats), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1))
        return (rounded >> 16).astype(np.uint16).view(target)
    return array.astype(target, copy=False)


def widened(array: Array) -> Array:
    """bfloat16 as float32, and any other array as it is."""
    return cast(array, np.dtype(np.float32)) if matches(array.dtype) else array
