"""The reduction of one block of an array, with the signature that flox calls."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import flox
import numpy as np

from .._cpu import native
from .._cpu.memory import release_memory
from .._ops.inputs.refusals import refuse_unreadable
from .._ops.segment.segments_class import Segments
from .._types import NAT, POSITIONS, Array

_ARITHMETIC = ("sum", "mean", "var", "std", "median", "quantile", "moments")


class Named:
    """An object that compares equal to the name of flox's own reduction.

    flox chooses some steps by comparing a reduction with names. That is how a quantile gets its
    axis, and how a count of dates stays a number.
    """

    flox_name: str

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other == self.flox_name)

    def __hash__(self) -> int:
        return hash(self.flox_name)


class Kernel(Named):
    """Reduces the last axis of a block. `fill_value` is for the groups that have no rows.

    A partial result is one that flox will merge with those of other blocks.
    """

    def __init__(self, flox_name: str, is_partial: bool = False) -> None:
        self.flox_name, self.is_partial = flox_name, is_partial

    def __call__(
        self,
        group_idx: Array,
        array: Array,
        *,
        axis: int = -1,
        size: int,
        fill_value: Any,
        dtype: Any,
        **options: Any,
    ) -> Array:
        assert axis == -1
        name, dtype = self.flox_name, np.dtype(dtype)
        if array.dtype.kind in "OSTU":
            return _left_to_flox(name, group_idx, array, size, fill_value, dtype, options)
        method, segments = name.removeprefix("nan"), Segments(group_idx, size)
        skipna = name != method or method == "count"
        if self.is_partial and method in ("sum", "prod") and dtype.kind in "fc":
            dtype = np.result_type(dtype, np.float64)
        if method in POSITIONS:
            options["fill_value"] = fill_value  # flox takes it as a position, so -1 would not do.
            dtype = np.dtype(np.intp)  # flox indexes with it before it casts to hold a fill of NaN.
        elif array.dtype.kind in "iu":
            options["fill_value"] = 0  # Integers have no NaN to stand in until the fill below.
        if method not in ("count", *POSITIONS) and _is_wider(dtype, array.dtype):
            options["dtype"] = dtype
        result = along_last_axis(segments, method, array, skipna=skipna, **options)
        with np.errstate(invalid="ignore", over="ignore"):
            result = result.astype(dtype, copy=False)
        if (is_absent := segments.sizes == 0).any():  # The dtype may be unable to hold the fill.
            result[..., is_absent] = fill_value
        return result


def along_last_axis(segments: Segments, method: str, array: Array, /, **options: Any) -> Array:
    """Reduce the last axis, keeping the memory order: xarray moves it there only in a view."""
    refuse_unreadable(array, "data")
    if method in _ARITHMETIC:
        _refuse_nat(array)
    strides = [abs(x) * (size > 1) for x, size in zip(array.strides, array.shape, strict=True)]
    axis = 0 if strides[-1] == max(strides) else -1
    with _sharing_the_machine():
        reduce = getattr(segments, method)
        result: Array = reduce(np.moveaxis(array, -1, axis), axis=axis, **options)
    return np.moveaxis(result, -array.ndim if axis == 0 else -1, -1)


def _refuse_nat(array: Array) -> None:
    """flox views dates as int64 before it calls a kernel, so we cannot tell NaT from a number."""
    if array.dtype == np.int64 and array.size and array.min() == NAT:
        raise ValueError(
            "data holds NaT, which flox passes on as the integer -2**63, so the result would be "
            "wrong. Reduce floats instead, in which NaT becomes NaN: divide time spans by "
            "np.timedelta64(1, 's'), and subtract a date from dates first. If the data is integers "
            "and -2**63 is one of them, use flox's own reduction"
        )


@contextmanager
def _sharing_the_machine() -> Iterator[None]:
    """Any thread but the program's main one is taken for a worker of Dask's.

    The other workers fill the cores, so such a thread stays off our pool. On a cluster it also
    empties our cache of freed results, which Dask would count against the worker's memory but could
    not spill.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not native.extension or (is_main and multiprocessing.parent_process() is None):
        yield
        return
    before = native.extension.use_team(0, 1)
    try:
        yield
    finally:
        native.extension.use_team(0, before)
        if _is_on_cluster():
            release_memory()


def _is_on_cluster() -> bool:
    try:
        return sys.modules["distributed"].get_worker() is not None
    # `distributed` is not imported, or has no worker.
    except (AttributeError, KeyError, ValueError):
        return False


def _is_wider(dtype: np.dtype[Any], own: np.dtype[Any]) -> bool:
    """Whether to compute in `dtype`. Otherwise a cast follows, and may wrap or round as in flox."""
    return dtype.kind == "f" and np.can_cast(own, dtype)


def _left_to_flox(
    name: str,
    group_idx: Array,
    array: Array,
    size: int,
    fill_value: Any,
    dtype: np.dtype[Any],
    options: dict[str, Any],
) -> Array:
    """Strings and objects have no kernel, but may be among the variables of a dataset."""
    found, groups = flox.groupby_reduce(
        array, group_idx, func=name, dtype=dtype, engine="numpy", finalize_kwargs=options
    )
    result = np.full((*array.shape[:-1], size), fill_value, dtype)
    result[..., groups] = found
    return result
