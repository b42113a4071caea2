"""Hands large products to NumPy's BLAS."""

import functools
import os
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from .._types import Array
from . import native
from .fork_guard import without_fork

# For each of our ISAs, the OpenBLAS kernels whose vectors are at least as wide. OpenBLAS falls back
# to a narrower kernel on a processor that it does not know.
_AVX512 = {"skylakex", "cooperlake", "sapphirerapids"}
_WIDE_ENOUGH = {"avx512": _AVX512, "avx2": {*_AVX512, "haswell", "zen"}}


def multiply(
    a: Array, b: Array, transpose_a: int, transpose_b: int, result: Array, threads: int
) -> bool:
    """The native matmul's callback. Declines unless BLAS has our threads and vector width."""
    library = _library()
    if library is None or library.num_threads != threads:
        return False
    wanted = _WIDE_ENOUGH.get(native.isa) if library.internal_api == "openblas" else None
    if wanted and str(library.architecture).lower() not in wanted:
        return False
    with np.errstate(all="ignore"):
        without_fork(np.matmul, a.T if transpose_a else a, b.T if transpose_b else b, result)
    return True


@functools.cache
def _library() -> Any:
    """threadpoolctl's handle on NumPy's BLAS, or None where it cannot be told from another."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    # A wheel keeps its BLAS in numpy.libs or numpy/.dylibs. Other builds share one with SciPy.
    folder = os.path.realpath(os.path.dirname(np.__file__))
    found = [x for x in found if os.path.realpath(x.filepath).startswith(folder)] or found
    return found[0] if len(found) == 1 else None


_setting = os.environ.get("KERNELOPS_BLAS", "").strip() or "1"
if _setting not in ("0", "1"):
    raise ValueError(f"KERNELOPS_BLAS must be 0 or 1, not {_setting!r}")
if native.extension and _setting == "1":
    native.extension.set_blas_callback(multiply)
