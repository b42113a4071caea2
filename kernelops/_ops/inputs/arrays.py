"""The one place where an array-like becomes an array, and the checks of `out`."""

from typing import Any, cast

import numpy as np

from ..._cpu import bfloat16
from ..._types import Array, Shape, Target
from .foreign_types import is_on_gpu
from .libraries import adopt_on_gpu, adopt_on_host
from .nulls import WithNulls, with_nan
from .refusals import refuse_lost_meaning


def as_array(value: object, name: str, *, real: bool = False, has_axis: bool = False) -> Array:
    """Return `value` as a numeric array, without a copy where it is one already."""
    array, nulls = as_nullable(value, name, real=real, has_axis=has_axis)
    return array if nulls is None else with_nan(array, nulls, name)


def as_nullable(
    value: object, name: str, *, real: bool, has_axis: bool, times: bool = False
) -> WithNulls:
    """As `as_array`, but integers with nulls stay integers. `times` admits dates and spans."""
    array, nulls = convert(value, name)
    if bfloat16.matches(array.dtype):
        bfloat16.dtype()
    elif array.dtype.kind not in ("biufcmM" if times else "biufc"):
        source = f" (it is a {type(value).__name__})" * (array is not value)
        raise TypeError(f"{name} must hold numbers, not {array.dtype}{source}")
    if real and array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not {array.dtype}: complex numbers have no order")
    if has_axis and array.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, but it is a scalar")
    return array, nulls


def as_weights(value: object) -> Array:
    weights = as_array(value, "weights")
    if weights.dtype.kind == "c":
        raise TypeError(f"weights must be real, not {weights.dtype}")
    return weights


def convert(value: Any, name: str, of_ids: bool = False) -> WithNulls:
    if type(value) is np.ndarray:
        return value, None
    if is_on_gpu(value := adopt_on_gpu(value, name)):
        if not value.dtype.isnative:
            raise TypeError(f"{name} is byte-swapped, which a GPU cannot read")
        return cast(Array, value), None
    return adopt_on_host(value, name, of_ids)


def as_total(out: Array | None, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """The `out` that a result is accumulated into. It may be half precision where `dtype` is
    float32, or the other way round."""
    if out is None:
        raise ValueError("accumulate=True needs out, the array to accumulate into")
    own = getattr(out, "dtype", None)
    is_mixed = isinstance(own, np.dtype) and {_precision(own), _precision(dtype)} == {16, 32}
    check_out(out, shape, out.dtype if is_mixed else dtype)
    return out


def _precision(dtype: np.dtype[Any]) -> int:
    """The bits of a real float, and 0 for any other dtype."""
    return 8 * dtype.itemsize if dtype.kind == "f" or bfloat16.matches(dtype) else 0


def check_out(out: Any, shape: Shape, dtype: np.dtype[Any]) -> Target:
    """Check that `out`, if given, can take the result, and return where the result is to go."""
    if out is None:
        return Target(shape, dtype)
    if not (isinstance(out, np.ndarray) or is_on_gpu(out)) or hasattr(out, "mask"):
        kind = type(out).__name__
        raise TypeError(
            f"out must be a plain NumPy array, a CuPy array or a PyTorch tensor, not {kind}"
        )
    if out.dtype != dtype:
        raise TypeError(f"out must have the result's dtype {dtype}, not {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape {shape}, not {out.shape}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only")
    if type(out) is not np.ndarray:
        refuse_lost_meaning(out, "out")
    return Target(shape, dtype, out)


def position(flat: int, shape: Shape) -> str:
    """Format a position in a flattened array as a subscript, such as ``[1, 2]``."""
    return f"[{', '.join(map(str, np.unravel_index(flat, shape))) or '()'}]"
