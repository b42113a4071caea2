"""Partial results of several numbers each, and how those of different blocks merge."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._ops.segment.segments_class import Segments
from .._types import Array, identity
from ._blocks import along_last_axis
from ._fields import Fields, fields_of


class Parts(NamedTuple):
    """The states of many blocks. `reduce` merges them by group, and `expand` broadcasts back."""

    states: Fields | Array
    reduce: Callable[[str, Array], Array]
    expand: Callable[[Array], Array]


def combine(
    merge: Callable[[Parts], Fields], *arrays: Any, axis: Any = None, size: int = 0, **_: Any
) -> Fields:
    """flox stacks the blocks' states along some axes. But if it learns the groups only as it runs,
    it lays them end to end, and passes their ids first."""
    if len(arrays) == 1:
        parts = Parts(arrays[0], lambda how, x: getattr(x, how)(axis, keepdims=True), lambda x: x)
    else:
        ids, states = arrays
        reduce = partial(along_last_axis, Segments(ids, size), fill_value=0)
        parts = Parts(states, reduce, lambda x: x[..., ids])
    with np.errstate(all="ignore"):
        return merge(parts)


def moments(order: int, skipna: bool, ids: Array, array: Array, *, size: int, **_: Any) -> Fields:
    found = along_last_axis(Segments(ids, size), "moments", array, order=order, skipna=skipna)
    # Of complex numbers, only the sum has an imaginary part.
    return Fields([found[0].real, found[1], *found[2:].real])


def merge_means(parts: Parts) -> Fields:
    return Fields(parts.reduce("sum", x) for x in fields_of(parts.states, 2))


def merge_variances(parts: Parts) -> Fields:
    """The update of Chan, Golub and LeVeque, with the means measured from a common shift."""
    counts, sums, squares, shifts = fields_of(parts.states, 4)
    count, is_present = parts.reduce("sum", counts), counts > 0
    shift = parts.reduce("max", np.where(is_present, shifts, -np.inf))
    shift[count == 0] = 0
    means = np.where(is_present, shifts - parts.expand(shift) + sums / counts, 0)
    total = parts.reduce("sum", means * counts)
    distances = np.abs(means - parts.expand(total / np.maximum(count, 1)))
    squares = parts.reduce("sum", squares + counts * distances * distances)
    return Fields([count, total, squares, shift])


def finish(method: str, states: Fields | Array, ddof: float = 0) -> Array:
    count, total, *others = fields_of(states, 4)
    with np.errstate(all="ignore"):
        if method == "mean":
            mean: Array = total / count
            return mean
        variance = np.where(count > max(ddof, 0), others[0] / (count - ddof), np.nan)
    return variance if method == "var" else np.sqrt(variance)


def extremes(method: str, skipna: bool, ids: Array, array: Array, *, size: int, **_: Any) -> Fields:
    """Return whether each group has a value, and its extreme. No fill could mark the empty groups,
    since any integer may be a value."""
    segments, fill = Segments(ids, size), 0 if array.dtype.kind in "iu" else None
    found = along_last_axis(segments, method, array, skipna=skipna, fill_value=fill)
    is_present = found == found if skipna else np.ones_like(found, bool)
    is_present[..., segments.sizes == 0] = False
    return Fields([is_present, found])


def merge_extremes(method: str, parts: Parts) -> Fields:
    is_present, values = fields_of(parts.states, 2)
    worst = values.dtype.type(identity(method, values.dtype))
    best = parts.reduce(method, np.where(is_present, values, worst))
    return Fields([parts.reduce("max", is_present), best])


def best_part(method: str, ids: Array, states: Fields | Array, *, size: int, **_: Any) -> Array:
    """The position, in a vector of states, of the one that has each group's extreme."""
    is_present, values = fields_of(states, 2)
    segments = Segments(np.where(is_present, ids, -1), size)
    return along_last_axis(segments, f"arg{method}", values, fill_value=0)
