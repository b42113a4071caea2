"""Compiles a kernel at its first use, and launches it on the current stream."""

import functools
from typing import Any

import cupy
import numpy as np

from . import catalog

BLOCK = 256
MOST_BLOCKS = 1 << 22
# The letter of each dtype in the names of cuBLAS and cuSOLVER.
PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}


def launch(name: str, threads: int, *arguments: Any) -> None:
    """Each argument is an array, an int (0 for a null pointer) or a float: never a bool.

    Kernels stride over their work, so `threads` affects the speed alone. With 0 nothing runs.
    """
    if threads:
        blocks = (threads + BLOCK - 1) // BLOCK
        _kernel(name)((blocks if blocks < MOST_BLOCKS else MOST_BLOCKS,), (BLOCK,), arguments)


@functools.cache
def c_type(dtype: np.dtype[Any]) -> str:
    return catalog.C_TYPES[dtype.name]


@functools.cache
def _kernel(name: str) -> Any:
    # CuPy compiles it again for each further device.
    code = catalog.source(catalog.FILE_OF[name])
    module = cupy.RawModule(code=code, options=catalog.OPTIONS, name_expressions=[name])
    return module.get_function(name)
