"""The inverse: our own kernel for small matrices, and cuBLAS or cuSOLVER for the others.

Solutions and determinants start from it, since it alone tells which matrices are singular.
"""

import math
from typing import Any

import cupy
import numpy as np

from .._types import SINGULAR, Array, Target, Verdicts
from .catalog import INVERSE_SIZES
from .launch import PREFIXES, c_type, launch
from .matmul import matmul
from .memory import (
    FLOAT64,
    UINT64,
    allocate,
    deliver,
    part_dtype,
    readable,
    result_for,
    working_dtype,
    zeroed,
)

_INT32, _UINT8 = np.dtype(np.int32), np.dtype(np.uint8)
# A product with the inverse has a larger residual than LAPACK's solution, until it is refined.
_REFINEMENTS = 2
# cuBLAS gives a matrix one block of threads, so its time grows as n^3, and cuSOLVER the whole card,
# whose time grows about as n. So the first takes batches of (n / 64)^2 or more, up to a size.
_BATCHED_UNIT, _LARGEST_BATCHED = 64, 512
# This many threads fill a large card.
_NORM_THREADS = 1 << 17


def matrix_inverse(
    a: Any, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
) -> tuple[Array, Verdicts]:
    result = result_for(out, a.shape, working_dtype(dtype), a)
    verdicts, status = _invert(a, adjoint, result, check)
    return deliver(result, dtype, out), _read(verdicts, status)


def matrix_solve(
    a: Any, b: Any, adjoint: bool, target: Target, check: bool
) -> tuple[Array, Verdicts]:
    shape, dtype, _, out = target
    working = working_dtype(dtype)
    if not math.prod(shape):
        return deliver(result_for(out, shape, dtype), dtype, out), None
    a, b = readable(a, working), readable(b, working)
    verdicts, status = _invert(a, adjoint, inverse := allocate(a.shape, working), check)
    matrices = a.swapaxes(-1, -2) if adjoint else a

    def times(left: Any, right: Any, conjugates: bool = False) -> Any:
        return matmul(left, right, conjugates, False, shape, working, None)

    x = times(inverse, b)
    for _ in range(_REFINEMENTS):
        x = x + times(inverse, b - times(matrices, x, adjoint))
    return deliver(x, dtype, out), _read(verdicts, status)


def slogdet(a: Any, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """In double precision, since to try single precision first would be a wait."""
    batch, real, wide = a.shape[:-2], part_dtype(dtype), np.promote_types(working_dtype(dtype), "d")
    if a.size == 0:
        return cupy.full(batch, 1, dtype), cupy.zeros(batch, real)
    a = readable(a, wide)
    verdicts, _ = _invert(a, False, inverse := allocate(a.shape, wide), True)
    is_singular, corner = verdicts.reshape(batch) == SINGULAR, inverse[..., 0, 0]
    signs, logarithms = cupy.linalg.slogdet(a)
    signs = cupy.where(is_singular, wide.type(0), cupy.where(corner == corner, signs, corner))
    logarithms = cupy.where(is_singular, -np.inf, cupy.where(corner == corner, logarithms, np.nan))
    return deliver(signs, dtype, None), deliver(logarithms, real, None)


def _invert(a: Any, adjoint: bool, result: Any, reports: bool) -> tuple[Any, Any]:
    """Fill `result`. Returns the verdicts and their status, or two null pointers."""
    if result.size == 0:
        return 0, 0
    n, working = a.shape[-1], result.dtype
    count = result.size // (n * n)
    a = readable(a, working).reshape((count, n, n))
    matrix, row, column = (stride // working.itemsize for stride in a.strides)
    view = (a, matrix, column, row) if adjoint else (a, matrix, row, column)
    report = (allocate((count,), _UINT8), zeroed(1)) if reports else (0, 0)
    if n <= INVERSE_SIZES[-1]:
        size = next(size for size in INVERSE_SIZES if size >= n)
        name, lanes = f"invert_small<{c_type(working)}, {size}>", 1 << (size - 1).bit_length()
        launch(name, count * lanes, *view, int(adjoint), count, n, result, *report)
    else:
        _invert_large(view, adjoint, result, report)
    return report


def _invert_large(view: tuple[Any, ...], adjoint: bool, result: Any, report: Any) -> None:
    (count, n, _), t = view[0].shape, c_type(result.dtype)
    norms, pointers = zeroed(count), allocate((2, count), UINT64)
    work = allocate((count, n, n), result.dtype)
    lane_bits = min((_NORM_THREADS // (count * n)).bit_length(), 5)
    launch(f"measure_norms<{t}>", count * n << lane_bits, *view, count, n, norms, lane_bits)
    source = (*view, int(adjoint), count, n, norms)
    launch(f"stage_large<{t}>", result.size, *source, work, result, pointers)
    # The libraries see each matrix transposed, and the inverse of that is the result transposed.
    pivots, info = allocate((count, n), _INT32), allocate((2, count), _INT32)
    if n <= _LARGEST_BATCHED and count >= max((n / _BATCHED_UNIT) ** 2, 2):
        _invert_together(work, pointers, pivots, info)
    else:
        _invert_in_turn(work, result, pivots, info)
    sums = cupy.zeros((count, 2), FLOAT64)
    launch(f"sum_terms<{t}>", count * n << lane_bits, *source, result, sums, lane_bits)
    launch(f"finish_large<{t}>", result.size, result, count, n, norms, sums, info, *report)


def _invert_together(work: Any, pointers: Any, pivots: Any, info: Any) -> None:
    from cupy_backends.cuda.libs import cublas  # Importing it loads a large library.

    (count, n, _), prefix = work.shape, PREFIXES[work.dtype.char]
    factors = (cupy.cuda.device.get_cublas_handle(), n, pointers.data.ptr, n, pivots.data.ptr)
    getattr(cublas, f"{prefix}getrfBatched")(*factors, info.data.ptr, count)
    results = pointers[1].data.ptr
    getattr(cublas, f"{prefix}getriBatched")(*factors, results, n, info[1].data.ptr, count)


def _invert_in_turn(work: Any, result: Any, pivots: Any, info: Any) -> None:
    from cupy_backends.cuda.libs import cublas, cusolver

    (count, n, _), prefix = work.shape, PREFIXES[work.dtype.char]
    handle = cupy.cuda.device.get_cusolver_handle()
    size = getattr(cusolver, f"{prefix}getrf_bufferSize")(handle, n, n, work.data.ptr, n)
    space = allocate((size,), work.dtype)
    getrf, getrs = getattr(cusolver, f"{prefix}getrf"), getattr(cusolver, f"{prefix}getrs")
    for i in range(count):
        factors, identity = (x.data.ptr + i * work.strides[0] for x in (work, result))
        order, zero_pivot = pivots[i].data.ptr, info.data.ptr + i * info.itemsize
        getrf(handle, n, n, factors, n, space.data.ptr, order, zero_pivot)
        getrs(handle, cublas.CUBLAS_OP_N, n, n, factors, n, order, identity, n, info[1].data.ptr)


def _read(verdicts: Any, status: Any) -> Verdicts:
    """Waits for the stream, unless nothing was reported."""
    if isinstance(status, int) or not status.item():
        return None
    return bytes(verdicts.get().tobytes())
