"""Compares results with references in wider precision.

Large results are checked through random probe vectors, in time proportional to their size. No
check calls BLAS, whose threads would go on spinning into the timing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .case import Array

_PROBES = 2
_tolerance = 1.0


class WrongAnswer(AssertionError):
    """A kernel's result is not what its reference gives."""


@contextmanager
def tolerance(factor: float) -> Iterator[None]:
    """Scale the bounds on rounding errors, for the results of other libraries."""
    global _tolerance
    previous, _tolerance = _tolerance, factor
    try:
        yield
    finally:
        _tolerance = previous


def equal(result: Array, expected: Array) -> None:
    _expect_form(result, expected.shape, expected.dtype)
    if not np.array_equal(result, expected):
        raise WrongAnswer(f"{np.count_nonzero(result != expected)} of {result.size} entries differ")


def close(result: Array, expected: Array, dtype: np.dtype[Any], error: Array | float) -> None:
    """`error` is how far each entry may be off."""
    _expect_form(result, expected.shape, dtype)
    wide = result.astype(np.float64)
    is_near = np.abs(wide - expected) <= error * _tolerance
    if wrong := np.count_nonzero(~(is_near | (np.isnan(wide) & np.isnan(expected)))):
        raise WrongAnswer(f"{wrong} of {result.size} entries are off by more than rounding allows")


def product(result: Array, a: Array, b: Array, coarser: float = 1) -> None:
    """`coarser` is for a product that rounds more than its dtype does."""
    _expect_form(result, (*a.shape[:-1], b.shape[-1]), a.dtype)
    k, n = b.shape[-2:]
    # The rounding error of a row, if each entry is a plain sum, is a small share of this.
    scale = _row_norms(a) * _norm(b) * (1 + 2 / k**0.5) * 4 * coarser
    for probe in _probes(n, a.dtype):
        _expect_near(_apply(result, probe), _apply(a, _apply(b, probe)), scale, a.dtype)


def inverse(result: Array, a: Array) -> None:
    _expect_form(result, a.shape, a.dtype)
    scale = _row_norms(result) * _norm(a) * (16 + 2 * a.shape[-1] ** 0.5)
    for probe in _probes(a.shape[-1], a.dtype):
        _expect_near(_apply(result, _apply(a, probe)), probe, scale, a.dtype)


def weighted_sums(
    result: Array, data: Array, rows: Array, keys: Array, weights: Array | float, count: int
) -> None:
    """Row r of the result must be the sum of weights[i] * data[rows[i]] where keys[i] is r."""
    _expect_form(result, (count, data.shape[1]), data.dtype)

    def sums(values: Array, factors: Array | float = weights) -> Array:
        return np.bincount(keys, values[rows] * factors, count)

    scale = sums(_row_norms(data), np.abs(weights)) * 16
    for probe in _probes(data.shape[1], data.dtype):
        _expect_near(_apply(result, probe), sums(_apply(data, probe)), scale, data.dtype)


def _expect_form(result: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if (result.shape, result.dtype) != (shape, dtype):
        raise WrongAnswer(f"the result is {result.dtype} {result.shape}, not {dtype} {shape}")


def _expect_near(actual: Array, expected: Array, scale: Array, dtype: np.dtype[Any]) -> None:
    error, bound = np.abs(actual - expected), scale * np.finfo(dtype).eps * _tolerance
    wrong = ~((error <= bound) & np.isfinite(bound))
    if wrong.any():
        raise WrongAnswer(
            f"{np.count_nonzero(wrong)} of {wrong.size} rows are wrong; the first is off by "
            f"{error[wrong][0]:.3g}, where rounding allows {bound[wrong][0]:.3g}"
        )


def _probes(size: int, dtype: np.dtype[Any]) -> Array:
    wide = np.float64 if np.finfo(dtype).bits == 32 else np.longdouble
    # A probe's entries are neither small, which would hide an error, nor equal, which hides a swap.
    rng = np.random.default_rng(1)
    shape = (_PROBES, size)
    return np.asarray(rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape), wide)


def _apply(matrix: Array, vector: Array) -> Array:
    return np.asarray(np.einsum("...ij,...j->...i", matrix, vector))


def _row_norms(matrix: Array) -> Array:
    parts = (matrix.real, matrix.imag) if matrix.dtype.kind == "c" else (matrix,)
    return np.asarray(np.sqrt(sum(np.einsum("...j,...j", x, x, dtype=float) for x in parts)))


def _norm(matrix: Array) -> Array:
    return np.asarray(np.sqrt(np.square(_row_norms(matrix)).sum(axis=-1, keepdims=True)))
