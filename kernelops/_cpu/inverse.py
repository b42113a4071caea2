"""Inverses, solutions and determinants of any batch of square matrices."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .._equilibration import Equilibrated
from .._types import Array, Shape, Target, accumulator, real_dtype
from . import native
from .arrays import destination
from .fork_guard import without_fork
from .memory import allocate, contiguous, is_contiguous, tiles

_TILE_BYTES = 1 << 20
# With this bound, a native kernel reports the condition numbers unless all are NaN.
_REPORT_ALL = 0.0


def matrix_inverse(a: Array, adjoint: bool, target: Target) -> tuple[Array, Array]:
    def invert(matrices: Array, into: Array) -> Array | None:
        if answer := native.kernels.matrix_inverse(matrices, adjoint, into, _REPORT_ALL):
            return answer[1]
        equilibrated = _equilibrated(matrices, adjoint)
        into[...] = equilibrated.inverses_of_a()
        return equilibrated.conditions

    result = destination(target, a, any_strides=True)
    return result, _by_tiles(invert, result, a)


def matrix_solve(a: Array, b: Array, adjoint: bool, target: Target) -> tuple[Array, Array]:
    def solve(matrices: Array, sides: Array, into: Array) -> Array | None:
        if answer := native.kernels.matrix_solve(matrices, sides, adjoint, into, _REPORT_ALL):
            return answer[1]
        equilibrated = _equilibrated(matrices, adjoint)
        into[...] = equilibrated.solutions(
            partial(_with_lapack, np.linalg.solve, equilibrated.matrices), sides
        )
        return equilibrated.conditions

    shape, result = target.shape, destination(target, a, b, any_strides=True)
    matrices = np.broadcast_to(a, (*shape[:-2], *a.shape[-2:]))
    conditions = _by_tiles(solve, result, matrices, np.broadcast_to(b, shape))
    own = (1,) * (len(shape) - a.ndim) + a.shape[:-2]
    return result, np.reshape(conditions[tuple(map(slice, own))], a.shape[:-2])


def slogdet(a: Array, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    working, real = accumulator(dtype), real_dtype(dtype)
    signs, logarithms, conditions = (
        allocate(a.shape[:-2], x) for x in (dtype, real, accumulator(real))
    )
    for index in _tiles(a.shape, working):
        with np.errstate(all="ignore"):
            matrices = contiguous(a[index], working)
            answer = native.kernels.slogdet(matrices, _REPORT_ALL) or _slogdet_with_numpy(matrices)
            signs[index], logarithms[index] = answer[:2]
        conditions[index] = np.nan if answer[2] is None else answer[2]
    return signs, logarithms, conditions


def _tiles(shape: Shape, dtype: np.dtype[Any]) -> Iterator[Any]:
    """Return the indices of parts of a batch, small enough for their copies to stay in L2."""
    matrices = _TILE_BYTES // (dtype.itemsize * shape[-2] * max(shape[-2:]))
    return ((*index, ...) for _, index in tiles(shape[:-2], max(matrices, 1)))


def _by_tiles(compute: Callable[..., Array | None], result: Array, *operands: Array) -> Array:
    """Fill `result` tile by tile, and return the batch's condition numbers. `compute` takes
    contiguous operands, fills its last argument, and returns that tile's condition numbers."""
    working = accumulator(result.dtype)
    conditions = allocate(result.shape[:-2], real_dtype(working))
    is_whole = native.isa != "numpy" and all(is_contiguous(x, working) for x in (result, *operands))
    for index in [...] if is_whole else _tiles(result.shape, working):
        part = result[index]
        into = part if is_contiguous(part, working) else allocate(part.shape, working)
        with np.errstate(all="ignore"):
            found = compute(*(contiguous(x[index], working) for x in operands), into)
            conditions[index] = np.nan if found is None else found
            if into is not part:
                part[...] = into
    return conditions


def _equilibrated(a: Array, adjoint: bool) -> Equilibrated:
    matrices = a.swapaxes(-1, -2).conj() if adjoint else a
    return Equilibrated(np, matrices, partial(_with_lapack, np.linalg.inv))


def _slogdet_with_numpy(a: Array) -> tuple[Array, Array, Array]:
    equilibrated = _equilibrated(a, False)
    determinants = equilibrated.determinants(partial(without_fork, np.linalg.slogdet))
    return *determinants, equilibrated.conditions


def _with_lapack(function: Callable[..., Array], *operands: Array) -> Array:
    """Call `function`, but give NaN for a matrix with a zero pivot, where NumPy would raise.

    Bisection finds such matrices, since NumPy's `slogdet` may round its pivots differently.
    """
    try:
        return without_fork(function, *operands)
    except np.linalg.LinAlgError:
        flat = [x.reshape(-1, *x.shape[-2:]) for x in operands]
    if len(flat[0]) == 1:
        return np.full_like(operands[-1], np.nan)
    parts = zip(*(np.array_split(x, 2) for x in flat), strict=True)
    found = np.concatenate([_with_lapack(function, *part) for part in parts])
    return found.reshape(operands[-1].shape)
