"""The ids and the references that the segment benchmarks share."""

from collections.abc import Callable

import numpy as np

from . import checks
from .case import Array


def skewed_ids(rng: np.random.Generator, size: int, count: int) -> Array:
    """Ids below `count` in no order, with a power law: a tenth of them take 56% of the rows."""
    ranks = ids_by_frequency(rng, size, count)
    return rng.permutation(count).astype(np.int32)[ranks]


def ids_by_frequency(rng: np.random.Generator, size: int, count: int) -> Array:
    """The same law, where the most frequent id is 0, as in a vocabulary."""
    return (rng.random(size) ** 4 * count).astype(np.int32)


ID_PATTERNS: dict[str, Callable[[np.random.Generator, int, int], Array]] = {
    "uniform": lambda rng, size, count: rng.integers(0, count, size, np.int32),
    "skewed": skewed_ids,
    "by_frequency": ids_by_frequency,
    "upper_half": lambda rng, size, count: rng.integers(count // 2, count, size, np.int32),
}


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
