"""The dtype in which arrays meet, and the one in which they are summed."""

from typing import Any

import numpy as np

from .._cpu import bfloat16


def promote(**dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """As NumPy does. bfloat16 holds all of 8 bits, and meets anything else as float32."""
    halves = [name for name, dtype in dtypes.items() if bfloat16.matches(dtype)]
    others = [dtype for name, dtype in dtypes.items() if name not in halves]
    if not halves:
        return np.result_type(*others)
    if any(dtype.itemsize > 1 for dtype in others):
        return np.result_type(np.float32, *others)
    if bfloat16.dtype() == bfloat16.BITS_ONLY:
        raise TypeError(
            f"{halves[0]} holds bfloat16, and so would the result, which needs ml_dtypes; "
            f"install that, or cast {halves[0]} to float32"
        )
    return bfloat16.dtype()


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 for a half, and any other dtype as it is."""
    return np.dtype(np.float32) if dtype == np.float16 or bfloat16.matches(dtype) else dtype
