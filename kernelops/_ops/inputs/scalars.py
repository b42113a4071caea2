"""The arguments that are no arrays: counts, flags, numbers and dtypes."""

import numbers
import operator
from typing import Any

import numpy as np

from ..._cpu import bfloat16
from .arrays import convert
from .foreign_types import is_on_gpu


def as_count(value: Any, name: str, *, minimum: int = 0) -> int:
    if is_on_gpu(value) and value.ndim == 0:
        value = value.item()  # CuPy's arrays have no `__index__`.
    if isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be an integer, not a bool")
    try:
        count = operator.index(value)
    except (TypeError, AttributeError):  # TensorFlow raises AttributeError.
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {count}")
    return count


def as_flag(value: object, name: str) -> bool:
    is_integer = isinstance(value, int | np.bool_ | np.integer)
    if is_integer and not isinstance(value, np.timedelta64) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def as_number(value: Any, name: str) -> Any:
    """A real number, with all its digits."""
    if getattr(value, "ndim", None) == 0:
        array = convert(value, name)[0]
        # The item of a time in nanoseconds is an int.
        if array.dtype.kind in "mM":
            raise TypeError(f"{name} must be a real number, not {array.dtype}")
        value = array.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    return value


def as_real(value: Any, name: str) -> float:
    value = as_number(value, name)
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} = {value} does not fit a float") from None


def name_of_dtype(dtype: Any) -> str:
    """Return the name of a NumPy dtype, a PyTorch dtype, or anything that stands for one."""
    try:
        known = np.dtype(dtype)
    except (TypeError, ValueError):
        return str(dtype).removeprefix("torch.")
    return "bfloat16" if bfloat16.matches(known) else known.name


def dtype_named(name: str) -> np.dtype[Any]:
    return bfloat16.dtype() if name == "bfloat16" else np.dtype(name)
