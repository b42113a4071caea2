"""The inverse: our own kernel for small matrices, and cuBLAS or cuSOLVER for the others."""

import struct
from typing import Any

import cupy
import numpy as np

from .._types import Array, InverseStatus
from .catalog import INVERSE_SIZES
from .launch import PREFIXES, c_type, launch
from .memory import UINT64, allocate, deliver, readable, result_for, working_dtype, zeroed

_INT32 = np.dtype(np.int32)
_BFLOAT16_EPS = 2.0**-7
# cuBLAS gives a matrix one block of threads, so its time grows as n^3, and cuSOLVER the whole card,
# whose time grows about as n. So the first takes batches of (n / 64)^2 or more, up to a size.
_BATCHED_UNIT, _LARGEST_BATCHED = 64, 512
# This many threads fill a large card.
_NORM_THREADS = 1 << 17


def matrix_inverse(
    a: Any, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
) -> tuple[Array, InverseStatus | None]:
    working = working_dtype(dtype)
    result = result_for(out, a.shape, working, a)
    if result.size == 0:
        return deliver(result, dtype, out), None
    n = a.shape[-1]
    count = result.size // (n * n)
    a = readable(a, working).reshape((count, n, n))
    matrix, row, column = (stride // working.itemsize for stride in a.strides)
    view = (a, matrix, column, row) if adjoint else (a, matrix, row, column)
    status = zeroed(2) if check else 0
    eps = _BFLOAT16_EPS if dtype.kind == "V" else float(np.finfo(dtype).eps)
    judgement = (1 / eps, status)
    if n <= INVERSE_SIZES[-1]:
        size = next(size for size in INVERSE_SIZES if size >= n)
        name, lanes = f"invert_small<{c_type(working)}, {size}>", 1 << (size - 1).bit_length()
        launch(name, count * lanes, *view, int(adjoint), count, n, result, *judgement)
    else:
        _invert_large(view, adjoint, result, judgement, check)
    return deliver(result, dtype, out), _read_status(status, count) if check else None


def _invert_large(
    view: tuple[Any, ...], adjoint: bool, result: Any, judgement: tuple[float, Any], check: bool
) -> None:
    (count, n, _), t = view[0].shape, c_type(result.dtype)
    norms, pointers = zeroed(count), allocate((2, count), UINT64)
    work = allocate((count, n, n), result.dtype)
    _measure_norms(view, count, n, norms)
    staged = (count, n, norms, work, result, pointers)
    launch(f"stage_large<{t}>", result.size, *view, int(adjoint), *staged)
    # The libraries see each matrix transposed, and the inverse of that is the result transposed.
    pivots, info = allocate((count, n), _INT32), allocate((2, count), _INT32)
    if n <= _LARGEST_BATCHED and count >= max((n / _BATCHED_UNIT) ** 2, 2):
        _invert_together(work, pointers, pivots, info)
    else:
        _invert_in_turn(work, result, pivots, info)
    inverse_norms = zeroed(count) if check else 0
    if check:
        _measure_norms((result, n * n, n, 1), count, n, inverse_norms)
    launch(
        f"finish_large<{t}>", result.size, result, count, n, norms, inverse_norms, info, *judgement
    )


def _measure_norms(view: tuple[Any, ...], count: int, n: int, norms: Any) -> None:
    lane_bits = min((_NORM_THREADS // (count * n)).bit_length(), 5)
    name = f"measure_norms<{c_type(view[0].dtype)}>"
    launch(name, count * n << lane_bits, *view, count, n, norms, lane_bits)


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


def _read_status(status: Any, count: int) -> InverseStatus | None:
    """Waits for the stream. `report` in inverse.cu has the layout."""
    singular, ill = status.get().tolist()
    if singular:
        return InverseStatus(count - singular, True, np.inf)
    (condition,) = struct.unpack("d", struct.pack("Q", ill % (1 << 24) << 40))
    return InverseStatus(count - (ill >> 24), False, condition) if ill else None
