"""Checks of segment ids and row indices. Each error gives the first bad position and its value."""

import numpy as np

from .._types import Array
from .arguments import convert, position


def as_ids(value: object, name: str, *, vector: bool = True) -> Array:
    ids = convert(value, name)
    if ids.size == 0 and ids.dtype.kind == "f":  # NumPy reads [] as float64
        ids = ids.astype(np.int64)
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {ids.dtype}")
    if vector and ids.ndim != 1:
        raise ValueError(f"{name} must have one axis, but its shape is {ids.shape}")
    return ids


def check_range(
    ids: Array, name: str, limit: int | None, limit_name: str, *, allow_negative: bool = False
) -> None:
    if ids.size == 0:
        return
    too_low = not allow_negative and int(ids.min()) < 0
    too_high = limit is not None and int(ids.max()) >= limit
    if not (too_low or too_high):
        return
    bad = np.zeros(ids.shape, bool)
    if too_low:
        bad |= ids < 0
    if too_high:
        bad |= ids >= ids.dtype.type(limit)
    first = int(bad.argmax())
    value = int(ids.flat[first])
    cause = "is negative" if value < 0 else f"is out of range: {limit_name} is {limit}"
    raise IndexError(f"{name}{position(first, ids.shape)} = {value} {cause}")


def check_sorted(ids: Array, num_segments: int | None, advice: str) -> None:
    decreases = ids[1:] < ids[:-1]
    first = int(decreases.argmax()) + 1 if decreases.any() else len(ids)
    check_range(ids[: first + 1], "segment_ids", num_segments, "num_segments")
    if first < len(ids):
        raise ValueError(
            f"segment_ids must be sorted, but segment_ids[{first}] = {ids[first]} "
            f"follows {ids[first - 1]}; {advice}"
        )


def count_segments(ids: Array, num_segments: int | None) -> int:
    if num_segments is not None:
        return num_segments
    return max(int(ids.max()) + 1, 0) if ids.size else 0
