"""Reductions of dates and time spans. Those are counts of ticks in int64, and NaT is the lowest."""

from typing import Any

import numpy as np

from ..._types import (
    ARGMAX,
    ARGMIN,
    COUNT,
    DEVIATION,
    FIRST,
    LAST,
    MAX,
    MEAN,
    MIN,
    QUANTILE,
    SUM,
    Array,
    Reduction,
    Terms,
)
from ..back_ends import CheckedIds
from ..inputs.arrays import as_total, check_out
from . import dispatch
from .composed import with_axes
from .rules import RULES, Request

_NAT = np.iinfo(np.int64).min
_OF_ALL_TIMES = (MEAN, MAX, MIN, COUNT, DEVIATION, FIRST, LAST, ARGMAX, ARGMIN, QUANTILE)


def reduce(
    ids: CheckedIds,
    request: Request,
    empty: Any,
    fill_value: Any,
    out: Array | None,
    accumulate: bool,
    dtype: Any,
) -> Array:
    """As `dispatch.reduce`. A result is rounded to the data's unit."""
    reduction, terms, axis, _ = request
    own = np.result_type(terms.data.dtype)
    _check(reduction, own, dtype)
    ticks = terms.data.astype(own, copy=False).view(np.int64)
    ticks = ticks if terms.indices is None else ticks.take(terms.indices, axis)
    nulls = ticks == _NAT
    skips = terms.skipna and nulls.any()
    numbers = terms._replace(data=ticks, indices=None, nulls=nulls if skips else None)
    numbers = numbers._replace(skipna=terms.skipna and terms.weights is not None)
    if reduction in (COUNT, ARGMAX, ARGMIN):
        if reduction == ARGMAX:  # NaT wraps around, and so wins as NaN does.
            numbers = numbers._replace(data=ticks - 1)
        request = Request(reduction, numbers, axis)
        return dispatch.reduce(ids, request, empty, fill_value, out, accumulate)

    shape = dispatch.result_shape(ids, request)
    unit = np.dtype(own.str.replace("M8", "m8")) if reduction == DEVIATION else own
    if accumulate:
        dispatch.refuse_fill(fill_value)
        total = as_total(out, shape, unit)
    check_out(out, shape, unit)
    fill = as_fill(
        np.timedelta64(0) if reduction == SUM and fill_value is None else fill_value, unit
    )
    found = _ticks(ids, Request(reduction, numbers, axis))
    missing = nulls | _lacks_weight(terms, axis)
    counts = _run(ids, Request(COUNT, Terms(ticks, nulls=missing if missing.any() else None), axis))
    sizes = _run(ids, Request(COUNT, Terms(ticks), axis))
    repeats = [
        len(terms.quantiles) if (x, reduction) == (axis, QUANTILE) else 1 for x in range(len(shape))
    ]
    if not terms.skipna and reduction not in (FIRST, LAST):
        found[np.tile(counts < sizes, repeats)] = _NAT
    is_empty = np.tile((counts if terms.skipna else sizes) == 0, repeats)
    result = found.view(unit)
    if accumulate:
        extremes = (np.fmax, np.fmin) if terms.skipna else (np.maximum, np.minimum)
        combine = np.add if reduction == SUM else extremes[reduction == MIN]
        if reduction == SUM:
            _check_range(
                (total.view(np.int64) + found.astype(float))[~np.isnat(total) & (found != _NAT)]
            )
        combine(total, result, out=total, where=~is_empty)
        return total
    result[is_empty] = fill
    return ids.deliver(result, unit, out)


def as_fill(value: Any, dtype: np.dtype[Any]) -> Any:
    """By default it is NaT."""
    kind = "a date" if dtype.kind == "M" else "a time span"
    if value is None:
        return np.array("NaT", dtype)[()]
    try:
        time = dtype.type(value.to_numpy() if hasattr(value, "to_numpy") else value)
    except (TypeError, ValueError):
        time = None
    # NumPy would read a number as so many ticks, whatever their unit.
    if time is None or (np.datetime_data(time.dtype)[0] == "generic" and time.item()):
        raise TypeError(f"fill_value must be {kind}, not {value!r}")
    fill = time.astype(dtype)
    if not np.isnat(time) and fill.astype(time.dtype) != time:
        raise ValueError(f"fill_value = {value} does not fit the result's dtype {dtype}")
    return fill


def _check(reduction: Reduction, own: np.dtype[Any], dtype: Any) -> None:
    if reduction not in _OF_ALL_TIMES and (reduction, own.kind) != (SUM, "m"):
        raise TypeError(f"data holds {own}, which has no {RULES[reduction].name}")
    if dtype is not None:
        raise TypeError(f"dtype cannot go with data of {own}; cast data to the unit that you want")


def _lacks_weight(terms: Terms, axis: int) -> Array | bool:
    if terms.weights is None:
        return False
    return with_axes(terms.weights != terms.weights, terms.data.ndim).swapaxes(0, axis)


def _run(ids: CheckedIds, request: Request, dtype: Any = None) -> Array:
    """An empty segment gives 0."""
    return dispatch.aside(ids, request, np.dtype(dtype or request.natural_dtype()), 0)


def _ticks(ids: CheckedIds, request: Request) -> Array:
    reduction, terms, axis, _ = request
    if reduction == SUM:  # Integers would wrap. A NaT that is not skipped spoils its sum later.
        plain = terms._replace(data=np.where(terms.data == _NAT, 0, terms.data))
        request = request._replace(terms=plain)
        _check_range(_run(ids, request, np.float64))
    if reduction not in (MEAN, DEVIATION):
        return _rounded(_run(ids, request, np.int64 if reduction == QUANTILE else None))
    # float64 would round a date's nanoseconds, but not its distance from its neighbours.
    plain = Terms(terms.data, nulls=terms.nulls)
    lowest, highest = (_run(ids, Request(x, plain, axis)) for x in (MIN, MAX))
    middles = lowest // 2 + (highest - highest // 2)
    distances = terms.data - ids.expand(middles.swapaxes(0, axis), 0).swapaxes(0, axis)
    found = _rounded(_run(ids, request._replace(terms=terms._replace(data=distances))))
    return found if reduction == DEVIATION else np.where(found == _NAT, _NAT, found + middles)


def _rounded(ticks: Array) -> Array:
    if ticks.dtype == np.int64:
        return ticks
    _check_range(ticks)
    return np.where(np.isfinite(ticks), np.rint(ticks), _NAT).astype(np.int64)


def _check_range(ticks: Array) -> None:
    if (np.isfinite(ticks) & (np.abs(ticks) >= 2.0**63)).any():
        raise OverflowError("a result does not fit the unit of data; cast data to a longer one")
