"""Ids as the kernels read them, their check on the device, and their ranks."""

from typing import Any, TypeAlias

import cupy
import numpy as np

from .._types import IdRule
from .arrays import INT64, allocate, contiguous, zeroed
from .launch import launch

FORMATS = {np.dtype("int32"): 1, np.dtype("int64"): 2, np.dtype("uint64"): 3}
_LARGEST = (1 << 63) - 1
# Each warp ends with an atomic on one address, so launch only enough threads to fill a large card.
_MOST_CHECKERS = 1 << 18
# Distinct ids are found in a bitmap, unless it would be so large that sorting them costs less.
_WORDS_PER_ID, _FREE_WORDS = 8, 1 << 18


# The two kernel arguments that stand for an array of ids: the array, and its format.
Ids: TypeAlias = tuple[Any, int]
COUNTING: Ids = (0, 0)  # 0, 1, 2 and so on


def for_launch(array: Any) -> Ids:
    array = contiguous(array, array.dtype if array.dtype in FORMATS else INT64)
    return array, FORMATS[array.dtype]


def count_if_valid(ids: IdRule, indices: IdRule | None) -> int | None:
    """Return the largest id + 1, or None if a rule may be broken. This waits for the stream."""
    count = ids.array.size
    if count == 0:
        return 0
    status = zeroed(2)
    first = (*for_launch(ids.array), _limit(ids), ids.order)
    second = (*for_launch(indices.array), _limit(indices)) if indices else (*COUNTING, 0)
    launch("check_ids", min(count, _MOST_CHECKERS), *first, *second, count, status)
    bad, segments = status.get().tolist()
    return None if bad else int(segments)


def rank_ids(ids: Any, limit: int) -> tuple[Any, Any]:
    """The distinct ids in order, and the rank of each id among them. This waits for the stream."""
    count, words = ids.size, -(-limit // 64)
    if count == 0:
        return allocate((0,), INT64), allocate((0,), INT64)
    readable = for_launch(ids)
    if words > _WORDS_PER_ID * count + _FREE_WORDS:
        distinct, ranks = cupy.unique(readable[0], return_inverse=True)
    else:
        marks, sizes, ranks = zeroed(words), allocate((words,), INT64), allocate((count,), INT64)
        launch("mark_ids", count, *readable, count, limit, marks)
        launch("count_marks", words, marks, words, sizes)
        ends = cupy.cumsum(sizes)
        distinct = allocate((int(ends[-1:].get()[0]),), INT64)
        launch("rank_ids", count, *readable, count, limit, marks, ends, distinct, ranks)
    return distinct, ranks


def _limit(rule: IdRule) -> int:
    return _LARGEST if rule.limit is None else min(rule.limit, _LARGEST)
