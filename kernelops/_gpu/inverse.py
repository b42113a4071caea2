"""The inverse: our own kernel for small matrices, and cuBLAS or cuSOLVER for the others.

Solutions and determinants are CuPy's. They need the inverse too, for the condition number.
"""

from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas

from .._equilibration import Equilibrated
from .._types import Array, Target, not_a_number, real_dtype
from .arrays import UINT64, allocate, destination, readable, working_dtype
from .catalog import INVERSE_SIZES
from .launch import PREFIXES, c_type, launch

_INT32 = np.dtype(np.int32)
# cuBLAS gives each matrix one thread block, so its time grows as n^3. cuSOLVER uses the whole card,
# and its time grows about as n. So cuBLAS takes batches of (n / 64)^2 or more, up to n = 512.
_BATCHED_UNIT, _LARGEST_BATCHED = 64, 512


def matrix_inverse(a: Any, adjoint: bool, target: Target) -> tuple[Array, Array]:
    if a.shape[-1] > INVERSE_SIZES[-1]:
        equilibrated = _equilibrated(a, adjoint, target.dtype)
        return equilibrated.inverses_of_a(), equilibrated.conditions
    result = destination(target, a, dtype=working_dtype(target.dtype))
    return result, _invert_small(a, adjoint, result)


def matrix_solve(a: Any, b: Any, adjoint: bool, target: Target) -> tuple[Array, Array]:
    equilibrated, n = _equilibrated(a, adjoint, target.dtype), a.shape[-1]
    matrices = cupy.broadcast_to(equilibrated.matrices, (*target.shape[:-1], n))
    b = readable(b, matrices.dtype)
    return equilibrated.solutions(partial(cupy.linalg.solve, matrices), b), equilibrated.conditions


def slogdet(a: Any, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    equilibrated = _equilibrated(a, False, dtype)
    signs, logarithms = equilibrated.determinants(cupy.linalg.slogdet)
    real = real_dtype(dtype)
    return readable(signs, dtype), readable(logarithms, real), equilibrated.conditions


def _equilibrated(a: Any, adjoint: bool, dtype: np.dtype[Any]) -> Equilibrated:
    a = readable(a, working_dtype(dtype))
    return Equilibrated(cupy, a.swapaxes(-1, -2).conj() if adjoint else a, _invert)


def _invert_small(a: Any, adjoint: bool, result: Any) -> Any:
    """Fill `result`, and return the condition numbers. The kernel equilibrates by itself."""
    n, working = a.shape[-1], result.dtype
    conditions = allocate(a.shape[:-2], real_dtype(working))
    a = readable(a, working).reshape((count := conditions.size, n, n))
    matrix, row, column = (stride // working.itemsize for stride in a.strides)
    view = (a, matrix, column, row) if adjoint else (a, matrix, row, column)
    size = next(size for size in INVERSE_SIZES if size >= n)
    name, lanes = f"invert_small<{c_type(working)}, {size}>", 1 << (size - 1).bit_length()
    launch(name, count * lanes, *view, int(adjoint), count, n, result, conditions)
    return conditions


def _invert(a: Any) -> Any:
    """Invert finite matrices. A pivot of zero gives a result that is not finite."""
    n, result = a.shape[-1], allocate(a.shape, a.dtype)
    if n <= INVERSE_SIZES[-1]:
        _invert_small(a, False, result)
        return result
    # The libraries see each matrix transposed, and the inverse of that is the result transposed.
    work = a.copy().reshape((count := a.size // (n * n), n, n))
    pivots, info = allocate((count, n), _INT32), allocate((2, count), _INT32)
    is_batched = n <= _LARGEST_BATCHED and count >= max((n / _BATCHED_UNIT) ** 2, 2)
    (_invert_together if is_batched else _invert_in_turn)(work, result, pivots, info)
    cupy.copyto(result, not_a_number(a.dtype), where=info[0].reshape((*a.shape[:-2], 1, 1)) != 0)
    return result


def _invert_together(work: Any, result: Any, pivots: Any, info: Any) -> None:
    (count, n, _), prefix = work.shape, PREFIXES[work.dtype.char]
    sources, results = (
        cupy.arange(x.data.ptr, x.data.ptr + x.nbytes, work.strides[0], UINT64)
        for x in (work, result)
    )
    factors = (cupy.cuda.device.get_cublas_handle(), n, sources.data.ptr, n, pivots.data.ptr)
    getattr(cublas, f"{prefix}getrfBatched")(*factors, info.data.ptr, count)
    getattr(cublas, f"{prefix}getriBatched")(*factors, results.data.ptr, n, info[1].data.ptr, count)


def _invert_in_turn(work: Any, result: Any, pivots: Any, info: Any) -> None:
    from cupy_backends.cuda.libs import cusolver  # Importing it loads a large library.

    (count, n, _), prefix = work.shape, PREFIXES[work.dtype.char]
    handle = cupy.cuda.device.get_cusolver_handle()
    size = getattr(cusolver, f"{prefix}getrf_bufferSize")(handle, n, n, work.data.ptr, n)
    cupy.copyto(result, cupy.eye(n, dtype=work.dtype))
    space = allocate((size,), work.dtype)
    getrf, getrs = getattr(cusolver, f"{prefix}getrf"), getattr(cusolver, f"{prefix}getrs")
    for i in range(count):
        factors, identity = (x.data.ptr + i * work.strides[0] for x in (work, result))
        order, zero_pivot = pivots[i].data.ptr, info.data.ptr + i * info.itemsize
        getrf(handle, n, n, factors, n, space.data.ptr, order, zero_pivot)
        getrs(handle, cublas.CUBLAS_OP_N, n, n, factors, n, order, identity, n, info[1].data.ptr)
