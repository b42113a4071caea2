"""bfloat16, which NumPy lacks. ml_dtypes has it, and is imported at the first use."""

import functools
import importlib
from typing import Any

import numpy as np

from . import native


@functools.cache
def dtype() -> np.dtype[Any]:
    """Return bfloat16, and register it with the native kernels at the first call."""
    found: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    if native.extension:
        native.extension.set_bfloat16(found)
    return found


def matches(other: np.dtype[Any]) -> bool:
    return other.kind == "V" and other.type.__name__ == "bfloat16"


def finfo(floats: np.dtype[Any]) -> Any:
    """`numpy.finfo`, for bfloat16 too."""
    return (importlib.import_module("ml_dtypes") if matches(floats) else np).finfo(floats)
