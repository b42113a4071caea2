"""Ids as the native kernels read them: their copies and their ranks."""

import numpy as np

from .._types import Array
from . import native
from .memory import contiguous

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


def contiguous_ids(ids: Array) -> Array:
    return contiguous(ids, ids.dtype if ids.dtype == np.int32 else _INT64)


def copy_ids(ids: Array) -> tuple[Array, int, bool, bool]:
    """Return a copy with -1 for each negative id, the largest id, whether the ids are sorted with
    none negative, and whether any is negative."""
    is_unsigned_long = ids.dtype.kind == "u" and ids.dtype.itemsize == 8
    if not is_unsigned_long and (copied := native.kernels.copy_keys(contiguous_ids(ids))):
        return copied
    ids = ids.copy()  # Another thread may change the original between the passes below.
    largest = max(int(ids.max()), -1) if ids.size else -1
    keys = np.maximum(ids.astype(_INT64), -1)
    keys = keys.astype(_INT32) if largest < np.iinfo(_INT32).max else keys
    drops = bool(keys.min(initial=0) < 0)
    return keys, largest, not drops and bool((keys[:-1] <= keys[1:]).all()), drops


def ids_of_offsets(offsets: Array) -> Array:
    if (keys := native.kernels.keys_of_offsets(offsets)) is not None:
        return keys
    segments = len(offsets) - 1
    dtype = _INT32 if segments < np.iinfo(_INT32).max else _INT64
    return np.arange(segments, dtype=dtype).repeat(np.diff(offsets))


def rank_ids(ids: Array, limit: int) -> tuple[Array, Array]:
    """The distinct ids in order, and the rank of each id among them. A negative one gets -1."""
    if ranked := native.kernels.rank_ids(ids, limit):
        return ranked
    used, ranks = np.unique(np.maximum(ids, -1), return_inverse=True)
    drops = int(len(used) > 0 and used[0] < 0)
    return used[drops:], (ranks - drops).astype(ids.dtype)
