"""The slow path of the methods of `Segments`: checks, dtypes, the axis and accumulation."""

import functools
import math
import operator
from typing import Any, Final, NamedTuple

import numpy as np

from ..._cpu import bfloat16
from ..._types import (
    ARGMAX,
    ARGMIN,
    COUNT,
    MAX,
    MEAN,
    MIN,
    PROD,
    SUM,
    VARIANCE,
    Array,
    IdRule,
    Reduction,
    Shape,
    Target,
    Terms,
)
from ..back_ends import BackEnd, Keys
from ..device import back_end
from ..inputs.arrays import as_array, as_total, check_out
from ..inputs.ids import as_ids, verify
from ..inputs.scalars import as_flag, as_real, name_of_dtype
from ..promotion import accumulator, promote
from ..slow_path import slow_path
from . import composed
from .rules import as_fill, unsorted_fill

# These two have no kernel of their own.
LOGSUMEXP: Final = ARGMIN + 1
SOFTMAX: Final = ARGMIN + 2
_NEED_ORDER = (MAX, MIN, ARGMAX, ARGMIN, LOGSUMEXP, SOFTMAX)
_COMBINERS = {SUM: "add", COUNT: "add", PROD: "multiply", MAX: "maximum", MIN: "minimum"}
_FLOAT64, _INT64, _UINT64 = map(np.dtype, ("float64", "int64", "uint64"))
# From this size on, a slice along a later axis is worth a call of its own.
_SLICE_ELEMENTS = 1 << 14


class Call(NamedTuple):
    """A method's arguments, as they were given."""

    data: Any
    indices: Any
    weights: Any
    axis: Any
    skipna: Any
    dtype: Any
    out: Any
    accumulate: Any
    fill_value: Any
    check: bool
    ddof: Any = 0


@slow_path
def reduce(keys: Keys, reduction: Reduction, call: Call) -> Array:
    if (result := _try_plain(keys, reduction, call)) is not None:
        return result
    data, indices, weights, out = call.data, call.indices, call.weights, call.out
    with back_end(ids=keys.source, data=data, indices=indices, weights=weights, out=out) as kernels:
        terms, axis = _as_terms(keys, reduction, call)
        dtype = _result_dtype(reduction, terms, call.dtype)
        rows = keys.count if reduction == SOFTMAX else keys.segments
        shape = _with_size(terms.data.shape, axis, rows)
        if not as_flag(call.accumulate, "accumulate"):
            check_out(out, shape, dtype)
            fill = as_fill(
                call.fill_value, dtype, _default_fill(reduction, dtype, bool(call.skipna))
            )
            return _along(keys, reduction, terms, axis, Target(shape, dtype, fill, out))
        if call.fill_value is not None:
            raise ValueError(
                "fill_value cannot go with accumulate, which leaves empty segments alone"
            )
        total = as_total(out, shape, dtype)
        _accumulate(kernels, keys, reduction, terms, axis, total)
        return total


@slow_path
def expand(keys: Keys, rows: Any, axis: Any, out: Array | None, fill_value: Any) -> Array:
    with back_end(ids=keys.source, rows=rows, out=out):
        rows = as_array(rows, "rows", takes_bfloat16=True)
        axis = _as_axis(axis, rows, "rows")
        if rows.shape[axis] != keys.segments:
            raise ValueError(
                f"there are {keys.segments} segments, "
                f"but axis {axis} of rows has {rows.shape[axis]}"
            )
        dtype = promote(rows.dtype)
        check_out(out, _with_size(rows.shape, axis, keys.count), dtype)
        fill = as_fill(fill_value, dtype, 0)
        if axis == 0:
            return keys.expand(rows, fill, out)
        return keys.deliver(keys.expand(rows.swapaxes(0, axis), fill).swapaxes(0, axis), dtype, out)


def _try_plain(keys: Keys, reduction: Reduction, call: Call) -> Array | None:
    """The commonest call skips the checks that it cannot fail."""
    data, indices, weights, axis, skipna, dtype, out, accumulate, fill_value, _, _ = call
    if not (weights is dtype is out is fill_value is None and accumulate is False):
        return None
    if not (reduction <= MIN and type(skipna) is bool and type(axis) is int and axis == 0):
        return None
    if not (type(data) is type(keys.source) and data.ndim and _is_float(data.dtype)):
        return None
    return keys.reduce_ordinary(
        reduction, data, indices, skipna, _default_fill(reduction, data.dtype, skipna)
    )


@functools.cache
def _is_float(dtype: np.dtype[Any]) -> bool:
    """Whether a plain reduction's result has this same dtype."""
    if bfloat16.matches(dtype):
        return dtype == bfloat16.dtype()
    return dtype.isnative and dtype.char in "efd"


def _as_terms(keys: Keys, reduction: Reduction, call: Call) -> tuple[Terms, int]:
    """Their rows still lie along the axis that is returned."""
    data = as_array(call.data, "data", real=reduction in _NEED_ORDER, takes_bfloat16=True)
    axis, count, indices = _as_axis(call.axis, data, "data"), keys.count, None
    where = f" along axis {axis}" if axis else ""
    if call.indices is not None:
        indices = as_ids(call.indices, "indices")
        if len(indices) != count:
            raise ValueError(f"there are {count} ids, but {len(indices)} indices")
        limit = f"the number of rows of data{where}"
        verify(IdRule(indices, "indices", data.shape[axis], limit), None, call.check)
    elif data.shape[axis] != count:
        raise ValueError(f"there are {count} ids, but data has {data.shape[axis]} rows{where}")
    weights = _as_weights(call.weights, _with_size(data.shape, axis, count), axis)
    can_miss = any(x is not None and x.dtype.kind in "fcV" for x in (data, weights))
    skipna = as_flag(call.skipna, "skipna") and can_miss
    ddof = as_real(call.ddof, "ddof")
    if not math.isfinite(ddof):
        raise ValueError(f"ddof must be finite, not {ddof}")
    return Terms(data, indices, weights, skipna, ddof), axis


def _as_axis(value: Any, array: Array, name: str) -> int:
    if array.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, but it is a scalar")
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"axis must be an integer, not {type(value).__name__}")
    axis = operator.index(value)
    if not -array.ndim <= axis < array.ndim:
        raise np.exceptions.AxisError(axis, array.ndim, name)
    return axis % array.ndim


def _as_weights(value: Any, shape: Shape, axis: int) -> Array | None:
    """With `axis` first, as `Terms` has them. `shape` is that of the rows to weigh."""
    if value is None:
        return None
    weights = as_array(value, "weights", takes_bfloat16=True)
    if weights.dtype.kind == "c":
        raise TypeError(f"weights must be real, not {weights.dtype}")
    if weights.shape == (shape[axis],):
        return weights
    lines_up = all(own in (1, size) for own, size in zip(weights.shape, shape, strict=False))
    if not (axis < weights.ndim <= len(shape) and weights.shape[axis] == shape[axis] and lines_up):
        raise ValueError(
            f"weights must have a factor for each of the {shape[axis]} ids, or else the first axes "
            f"of {shape}, but its shape is {weights.shape}"
        )
    weights = weights.swapaxes(0, axis)
    while weights.ndim > 1 and weights.shape[-1] == 1:
        weights = weights[..., 0]
    return weights


def _with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _result_dtype(reduction: Reduction, terms: Terms, asked: Any) -> np.dtype[Any]:
    if reduction in (COUNT, ARGMAX, ARGMIN):
        return _INT64
    dtypes = {"data": terms.data.dtype}
    if terms.weights is not None:
        dtypes["weights"] = terms.weights.dtype
    if asked is not None:
        dtypes = {name: accumulator(dtype) for name, dtype in dtypes.items()}
    dtype = promote(*dtypes.values())
    if dtype.kind in "biu" and reduction in (SUM, PROD):
        dtype = _UINT64 if dtype.kind == "u" else _INT64
    elif dtype.kind in "biu" and reduction not in (MAX, MIN):
        dtype = _FLOAT64
    elif dtype.kind == "c" and reduction == VARIANCE:
        dtype = np.finfo(dtype).dtype
    return dtype if asked is None else _as_dtype(asked, reduction, dtype)


def _as_dtype(asked: Any, reduction: Reduction, natural: np.dtype[Any]) -> np.dtype[Any]:
    name = name_of_dtype(asked)
    try:
        dtype = bfloat16.dtype() if name == "bfloat16" else np.dtype(name)
    except TypeError as error:
        raise TypeError(f"dtype {asked!r} is no type of number: {error}") from None
    if natural.kind == "c":
        is_allowed = dtype.kind == "c"
    elif dtype.kind in "biu" and reduction in (MAX, MIN):
        is_allowed = np.can_cast(natural, dtype)
    elif dtype.kind in "iu":
        is_allowed = natural.kind in "iu"
    else:
        is_allowed = accumulator(dtype).kind in ("fc" if reduction in (SUM, PROD, MEAN) else "f")
    if not is_allowed:
        raise TypeError(f"dtype {name} cannot hold this result, which would be {natural}")
    return dtype


@functools.cache
def _default_fill(reduction: Reduction, dtype: np.dtype[Any], skipna: bool) -> Any:
    if reduction in (ARGMAX, ARGMIN):
        return -1
    if reduction == LOGSUMEXP:
        return -np.inf
    is_missing = skipna and reduction in (MEAN, MAX, MIN) and dtype.kind not in "biu"
    if reduction == VARIANCE or is_missing:
        return np.nan
    return unsorted_fill(reduction, dtype)


def _along(keys: Keys, reduction: Reduction, terms: Terms, axis: int, target: Target) -> Array:
    if axis == 0:
        if reduction == SOFTMAX:
            return composed.softmax(keys, terms, target)
        if reduction == LOGSUMEXP:
            return composed.logsumexp(keys, terms, target)
        return composed.reduce(keys, reduction, terms, target)
    data, shape = terms.data, target.shape
    has_heads = terms.weights is not None and terms.weights.ndim > 1
    has_long_slices = data.flags.c_contiguous and math.prod(data.shape[axis:]) >= _SLICE_ELEMENTS
    if keys.xp is np and has_long_slices and not has_heads:
        result = keys.allocate(shape, target.dtype)
        for position in np.ndindex(shape[:axis]):
            part = Target(shape[axis:], target.dtype, target.fill, result[position])
            _along(keys, reduction, terms._replace(data=data[position]), 0, part)
    else:
        data = data.swapaxes(0, axis)
        aside = Target((shape[axis], *data.shape[1:]), target.dtype, target.fill, None)
        result = _along(keys, reduction, terms._replace(data=data), 0, aside).swapaxes(0, axis)
    return keys.deliver(result, target.dtype, target.out)


def _accumulate(
    kernels: BackEnd, keys: Keys, reduction: Reduction, terms: Terms, axis: int, total: Array
) -> None:
    """The result is complete before `total` changes, so an error leaves that as it was."""
    dtype = accumulator(total.dtype)
    identity, name = unsorted_fill(reduction, dtype), _COMBINERS[reduction]
    if dtype.kind == "f" and reduction in (MAX, MIN):
        identity = math.copysign(math.inf, identity)
        if terms.skipna:  # A NaN in `total` stands for a segment that has had no value yet.
            identity, name = math.nan, "fmax" if reduction == MAX else "fmin"
    used, own = keys.compact if keys.compact and axis == 0 else (None, keys)
    shape = _with_size(total.shape, axis, own.segments)
    result = _along(own, reduction, terms, axis, Target(shape, dtype, identity, None))
    if used is not None and name == "add":
        kernels.segment.add_rows(total, used, result, 1 if dtype.kind in "iu" else 1.0)
        return
    with np.errstate(all="ignore"):
        getattr(keys.xp, name)(keys.take(total, used, dtype), result, out=result)
        if used is None:
            keys.deliver(result, total.dtype, total)
        else:
            total[used] = keys.deliver(result, total.dtype, None)
