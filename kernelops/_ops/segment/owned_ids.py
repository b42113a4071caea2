"""Checked copies of ids, which stay as they are whatever the caller does with the original."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._types import DROPS_NEGATIVES, IdRule
from ..back_ends import CPU, CheckedIds
from ..device import back_end, on_host
from ..inputs.ids import as_ids, check_offsets, verify
from ..inputs.refusals import refuse_dask
from ..inputs.scalars import as_count
from ..slow_path import slow_path

# The largest int64 is left free, so that one past the last segment can be counted.
_MOST_SEGMENTS = np.iinfo(np.int64).max - 1
# Hooks that run on the ids of each new `Segments`. `kernelops.torch` adds one.
ON_KEEPING: list[Callable[[CheckedIds], None]] = []


def kept(ids: CheckedIds) -> CheckedIds:
    """Mark `ids` as owned by a `Segments`, and so likely to be used again."""
    ids.is_kept = True
    for adapt in ON_KEEPING:
        adapt(ids)
    return ids


def _is_plain_vector(value: Any) -> bool:
    """Such ids skip the checks that they cannot fail, which take as long as a small reduction."""
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "i"


@slow_path
def copy_of_ids(ids: Any, num_segments: Any) -> CheckedIds:
    is_plain = num_segments is None or (type(num_segments) is int and 0 <= num_segments < 1 << 31)
    found = CPU.ids.copy(ids, num_segments) if is_plain and _is_plain_vector(ids) else None
    if found and found.segments <= _MOST_SEGMENTS:
        return found
    refuse_dask(ids=ids)
    with back_end(ids=ids) as kernels:
        ids = as_ids(ids, "ids", drops=True)
        limit = None if num_segments is None else as_count(num_segments, "num_segments")
        found = kernels.ids.copy(ids, limit) if (limit or 0) <= _MOST_SEGMENTS else None
        if found and found.segments <= _MOST_SEGMENTS:
            return found
        bound = (_MOST_SEGMENTS, "the limit") if limit is None else (limit, "num_segments")
        verify(IdRule(ids, "ids", *bound, DROPS_NEGATIVES), None, True)
        if (limit or 0) > _MOST_SEGMENTS:
            raise ValueError(f"num_segments must be at most {_MOST_SEGMENTS}, not {limit}")
        raise IndexError("an id went out of range during the call")


@slow_path
def copy_of_offsets(offsets: Any) -> CheckedIds:
    if _is_plain_vector(offsets) and offsets.size and (found := CPU.ids.copy_offsets(offsets)):
        return found
    refuse_dask(offsets=offsets)
    with back_end(offsets=offsets) as kernels:
        if not len(offsets := as_ids(offsets, "offsets")):
            raise ValueError(
                "offsets must have one entry more than there are segments, but is empty"
            )
        if found := kernels.ids.copy_offsets(offsets):
            return found
        check_offsets(offsets)
        raise ValueError(
            f"offsets[-1] = {on_host(offsets)[-1]} is more rows than an array can have"
        )
