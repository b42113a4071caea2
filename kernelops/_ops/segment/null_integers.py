"""Reductions that skip the nulls among integers, which have no NaN for a kernel to skip."""

import math

import numpy as np

from ..._types import POSITIONS, Array, Reduction, Target, Terms, with_axes
from ..back_ends import CheckedIds
from . import composed


def without_nulls(ids: CheckedIds, reduction: Reduction, terms: Terms, target: Target) -> Array:
    """Each number becomes a row of its own, which is dropped if it is null."""
    assert terms.nulls is not None
    data, nulls = (ids.arrays.take(x, terms.indices, x.dtype) for x in (terms.data, terms.nulls))
    width, keys = math.prod(data.shape[1:]), with_axes(ids.keys, data.ndim)
    if width > 1:  # A negative id stays negative.
        keys = keys * np.int64(width) + np.arange(width).reshape(data.shape[1:])
    present = ids.borrow(np.where(nulls, -1, keys), ids.segments * width)
    weights = terms.weights
    if weights is not None:
        weights = np.broadcast_to(with_axes(weights, data.ndim), data.shape).reshape(-1)
    numbers = terms._replace(data=data.reshape(-1), indices=None, weights=weights, nulls=None)
    finds_positions = reduction in POSITIONS
    fill = -1 if finds_positions else target.fill
    flat = Target((math.prod(target.shape),), target.dtype, fill=fill)
    result = composed.compute(present, reduction, numbers, flat).reshape(target.shape)
    if finds_positions:
        result = np.where(result < 0, target.fill, result // width)
    if reduction == "softmax":
        result[nulls & (keys >= 0)] = np.nan
    return ids.arrays.deliver(result, target)
