"""Rounds a matrix of floats to int8, symmetrically, with a scale for each block along k."""

import sys
from typing import Any

import numpy as np

from .._types import INT8_BLOCK, Array, Int8Matrix
from .inputs.foreign_types import is_on_gpu

_HIGHEST = np.float32(127)
# A larger scale would be rounded to one whose product with 127 is infinite.
_LARGEST_SCALE = np.nextafter(np.finfo(np.float32).max / _HIGHEST, np.float32(0))
# The temporaries of this many numbers stay in L2.
_TILE_NUMBERS = 1 << 16


def quantize(b: Array) -> Int8Matrix | None:
    """Returns None unless all of `b` is finite in float32."""
    xp: Any = sys.modules["cupy"] if is_on_gpu(b) else np
    (k, n), blocks = b.shape, -(-len(b) // INT8_BLOCK)
    values, scales = xp.empty((k, n), np.int8), xp.empty((blocks, n), np.float32)
    columns = _TILE_NUMBERS // INT8_BLOCK if xp is np else n
    with np.errstate(all="ignore"):
        for block in range(blocks if n else 0):  # Without columns, any number of rows is possible.
            for column in range(0, n, columns):
                index = np.s_[
                    block * INT8_BLOCK : (block + 1) * INT8_BLOCK, column : column + columns
                ]
                tile = b[index].astype(np.float32, order="C")
                largest = xp.abs(tile).max(axis=0)
                # The subtraction makes NaN of an infinity, so that the minimum does not hide it.
                scale = xp.minimum(largest / _HIGHEST, _LARGEST_SCALE) + (largest - largest)
                xp.divide(tile, xp.where(scale > 0, scale, np.float32(1)), out=tile)
                # Only a subnormal scale is so coarse that a quotient can pass 127.
                rounded = xp.clip(xp.rint(tile, out=tile), -_HIGHEST, _HIGHEST)
                xp.copyto(values[index], rounded.astype(np.int8))
                xp.copyto(scales[block, index[1]], scale)
    return Int8Matrix(values, scales) if xp.isfinite(scales).all().item() else None
