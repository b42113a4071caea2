"""The inverse of any batch of square matrices."""

from typing import Any, TypeAlias

import numpy as np

from .._types import Array, InverseTrouble
from . import native
from .memory import allocate, clean, deliver

Answer: TypeAlias = tuple[Array, tuple[int, bool, float] | None]

_CHUNK_ELEMENTS = 1 << 18


def matrix_inverse(
    a: Array, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
) -> Answer:
    """Checks cost next to nothing here, so they run whatever `check` says."""
    result = allocate(a.shape, dtype)
    if result.size == 0:
        return deliver(result, out), None
    answer = None
    if dtype != np.float16:  # judged by its own precision, which only the NumPy path knows
        a = clean(a, dtype)
        answer = native.kernels.matrix_inverse(a, adjoint, result)
    with np.errstate(all="ignore"):
        trouble = answer[1] if answer else _invert_with_numpy(a, adjoint, result)
    return deliver(result, out), trouble


def _invert_with_numpy(a: Array, adjoint: bool, result: Array) -> InverseTrouble | None:
    n = a.shape[-1]
    matrices, inverses = a.reshape(-1, n, n), result.reshape(-1, n, n)
    limit = 1 / float(np.finfo(result.dtype).eps)
    step = max(_CHUNK_ELEMENTS // (n * n), 1)
    trouble = None
    for start in range(0, len(matrices), step):
        chunk = matrices[start : start + step].astype(np.promote_types(result.dtype, np.float64))
        if adjoint:
            chunk = chunk.swapaxes(1, 2).conj()
        finite = np.isfinite(chunk).all(axis=(1, 2))
        chunk[~finite] = np.eye(n)
        try:
            wide = np.linalg.inv(chunk)
        except np.linalg.LinAlgError:
            return InverseTrouble(start + int(np.linalg.slogdet(chunk)[1].argmin()), True, np.inf)
        inverse = inverses[start : start + step]
        inverse[...] = wide
        condition = np.nan_to_num(_one_norm(chunk) * _one_norm(inverse), nan=np.inf, posinf=np.inf)
        inverse[~finite] = complex(np.nan, np.nan) if result.dtype.kind == "c" else np.nan
        if trouble is None and (condition >= limit).any():
            first = int((condition >= limit).argmax())
            trouble = InverseTrouble(start + first, False, float(condition[first]))
    return trouble


def _one_norm(matrices: Array) -> Array:
    norms: Array = np.abs(matrices).sum(axis=1, dtype=np.float64).max(axis=1)
    return norms
