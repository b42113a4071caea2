"""The ids and the references that the segment benchmarks share."""

import numpy as np

from . import checks
from .case import Array


def skewed_ids(rng: np.random.Generator, size: int, count: int) -> Array:
    """Ids below `count` in no order, with a power law: a tenth of them take 56% of the rows."""
    ranks = (rng.random(size) ** 4 * count).astype(np.int32)
    return rng.permutation(count).astype(np.int32)[ranks]


def check_reduction(
    reduction: str, result: Array, data: Array, rows: Array | None, ids: Array, count: int
) -> None:
    """`rows` picks the rows of `data` that are reduced; None is all of them."""
    picked = np.arange(len(data)) if rows is None else rows
    if reduction == "max":
        expected = np.full((count, data.shape[1]), np.finfo(data.dtype).min)
        np.maximum.at(expected, ids, data[picked])
        checks.equal(result, expected)
    else:
        weights = 1 / np.bincount(ids)[ids] if reduction == "mean" else 1.0
        checks.weighted_sums(result, data, picked, ids, weights, count)
