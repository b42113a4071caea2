"""Ids as the kernels read them, and their check on the device."""

from typing import Any, NamedTuple

import numpy as np

from .._types import IdRule
from .launch import launch
from .memory import INT64, clean, zeroed

_FORMATS = {np.dtype("int32"): 1, np.dtype("int64"): 2, np.dtype("uint64"): 3}
_LARGEST = (1 << 63) - 1
# Each warp ends with an atomic on one address, so there are no more than fill a large card.
_MOST_CHECKERS = 1 << 18


class Ids(NamedTuple):
    """The two kernel arguments that stand for an array of ids."""

    data: Any
    format: int


COUNTING = Ids(0, 0)  # 0, 1, 2 and so on


def as_ids(array: Any) -> Ids:
    array = clean(array, array.dtype if array.dtype in _FORMATS else INT64)
    return Ids(array, _FORMATS[array.dtype])


def count_if_valid(ids: IdRule, indices: IdRule | None) -> int | None:
    """Return the largest id + 1, or None if a rule may be broken. This waits for the stream."""
    count = ids.array.size
    if count == 0:
        return 0
    status = zeroed(2)
    first = (*as_ids(ids.array), _limit(ids), ids.order)
    second = (*as_ids(indices.array), _limit(indices)) if indices else (*COUNTING, 0)
    launch("check_ids", min(count, _MOST_CHECKERS), *first, *second, count, status)
    bad, segments = status.get().tolist()
    return None if bad else int(segments)


def _limit(rule: IdRule) -> int:
    return _LARGEST if rule.limit is None else min(rule.limit, _LARGEST)
