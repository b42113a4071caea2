"""The inverse of any batch of square matrices."""

from typing import Any, TypeAlias

import numpy as np

from .._types import Array, InverseStatus
from . import bfloat16, native
from .fork_guard import no_fork
from .memory import allocate, contiguous, deliver, destination, is_contiguous, tiles

Answer: TypeAlias = tuple[Array, tuple[int, bool, float] | None]

_TILE_BYTES = 1 << 20


def matrix_inverse(
    a: Array, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
) -> Answer:
    """Checks cost next to nothing here, so they run whatever `check` says."""
    result = destination(out, a.shape, dtype, a)
    if result.size == 0:
        return deliver(result, out), None
    # Half precision is judged by its own precision, which only the NumPy path knows.
    has_kernel = native.isa != "numpy" and dtype.itemsize > 2
    is_whole = has_kernel and is_contiguous(a, dtype) and is_contiguous(result, dtype)
    tile_size = a.size if is_whole else _TILE_BYTES // (dtype.itemsize if has_kernel else 16)
    first = None
    for offset, index in tiles(a.shape[:-2], max(tile_size // a.shape[-1] ** 2, 1)):
        part = result[index]
        inverses = part if is_contiguous(part, dtype) else allocate(part.shape, dtype)
        answer = has_kernel and native.kernels.matrix_inverse(
            contiguous(a[index], dtype), adjoint, inverses
        )
        with np.errstate(all="ignore"):
            found = answer[1] if answer else _invert_with_numpy(a[index], adjoint, inverses)
        if inverses is not part:
            part[...] = inverses
        if found:
            status = InverseStatus(offset + found[0], *found[1:])
            if status.singular:
                return result, status
            first = first or status
    return deliver(result, out), first


def _invert_with_numpy(a: Array, adjoint: bool, result: Array) -> InverseStatus | None:
    n = a.shape[-1]
    matrices = a.astype(np.promote_types(result.dtype, np.float64), "C").reshape(-1, n, n)
    if adjoint:
        matrices = matrices.swapaxes(1, 2).conj()
    finite = np.isfinite(matrices).all(axis=(1, 2))
    matrices[~finite] = np.eye(n)
    inverses = result.reshape(-1, n, n)
    with no_fork():
        try:
            inverses[...] = np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            return InverseStatus(int(np.linalg.slogdet(matrices)[1].argmin()), True, np.inf)
    condition = np.nan_to_num(_one_norm(matrices) * _one_norm(inverses), nan=np.inf, posinf=np.inf)
    inverses[~finite] = complex(np.nan, np.nan) if result.dtype.kind == "c" else np.nan
    is_ill = condition >= 1 / float(bfloat16.finfo(result.dtype).eps)
    first = int(is_ill.argmax())
    return InverseStatus(first, False, float(condition[first])) if is_ill[first] else None


def _one_norm(matrices: Array) -> Array:
    norms: Array = np.abs(matrices).sum(axis=1, dtype=np.float64).max(axis=1)
    return norms
