"""What a segment function calls once the native entry point has declined: a GPU's fast path, and
then the slow one."""

from typing import Any

from ..._types import DROPS_NEGATIVES, SORTED, Array, Reduction
from ..back_ends import FAST_PATHS
from . import functions


def reduce_sorted(
    reduction: Reduction, data: Any, ids: Any, rows: Any, fill: Any, out: Any, check: bool
) -> Array:
    if fast := FAST_PATHS.get(type(data)):
        result = fast.reduce(reduction, SORTED, data, None, ids, rows, None, fill, out, check)
        if result is not None:
            return result
    return functions.reduce_sorted(reduction, data, ids, rows, fill, out, check)


def reduce_unsorted(
    reduction: Reduction, data: Any, ids: Any, rows: Any, fill: Any, out: Any, check: bool
) -> Array:
    if fast := FAST_PATHS.get(type(data)):
        order = DROPS_NEGATIVES
        result = fast.reduce(reduction, order, data, None, ids, rows, None, fill, out, check)
        if result is not None:
            return result
    return functions.reduce_unsorted(reduction, data, ids, rows, fill, out, check)


def reduce_sparse(
    reduction: Reduction,
    data: Any,
    indices: Any,
    ids: Any,
    rows: Any,
    weights: Any,
    out: Any,
    check: bool,
) -> Array:
    if indices is not None and (fast := FAST_PATHS.get(type(data))):
        result = fast.reduce(reduction, SORTED, data, indices, ids, rows, weights, None, out, check)
        if result is not None:
            return result
    return functions.reduce_sparse(reduction, data, indices, ids, rows, weights, out, check)
