"""Runs a back end's elimination, retries ill-conditioned matrices, and reports singular ones."""

from typing import Any

import numpy as np

from .._types import Array, Target, not_a_number
from . import conditioning, retries
from .back_ends import CPU, BackEnd
from .conditioning import ILL_CONDITIONED, SINGULAR
from .device import on_host
from .slow_path import slow_path

# From this size on, one matrix for a batch of right-hand sides is factored once, and not for each.
_SHARED_SIZE = 12


def compute(
    kernels: BackEnd,
    a: Array,
    b: Array | None,
    adjoint: bool,
    target: Target,
    raises: bool,
    check: bool = True,
) -> Array:
    """The inverses, or with `b` the solutions."""
    (shape, dtype, *_), arrays = target, kernels.arrays
    if 0 in shape:
        return arrays.deliver(arrays.xp.empty(shape, dtype), target)
    n = a.shape[-1]
    if b is not None and a.size == n * n and n >= _SHARED_SIZE and b.size > n * shape[-1]:
        columns = arrays.xp.moveaxis(arrays.readable(b, b.dtype), -2, 0)
        wide = Target((*a.shape[:-1], b.size // n), dtype)
        found = compute(kernels, a, columns.reshape(n, -1), adjoint, wide, raises)
        result = arrays.xp.moveaxis(found.reshape(columns.shape), 0, -2).reshape(shape)
        return arrays.deliver(result.copy(), target)
    waits = kernels is CPU or (raises and check)
    # Finding the matrices that need double precision would wait for the GPU.
    double = np.dtype(complex if dtype.kind == "c" else float)
    working = target._replace(dtype=double) if check and not waits else target
    if b is None:
        result, conditions = kernels.inverse.matrix_inverse(a, adjoint, working)
    else:
        result, conditions = kernels.inverse.matrix_solve(a, b, adjoint, working)
    if waits:
        settle(kernels, a, b, adjoint, result, conditions, raises)
    else:
        _spoil_singular(kernels, result, conditioning.error_bounds(conditions))
    return arrays.deliver(result, target)


@slow_path
def settle(
    kernels: BackEnd, a: Any, b: Any, adjoint: Any, result: Array, conditions: Array, raises: bool
) -> Array:
    """Try the ill-conditioned matrices again, and then report those that remain so."""
    if not _has_ill_conditioned(conditions):
        return result
    a, x = kernels.arrays.readable(a, a.dtype), result
    if b is None:
        bounds = retries.inverses(kernels, a, adjoint, x, conditions)
    else:
        b = kernels.arrays.readable(b, b.dtype)
        b, x = (b[:, None], x[..., None]) if b.ndim == 1 else (b, x)
        bounds = retries.solutions(kernels, a, b, adjoint, x, conditions)
    _spoil_singular(kernels, x, bounds)
    bounds = on_host(bounds)
    if raises:
        conditioning.refuse_singular(bounds)
    conditioning.warn_of_ill_conditioned(bounds, bounds <= SINGULAR, "a result")
    return result


@slow_path
def settle_determinants(
    kernels: BackEnd, a: Any, signs: Array, logarithms: Array, conditions: Array
) -> None:
    if _has_ill_conditioned(conditions):
        a = kernels.arrays.readable(a, a.dtype)
        bounds = on_host(retries.determinants(kernels, a, signs, logarithms, conditions))
        conditioning.warn_of_ill_conditioned(bounds, on_host(signs) != 0, "a determinant")


def _has_ill_conditioned(conditions: Array) -> bool:
    return bool((conditions > ILL_CONDITIONED / float(np.finfo(conditions.dtype).eps)).any().item())


def _spoil_singular(kernels: BackEnd, result: Array, bounds: Array) -> None:
    is_singular = bounds[..., None, None] > SINGULAR
    kernels.arrays.xp.copyto(result, not_a_number(result.dtype), where=is_singular)
