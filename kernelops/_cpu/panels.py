"""The layout of a packed matrix: panels of 16 columns, each of which is one run of memory."""

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Shape
from . import bfloat16, native
from .memory import allocate, contiguous, tiles

COLUMNS = 16
# With fewer columns, dot products along k keep more lanes busy.
_MIN_COLUMNS = 2 * COLUMNS
# Padding may add 10% to a matrix, or any amount while the padded matrix has at most 2**14 elements.
_MAX_PADDING, _SMALL_ELEMENTS = 0.1, 1 << 14
# What the kernel cannot read is converted this many elements at a time.
_TILE_ELEMENTS = 1 << 17


class Panels(NamedTuple):
    """Column j of the matrix is ``array[j // 16, :, j % 16]``."""

    array: Array
    columns: int
    nbytes: int = 0  # with the padding

    @property
    def shape(self) -> Shape:
        return self.array.shape[1], self.columns

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def part(self, rows: slice, columns: slice) -> "Panels":
        start, stop, _ = columns.indices(self.columns)
        assert start % COLUMNS == 0
        return Panels(self.array[start // COLUMNS : -(-stop // COLUMNS), rows], stop - start)

    def unpack(self, dtype: np.dtype[Any]) -> Array:
        matrix = allocate(self.shape, self.dtype)
        whole, rest = divmod(self.columns, COLUMNS)
        target = matrix[:, : whole * COLUMNS].reshape(len(matrix), whole, COLUMNS)
        target[...] = self.array[:whole].swapaxes(0, 1)
        matrix[:, whole * COLUMNS :] = self.array[-1, :, :rest]
        return matrix.astype(dtype, copy=False)


def pack(b: Array, dtype: np.dtype[Any]) -> tuple[Array | Panels, bool]:
    """Return a copy in the best layout, and whether a finite number became infinite."""
    (k, n), count = b.shape, -(-b.shape[1] // COLUMNS)
    padded = count * COLUMNS * _padded_rows(k, dtype.itemsize)
    wastes_little = padded <= max((1 + _MAX_PADDING) * b.size, _SMALL_ELEMENTS)
    has_kernel = native.isa != "numpy" and (dtype.char in "efd" or bfloat16.matches(dtype))
    if not (has_kernel and wastes_little and k and n >= _MIN_COLUMNS):
        return _copy(b, dtype, along_k=n < _MIN_COLUMNS)
    memory, has_overflowed = as_panels(b, dtype)
    return Panels(memory[:, :k], n, memory.nbytes), has_overflowed


def as_panels(b: Array, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    """Return the panels with their rows of padding, and whether a finite number became infinite."""
    k, n = b.shape
    memory = allocate((-(-n // COLUMNS), _padded_rows(k, dtype.itemsize), COLUMNS), dtype)
    if (has_overflowed := native.kernels.pack_panels(b, memory[:, :k], n)) is None:
        has_overflowed = _convert_and_pack(b, Panels(memory[:, :k], n))
    return memory, has_overflowed


def _padded_rows(k: int, itemsize: int) -> int:
    """An odd number of cache lines keeps the panels of a tile out of each other's cache sets."""
    rows_per_line = 2 if itemsize == 2 else 1
    return k if k < 64 else (-(-k // rows_per_line) | 1) * rows_per_line


def _convert_and_pack(b: Array, panels: Panels) -> bool:
    (k, n), has_overflowed = b.shape, False
    width = min(n, max(_TILE_ELEMENTS // k // COLUMNS, 16) * COLUMNS)
    height = _TILE_ELEMENTS // width
    for row in range(0, k, height):
        for column in range(0, n, width):
            index = slice(row, row + height), slice(column, column + width)
            part, (tile, overflowed) = panels.part(*index), _cast(b[index], panels.dtype)
            tile = contiguous(tile, tile.dtype)
            if native.kernels.pack_panels(tile, part.array, part.columns) is None:  # No compiler.
                tile = np.pad(tile, [(0, 0), (0, -part.columns % COLUMNS)])
                part.array[...] = tile.reshape(len(tile), -1, COLUMNS).swapaxes(0, 1)
            has_overflowed |= overflowed
    return has_overflowed


def _copy(b: Array, dtype: np.dtype[Any], along_k: bool) -> tuple[Array, bool]:
    result = allocate(b.shape[::-1], dtype).T if along_k else allocate(b.shape, dtype)
    has_overflowed = False
    for _, index in tiles(b.shape, _TILE_ELEMENTS) if b.size else ():
        result[index], overflowed = _cast(b[index], dtype)
        has_overflowed |= overflowed
    return result, has_overflowed


def _cast(array: Array, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    if array.dtype == dtype:
        return array, False
    if array.dtype == np.float32 and dtype.itemsize == 2 and native.isa != "numpy":
        return _narrow(array, dtype)
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if dtype.kind not in "fV" or array.dtype.kind == "b":
            return result, False
        return result, bool((np.isinf(result) & np.isfinite(array)).any())


def _narrow(floats: Array, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    """Round to half precision by packing as one panel: NumPy's cast takes ten times as long."""
    rows = np.empty((-(-floats.size // COLUMNS), COLUMNS), np.float32)
    rows[-1] = 0
    rows.reshape(-1)[: floats.size].reshape(floats.shape)[...] = floats
    panel = np.empty((1, *rows.shape), dtype)
    has_overflowed = native.kernels.pack_panels(rows, panel, COLUMNS)
    assert has_overflowed is not None
    return panel.reshape(-1)[: floats.size].reshape(floats.shape), has_overflowed
