"""The dtype of a result, and the value of an empty segment."""

import numbers
from typing import Any

import numpy as np

from ..._cpu import bfloat16
from ..._types import MAX, MEAN, MIN, PROD, SQRT_N, SUM, Array, Reduction
from ..inputs.arrays import convert
from ..promotion import promote


def result_dtype(reduction: Reduction, data: Array, weights: Array | None = None) -> np.dtype[Any]:
    dtype = promote(data.dtype, data.dtype if weights is None else weights.dtype)
    if reduction in (MEAN, SQRT_N) and dtype.kind in "biu":
        return np.dtype(np.float64)
    if reduction in (SUM, PROD) and dtype.kind == "b":
        return np.dtype(np.int64)
    return dtype


def _finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return 0, 1
    info: Any = bfloat16.finfo(dtype) if dtype.kind in "fV" else np.iinfo(dtype)
    return info.min, info.max


def unsorted_fill(reduction: Reduction, dtype: np.dtype[Any]) -> Any:
    if reduction in (MAX, MIN):
        return _finite_range(dtype)[reduction == MIN]
    return int(reduction == PROD)


def as_fill(value: Any, dtype: np.dtype[Any], default: Any, name: str = "fill_value") -> Any:
    if value is None:
        return default
    if getattr(value, "ndim", None) == 0:
        value = convert(value, name).item()
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    try:
        if dtype.kind in "fcV":  # The last is bfloat16, which has the range of float32.
            with np.errstate(over="raise", under="ignore"):
                return (np.float32 if dtype.kind == "V" else np.finfo(dtype).dtype.type)(value)
        lowest, highest = _finite_range(dtype)
        if lowest <= value <= highest and value % 1 == 0:
            return dtype.type(value)
    except (FloatingPointError, OverflowError):
        pass
    raise ValueError(f"{name} = {value} does not fit the result's dtype {dtype}")
