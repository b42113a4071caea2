"""The arguments of the methods of `Segments`."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from ..._types import MOMENTS, Array, IdRule, Reduction, Shape, Terms
from ..back_ends import CheckedIds
from ..device import back_end, on_host
from ..inputs.arrays import as_array, as_nullable, as_weights, check_out
from ..inputs.ids import as_ids, verify
from ..inputs.labels import Labels, check_labels, labels_of
from ..inputs.nulls import with_nan
from ..inputs.refusals import refuse_dask
from ..inputs.scalars import as_flag, as_real
from ..promotion import promote
from ..slow_path import slow_path
from .axes import with_size
from .entry import reduce
from .rules import RULES, OutcomeTable, Request, as_fill
from .times import as_time_fill

_OUTCOMES = {name: OutcomeTable(name, rule.of_segments) for name, rule in RULES.items()}


class Call(NamedTuple):
    """A method's arguments, as they were given."""

    data: Any
    indices: Any
    weights: Any
    axis: Any
    skipna: Any
    dtype: Any
    fill_value: Any
    check: bool
    accumulate: Any = False
    ddof: Any = 0
    q: Any = 0.5


@slow_path
def call_method(
    ids: CheckedIds, labels: Labels, reduction: Reduction, out: Any, call: Call
) -> Array:
    data, indices, weights, axis, skipna, dtype, fill_value, _, accumulate, ddof, _ = call
    is_plain = out is dtype is fill_value is None and accumulate is False and type(axis) is int
    arguments = _OUTCOMES[reduction], data, indices, weights, skipna, ddof
    result = ids.fast_path(*arguments) if is_plain and axis == 0 else None
    if result is None:
        refuse_dask(data=data, indices=indices, weights=weights)
        with back_end(ids=ids.source, data=data, indices=indices, weights=weights, out=out):
            result = reduce(ids, _as_request(ids, labels, reduction, out, call))
    ids.protect()
    return result


@slow_path
def call_expand(ids: CheckedIds, rows: Any, axis: Any, out: Array | None, fill_value: Any) -> Array:
    refuse_dask(rows=rows)
    with back_end(ids=ids.source, rows=rows, out=out):
        rows, nulls = as_nullable(rows, "rows", real=False, has_axis=True, times=True)
        rows = rows if nulls is None else with_nan(rows, nulls, "rows")
        axis = _as_axis(axis, rows, "rows")
        if rows.shape[axis] != ids.segments:
            raise ValueError(
                f"there are {ids.segments} segments, but axis {axis} of rows has {rows.shape[axis]}"
            )
        dtype = promote(rows.dtype)
        target = check_out(out, with_size(rows.shape, axis, ids.count), dtype)
        if dtype.kind in "mM":
            fill = as_time_fill(fill_value, dtype)
        else:
            fill = 0 if fill_value is None else as_fill(fill_value, dtype)
        if axis == 0:
            result = ids.expand(rows, fill, out)
        else:
            spread = ids.expand(rows.swapaxes(0, axis), fill).swapaxes(0, axis)
            result = ids.arrays.deliver(spread, target)
    ids.protect()
    return result


def _as_request(
    ids: CheckedIds, labels: Labels, reduction: Reduction, out: Any, call: Call
) -> Request:
    needs_order = RULES[reduction].needs_order
    data, nulls = as_nullable(call.data, "data", real=needs_order, has_axis=True, times=True)
    skipna = as_flag(call.skipna, "skipna")
    if nulls is not None and not skipna and reduction == "count":
        nulls = None
    if nulls is not None and not skipna:
        data, nulls = with_nan(data, nulls, "data"), None
    axis, count, indices = _as_axis(call.axis, data, "data"), ids.count, None
    where = f" along axis {axis}" if axis else ""
    if call.indices is not None:
        indices = as_ids(call.indices, "indices")
        if len(indices) != count:
            raise ValueError(f"there are {count} ids, but {len(indices)} indices")
        limit = f"the number of rows of data{where}"
        verify(IdRule(indices, "indices", data.shape[axis], limit), None, call.check)
    elif data.shape[axis] != count:
        raise ValueError(f"there are {count} ids, but data has {data.shape[axis]} rows{where}")
    weights = _lined_up_weights(call.weights, with_size(data.shape, axis, count), axis)
    can_be_nan = any(x is not None and x.dtype.kind in "fcVmM" for x in (data, weights))
    ddof = as_real(call.ddof, "ddof")
    if not math.isfinite(ddof):
        raise ValueError(f"ddof must be finite, not {ddof}")
    terms = Terms(data, indices, weights, skipna and can_be_nan, ddof, nulls=nulls)
    if reduction == "quantile":
        terms = terms._replace(quantiles=_as_quantiles(call.q))
    _check_row_labels(labels, call, axis)
    stacks = reduction in MOMENTS or (reduction == "quantile" and np.ndim(call.q) > 0)
    given = as_flag(call.accumulate, "accumulate"), call.fill_value, call.dtype, out
    return Request(reduction, terms, axis, RULES[reduction].of_segments, 1, stacks, *given)


def _as_quantiles(value: Any) -> tuple[float, ...]:
    q = on_host(as_array(value, "q", real=True))
    if q.ndim > 1:
        raise ValueError(f"q must be a number or a vector, but its shape is {q.shape}")
    try:  # A broadcast vector can be of any length, and a loop over it would fill the memory.
        quantiles = q.astype(np.float64).reshape(-1)
    except (MemoryError, ValueError):
        raise MemoryError(f"q has {q.size} quantiles, too many to hold; pass fewer") from None
    if not (is_valid := (quantiles >= 0) & (quantiles <= 1)).all():
        raise ValueError(f"q must lie from 0 to 1, but it has {quantiles[is_valid.argmin()]}")
    return tuple(quantiles.tolist())


def _check_row_labels(of_ids: Labels, call: Call, axis: int) -> None:
    data, indices, weights = map(labels_of, (call.data, call.indices, call.weights))
    if data and call.indices is not None:  # The rows of a table are not those of the ids.
        data = (*data[:axis], (None, None), *data[axis + 1 :])
    if len(weights) > 1:
        check_labels(data=data, weights=weights)
        weights = weights[axis:]
    check_labels(ids=of_ids, data=data[axis:][:1], indices=indices, weights=weights[:1])


def _as_axis(value: Any, array: Array, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"axis must be an integer, not {type(value).__name__}")
    axis = operator.index(value)
    if not -array.ndim <= axis < array.ndim:
        raise np.exceptions.AxisError(axis, array.ndim, name)
    return axis % array.ndim


def _lined_up_weights(value: Any, shape: Shape, axis: int) -> Array | None:
    """Check the weights and swap `axis` to the front. `shape` is that of the weighted rows."""
    if value is None:
        return None
    weights = as_weights(value)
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
