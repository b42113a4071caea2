"""The common dtype of several arrays."""

from typing import Any

import numpy as np

from .._cpu import bfloat16


def promote(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """Promote as NumPy does. bfloat16 absorbs 8-bit dtypes, and otherwise counts as float32."""
    others = [dtype for dtype in dtypes if not bfloat16.matches(dtype)]
    if len(others) == len(dtypes):
        return np.result_type(*others)
    if any(dtype.itemsize > 1 for dtype in others):
        return np.result_type(np.float32, *others)
    return bfloat16.dtype()
