"""The good ways to write each operation in NumPy, for ids that leave no segment empty."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..suite.harness import Array
from ..timing import Call

UFUNCS: dict[str, np.ufunc] = {"prod": np.multiply, "max": np.maximum, "min": np.minimum}


def ways_of(name: str, dtype: np.dtype[Any], x: Any, *others: Any) -> list[Call]:
    """`dtype` is the result's."""
    if name == "relu":
        return [lambda: np.maximum(x, dtype.type(0))]
    if name == "relu_grad":
        return [lambda: np.where(others[0] > 0, x, dtype.type(0)), lambda: x * (others[0] > 0)]
    if name in ("add", "matmul"):
        return [lambda: getattr(np, name)(x, others[0])]
    if name == "matrix_inverse":
        return [lambda: np.linalg.inv(x.astype("f") if dtype == np.float16 else x)]
    if "grad" in name:
        return [lambda: _gradient(name, dtype, x, *others)]
    ids, segments = others[-2:]
    if name.startswith("unsorted"):
        ways: list[Call] = [lambda: _scatter(name, dtype, x, ids, segments)]
        if x.ndim == 1 and x.dtype.kind != "c" and name.rpartition("_")[2] not in UFUNCS:
            ways.append(lambda: _averaged(name, np.bincount(ids, x), ids).astype(dtype, copy=False))
        return ways
    if name.startswith("sparse"):
        return [lambda: _reduce_runs(name, dtype, x[others[0]], ids, segments)]
    return [lambda: _reduce_runs(name, dtype, x, ids, segments)]


def _ufunc(name: str) -> np.ufunc:
    return UFUNCS.get(name.rpartition("_")[2], np.add)


def _divided(name: str, totals: Array, counts: Callable[[], Array]) -> Array:
    if "mean" not in name and "sqrt_n" not in name:
        return totals
    divisors = counts() if "mean" in name else np.sqrt(counts())
    quotients: Array = (totals.T / divisors).T
    return quotients


def _averaged(name: str, totals: Array, ids: Array) -> Array:
    return _divided(name, totals, lambda: np.bincount(ids, minlength=len(totals)))


def _reduce_runs(name: str, dtype: np.dtype[Any], data: Array, ids: Array, segments: int) -> Array:
    starts = np.searchsorted(ids, np.arange(segments))
    totals = _ufunc(name).reduceat(data, starts, dtype=dtype)
    return _divided(name, totals, lambda: np.diff(starts, append=len(ids)))


def _scatter(name: str, dtype: np.dtype[Any], data: Array, ids: Array, segments: int) -> Array:
    """`at` is fast only along one axis, and within one dtype."""
    ufunc, data = _ufunc(name), data.astype(dtype, copy=False)
    first = data.flat[0] if ufunc.identity is None else ufunc.identity  # Only its time counts.
    totals = np.full((segments, *data.shape[1:]), first, dtype)
    positions = ids if data.ndim == 1 else ids[:, None] * data.shape[1] + np.arange(data.shape[1])
    ufunc.at(totals.reshape(-1), positions.reshape(-1), data.reshape(-1))
    return _averaged(name, totals, ids)


def _gradient(
    name: str, dtype: np.dtype[Any], grad: Array, indices: Array, ids: Array, rows: int
) -> Array:
    if name.endswith("compact"):
        used, indices = np.unique(indices, return_inverse=True)
        rows = len(used)
    return _scatter("sum", dtype, _averaged(name, grad, ids).astype(dtype)[ids], indices, rows)
