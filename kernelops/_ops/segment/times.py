"""Reductions of dates and time spans. Those are counts of ticks in int64, and NaT is the lowest."""

import contextlib
from datetime import date, timedelta
from typing import Any

import numpy as np

from ..._types import NAT, POSITIONS, Array, Terms, with_axes
from ..back_ends import CheckedIds
from ..inputs.arrays import as_total, check_out
from .axes import into_temporary, result_shape, with_size
from .narrow_totals import WRAPPED
from .rules import Request

_OF_ALL_TIMES = ("mean", "max", "min", "count", "std", "first", "last", "quantile", *POSITIONS)


def in_ticks(request: Request) -> tuple[Request, Array]:
    """Return the request with its times viewed as int64, and a mask of the NaTs."""
    reduction, terms, axis, *_ = request
    own = np.result_type(terms.data.dtype)
    if reduction not in _OF_ALL_TIMES and (reduction, own.kind) != ("sum", "m"):
        raise TypeError(f"data holds {own}, which has no {reduction.rpartition('_')[2]}")
    ticks = terms.data.astype(own, copy=False).view(np.int64)
    ticks = ticks if terms.indices is None else ticks.take(terms.indices, axis)
    nulls = ticks == NAT
    numbers = terms._replace(
        data=ticks - 1 if reduction == "argmax" else ticks,  # NaT wraps, and so wins as NaN does.
        indices=None,
        nulls=nulls if terms.skipna and nulls.any() else None,
        skipna=terms.skipna and terms.weights is not None,
    )
    return request._replace(terms=numbers), nulls


def as_times(ids: CheckedIds, request: Request) -> Array:
    """Run a reduction whose result is a time, and round that to the data's unit."""
    reduction, terms, axis, *_, fill_value, dtype, out = request
    (request, nulls), own = in_ticks(request), np.result_type(terms.data.dtype)
    unit = np.dtype(own.str.replace("M8", "m8")) if reduction == "std" else own
    if dtype is not None and unit != dtype:
        raise TypeError(
            f"dtype must be {unit} for data of {own}, not {dtype}; cast data to the unit that you "
            "want"
        )
    shape, missing = result_shape(ids, request), nulls | _lacks_weight(terms, axis)
    if request.accumulate:
        return _combine_times(ids, request, missing, terms.skipna, as_total(out, shape, unit))
    target = check_out(out, shape, unit)
    fill = as_time_fill(0 if reduction == "sum" and fill_value is None else fill_value, unit)
    is_empty, is_nat = _gaps(ids, request, missing, terms.skipna)
    result = _result_ticks(ids, request, is_nat).view(unit)
    np.copyto(result, fill, where=is_empty)
    return ids.arrays.deliver(result, target)


def _combine_times(
    ids: CheckedIds, request: Request, missing: Array, skipna: bool, total: Array
) -> Array:
    used, ids = ids.compact() if ids.is_sparse else (slice(None), ids)
    rows = (*[slice(None)] * request.axis, used)
    before = np.asarray(total)[rows]
    is_empty, is_nat = _gaps(ids, request, missing, skipna)
    if request.reduction == "sum":
        after = _result_ticks(ids, request, is_nat | np.isnat(before), before.view(np.int64))
    else:
        extremes = (np.fmax, np.fmin) if skipna else (np.maximum, np.minimum)
        found = _result_ticks(ids, request, is_nat).view(total.dtype)
        after = extremes[request.reduction == "min"](before, found)
    total[rows] = np.where(is_empty, before, after.view(total.dtype))
    return total


def as_time_fill(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a `fill_value` to a time of `dtype`. None gives NaT."""
    if value is None or str(value).lower() in ("nat", ""):
        return np.array("NaT", dtype)[()]
    with contextlib.suppress(OverflowError):
        time = _as_time(value, dtype)
        fill = time.astype(dtype)
        if fill.astype(time.dtype) == time:
            return fill
    raise ValueError(f"fill_value = {value} does not fit the result's dtype {dtype}")


def _as_time(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert to a NumPy time that is exact. Raise OverflowError where NumPy would wrap."""
    time = value.to_numpy() if hasattr(value, "to_numpy") else value
    time = time[()] if isinstance(time, np.ndarray) else time
    if dtype.kind == "m" and isinstance(time, timedelta):
        # Every timedelta fits in milliseconds.
        if time.microseconds % 1000:
            return np.timedelta64(time // timedelta(microseconds=1), "us")
        return np.timedelta64(time // timedelta(milliseconds=1), "ms")
    if dtype.kind == "m" and isinstance(time, int | np.integer) and not time:
        return np.zeros((), dtype)[()]  # Only 0 is the same span in every unit.
    if dtype.kind == "M" and isinstance(time, str | date):
        with contextlib.suppress(ValueError):
            parsed = np.datetime64(time)
            if not str(parsed).startswith(str(np.datetime64(time, "Y"))):
                raise OverflowError
            return parsed
    if isinstance(time, dtype.type) and np.datetime_data(time.dtype)[0] != "generic":
        return time
    kind = "a date" if dtype.kind == "M" else "a time span"
    raise TypeError(f"fill_value must be {kind}, not {value!r}")


def _lacks_weight(terms: Terms, axis: int) -> Array | bool:
    if terms.weights is None:
        return False
    return with_axes(terms.weights != terms.weights, terms.data.ndim).swapaxes(0, axis)


def _of_ticks(ids: CheckedIds, request: Request, dtype: Any = None) -> Array:
    """Reduce the int64 ticks into a new array, with 0 for an empty segment."""
    return into_temporary(ids, request, np.dtype(dtype or request.natural_dtype()), 0)


def _gaps(ids: CheckedIds, request: Request, missing: Array, skipna: bool) -> tuple[Array, Array]:
    """Return masks of the empty segments, and of those that a missing value makes NaT."""
    reduction, terms, axis, *_ = request
    sizes = with_axes(ids.sizes(), missing.ndim).swapaxes(0, axis)
    lost = (
        _of_ticks(ids, Request("sum", Terms(missing), axis))
        if missing.any()
        else np.zeros_like(sizes)
    )
    if reduction == "quantile":
        repeats = with_size((1,) * missing.ndim, axis, len(terms.quantiles))
        sizes, lost = np.tile(sizes, repeats), np.tile(lost, repeats)
    spreads = not skipna and reduction not in ("first", "last")
    return sizes == (lost if skipna else 0), (lost > 0) & spreads


def _result_ticks(
    ids: CheckedIds, request: Request, is_nat: Array, start: Array | int = 0
) -> Array:
    """The result, added to `start`. What is computed where `is_nat` holds has no meaning."""
    reduction, terms, axis, *_ = request
    if reduction in ("mean", "std"):
        # float64 would round a date's nanoseconds, but not its distance from its neighbours.
        plain = Terms(terms.data, nulls=terms.nulls)
        lowest, highest = (_of_ticks(ids, Request(x, plain, axis)) for x in ("min", "max"))
        middles = lowest // 2 + (highest - highest // 2)
        distances = terms.data - ids.expand(middles.swapaxes(0, axis), 0).swapaxes(0, axis)
        request = request._replace(terms=terms._replace(data=distances))
        start = middles if reduction == "mean" else 0
    ticks = estimate = _of_ticks(ids, request, np.int64 if reduction == "quantile" else None)
    if reduction not in ("sum", "mean", "std"):  # The result lies among the values, so it fits.
        return np.where(is_nat, NAT, ticks)
    if ticks.dtype == np.int64:
        estimate, fits = _of_ticks(ids, request, np.float64), np.ones(ticks.shape, bool)
    else:
        is_nat, fits = is_nat | ~np.isfinite(ticks), np.abs(ticks) < 2.0**63
        ticks = np.rint(np.where(fits, ticks, 0)).astype(np.int64)
    ticks += start
    if not (is_nat | (fits & (ticks != NAT) & (np.abs(estimate + start - ticks) < WRAPPED))).all():
        raise OverflowError("a result does not fit the unit of data; cast data to a longer one")
    return np.where(is_nat, NAT, ticks)
