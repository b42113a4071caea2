"""Inverses, solutions and determinants of any batch of square matrices."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._types import (
    DOUBT_LIMITS,
    FINE,
    LEAST_MISS,
    SINGULAR,
    UNSOLVED,
    Array,
    Shape,
    Target,
    Verdicts,
)
from . import native
from .fork_guard import no_fork
from .memory import allocate, contiguous, deliver, destination, is_contiguous, tiles

_TILE_BYTES = 1 << 20
# From this size on, one matrix with many right-hand sides is factored once, and not in each lane.
_SHARED_SIZE = 12


def matrix_inverse(
    a: Array, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
) -> tuple[Array, Verdicts]:
    """Checks cost next to nothing here, so they run whatever `check` says."""

    def invert(matrices: Array, into: Array) -> Verdicts:
        if answer := native.kernels.matrix_inverse(matrices, adjoint, into):
            return answer[1]
        _, into[...], verdicts, _ = _judge(matrices, adjoint)
        return verdicts

    result = destination(out, a.shape, dtype, a)
    verdicts = _by_tiles(invert, result, a)
    return deliver(result, out), _as_bytes(verdicts)


def matrix_solve(
    a: Array, b: Array, adjoint: bool, target: Target, check: bool
) -> tuple[Array, Verdicts]:
    def solve(matrices: Array, sides: Array, into: Array) -> Verdicts:
        if answer := native.kernels.matrix_solve(matrices, sides, adjoint, into):
            return settle_solutions(matrices, sides, adjoint, *answer)[1]
        safe, _, verdicts, fails = _judge(matrices, adjoint)
        with no_fork():
            into[...] = np.linalg.solve(safe, sides)
        into[fails] = _nan(into.dtype)
        return verdicts

    shape, dtype, _, out = target
    result, batch, n = destination(out, shape, dtype, a, b), shape[:-2], shape[-2]
    if result.size == 0:
        return deliver(result, out), None
    if a.size == n * n and n >= _SHARED_SIZE and math.prod(batch) > 1:
        columns = np.moveaxis(np.broadcast_to(b, shape), -2, 0)
        found = allocate((n, columns.size // n), dtype)
        verdicts = _by_tiles(solve, found, a.reshape(n, n), columns.reshape(n, -1))
        result[...] = np.moveaxis(found.reshape(columns.shape), 0, -2)
        return deliver(result, out), _as_bytes(verdicts)
    verdicts = _by_tiles(
        solve, result, np.broadcast_to(a, (*batch, n, n)), np.broadcast_to(b, shape)
    )
    own = (1,) * (len(shape) - a.ndim) + a.shape[:-2]
    return deliver(result, out), _as_bytes(verdicts[tuple(map(slice, own))])


def slogdet(a: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    working, real = _working(dtype), np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    signs, logarithms = (allocate(a.shape[:-2], x) for x in (dtype, real))
    for index in _tiles(a.shape, working):
        matrices = contiguous(a[index], working)
        answer = native.kernels.slogdet(matrices) or _slogdet_with_numpy(matrices)
        with np.errstate(all="ignore"):
            signs[index], logarithms[index] = settle_determinants(matrices, *answer)
    return signs, logarithms


def settle_solutions(
    a: Any, b: Any, adjoint: bool | np.bool_, result: Array, verdicts: Verdicts
) -> tuple[Array, Verdicts]:
    """Give LAPACK the systems that the blocked kernel's refinement has not solved."""
    if verdicts is None:
        return result, None
    found = np.frombuffer(verdicts, np.uint8).reshape(a.shape[:-2])
    if (again := found >= UNSOLVED).any():
        matrices = a[again].swapaxes(1, 2).conj() if adjoint else a[again]
        sides = b[again] if b.ndim > 1 else b[np.newaxis, :, np.newaxis]
        with np.errstate(all="ignore"), no_fork(), contextlib.suppress(np.linalg.LinAlgError):
            result[again] = np.linalg.solve(matrices, sides).reshape(
                -1, *result.shape[again.ndim :]
            )
    return result, _as_bytes(found % UNSOLVED)


def settle_determinants(
    a: Any, found: tuple[Array, Array], verdicts: Verdicts
) -> tuple[Array, Array]:
    """Nothing would tell the caller of a determinant that single precision has lost. So such a
    one is computed again in double precision, as NumPy computes all."""
    wide = np.promote_types(a.dtype, np.float64)
    if verdicts is not None and a.dtype != wide:
        again = np.frombuffer(verdicts, np.uint8).reshape(a.shape[:-2]) != FINE
        found[0][again], found[1][again] = slogdet(a[again], wide)
    return found


def _working(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.itemsize == 2 else dtype


def _tiles(shape: Shape, dtype: np.dtype[Any]) -> Iterator[Any]:
    """Parts of a batch whose copies stay in L2."""
    matrices = _TILE_BYTES // (dtype.itemsize * max(shape[-2] * max(shape[-2:]), 1))
    return ((*index, ...) for _, index in tiles(shape[:-2], max(matrices, 1)))


def _by_tiles(compute: Callable[..., Verdicts], result: Array, *operands: Array) -> Array:
    """`compute` takes contiguous operands, and fills its last argument. Returns all verdicts."""
    working, verdicts = _working(result.dtype), np.zeros(result.shape[:-2], np.uint8)
    is_whole = native.isa != "numpy" and all(is_contiguous(x, working) for x in (result, *operands))
    for index in () if result.size == 0 else [...] if is_whole else _tiles(result.shape, working):
        part = result[index]
        into = part if is_contiguous(part, working) else allocate(part.shape, working)
        with np.errstate(all="ignore"):
            if found := compute(*(contiguous(x[index], working) for x in operands), into):
                verdicts[index] = np.frombuffer(found, np.uint8).reshape(part.shape[:-2])
            if into is not part:
                part[...] = into
    return verdicts


def _as_bytes(verdicts: Array) -> Verdicts:
    return verdicts.tobytes() if verdicts.any() else None


def _nan(dtype: np.dtype[Any]) -> complex:
    return complex(np.nan, np.nan) if dtype.kind == "c" else np.nan


def _judge(
    a: Array, adjoint: bool, is_for_determinant: bool = False
) -> tuple[Array, Array, Verdicts, Array]:
    """Without a kernel: the matrices, with the identity in the place of those that NumPy would
    raise for; their inverses; their verdicts; and which are singular or not finite."""
    n, wide = a.shape[-1], np.promote_types(a.dtype, np.float64)
    safe = (a.swapaxes(-1, -2).conj() if adjoint else a).astype(wide, "C")
    is_finite = np.isfinite(safe).all(axis=(-2, -1))
    safe[~is_finite] = np.eye(n)
    with no_fork():
        has_zero_pivot = np.linalg.slogdet(safe)[1] == -np.inf
        safe[has_zero_pivot] = np.eye(n)
        inverses = np.linalg.inv(safe).astype(a.dtype)
    terms = safe * inverses.swapaxes(-1, -2)
    sizes, eps = (np.abs(terms.real) + np.abs(terms.imag)).sum(axis=-1), np.finfo(a.dtype).eps
    misses = np.abs(terms.real.sum(axis=-1) - 1)
    capped = np.where(sizes * eps**0.5 > LEAST_MISS, np.minimum(misses, 3 * sizes * eps), misses)
    doubt = (sizes * eps + capped * (misses >= LEAST_MISS)).sum(axis=-1)
    if is_for_determinant:  # An inverse that overflows says nothing against that.
        doubt = np.where(np.isfinite(doubt), doubt, DOUBT_LIMITS[0])
    verdicts = np.where(has_zero_pivot, SINGULAR, np.digitize(doubt, DOUBT_LIMITS)).astype(np.uint8)
    fails = ~is_finite | (verdicts == SINGULAR)
    inverses[fails] = _nan(a.dtype)
    return safe, inverses, _as_bytes(verdicts), fails


def _slogdet_with_numpy(a: Array) -> tuple[tuple[Array, Array], Verdicts]:
    with np.errstate(all="ignore"), no_fork():
        safe, _, verdicts, fails = _judge(a, False, is_for_determinant=True)
        signs, logarithms = np.linalg.slogdet(safe)
    is_finite = np.isfinite(a).all(axis=(-2, -1))
    signs = np.where(fails, np.where(is_finite, 0, _nan(a.dtype)), signs)
    return (signs, np.where(fails, np.where(is_finite, -np.inf, np.nan), logarithms)), verdicts
