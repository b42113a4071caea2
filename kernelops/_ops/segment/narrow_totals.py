"""Integer totals and positions in a dtype other than their own 64 bits, which they may not fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._types import POSITIONS, Array, accumulator
from ..back_ends import CheckedIds
from ..device import on_host
from .rules import RULES, Request, Result, finite_range

TOTALS = ("sum", "prod", "count")
# A total that has wrapped is off by at least 2**64, which dwarfs the rounding of its estimate.
WRAPPED = 2.0**62


def is_narrowed(request: Request, dtype: np.dtype[Any]) -> bool:
    can_be = request.reduction in (*TOTALS, *POSITIONS)
    return dtype.kind in "iu" and can_be and dtype != request.natural_dtype()


def fitting(
    ids: CheckedIds,
    request: Request,
    dtype: np.dtype[Any],
    used: Array | None,
    compute: Callable[[np.dtype[Any]], Array],
) -> Array:
    """Compute a result in a dtype wide enough for it, and raise unless it fits `dtype`.

    `used` has the segment of each of its rows, unless it has a row for every segment.
    """
    if not is_narrowed(request, dtype):
        return compute(accumulator(dtype))
    is_index = RULES[request.reduction].result is Result.INDEX
    totals = compute(np.dtype(np.int64 if dtype.kind == "i" or is_index else np.uint64))
    lowest, highest = finite_range(dtype)
    highest = min(highest, finite_range(totals.dtype)[1])
    misfits = (totals < totals.dtype.type(lowest)) | (totals > totals.dtype.type(highest))
    values = totals
    if not is_index and _can_wrap(request, dtype, ids.count):
        values = compute(np.dtype(np.float64))
        misfits = misfits | (ids.xp.abs(values - totals) > WRAPPED)
    if not misfits.any().item():
        return totals
    flat = int(on_host(misfits).argmax())
    where = [int(x) for x in np.unravel_index(flat, totals.shape)]
    if used is not None:
        where[request.axis] = int(on_host(used)[where[request.axis]])
    raise OverflowError(
        f"the {request.reduction} at {where} is {on_host(values).flat[flat]:.15g}, "
        f"which does not fit {dtype}; give dtype or out a wider type"
    )


def _can_wrap(request: Request, dtype: np.dtype[Any], count: int) -> bool:
    """Whether even a 64-bit total may wrap. A plain sum of narrow integers cannot."""
    terms = request.terms
    multiplies = request.reduction == "prod" or terms.weights is not None or request.scale != 1
    is_long = 8 in (terms.data.itemsize, dtype.itemsize) or count >= 1 << 31
    return multiplies or is_long or (terms.data.dtype.kind, dtype.kind) == ("i", "u")
