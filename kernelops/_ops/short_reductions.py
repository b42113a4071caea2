"""What a segment function calls once the native entry point has declined: a GPU's short path, and
then the general one."""

from typing import Any

from .._types import DROPS_NEGATIVES, SORTED, Array, Reduction
from . import reduction as general
from .back_ends import SHORT_PATHS


def reduce_sorted(
    reduction: Reduction, data: Any, ids: Any, rows: Any, fill: Any, out: Any, check: bool
) -> Array:
    if short := SHORT_PATHS.get(type(data)):
        result = short.reduce(reduction, SORTED, data, None, ids, rows, None, fill, out, check)
        if result is not None:
            return result
    return general.reduce_sorted(reduction, data, ids, rows, fill, out, check)


def reduce_unsorted(
    reduction: Reduction, data: Any, ids: Any, rows: Any, fill: Any, out: Any, check: bool
) -> Array:
    if short := SHORT_PATHS.get(type(data)):
        order = DROPS_NEGATIVES
        result = short.reduce(reduction, order, data, None, ids, rows, None, fill, out, check)
        if result is not None:
            return result
    return general.reduce_unsorted(reduction, data, ids, rows, fill, out, check)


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
    if indices is not None and (short := SHORT_PATHS.get(type(data))):
        result = short.reduce(
            reduction, SORTED, data, indices, ids, rows, weights, None, out, check
        )
        if result is not None:
            return result
    return general.reduce_sparse(reduction, data, indices, ids, rows, weights, out, check)
