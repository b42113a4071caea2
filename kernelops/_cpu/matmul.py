"""The matrix product of any two arrays. What a kernel cannot read is converted a tile at a time."""

import itertools
import math
from typing import Any

import numpy as np

from .._types import Array, Int8Matrix, Shape, Target, accumulator, is_half
from . import int8_panels, native, panels
from .arrays import deliver, destination
from .fork_guard import without_fork
from .int8_panels import Int8Panels
from .memory import allocate, contiguous, is_contiguous, tiles
from .panels import Panels
from .panels import pack as pack

# Up to four tiles are alive at once. A square float32 tile has enough arithmetic to hide its copy.
_TILE_BYTES = 1 << 20
# The axes of the whole problem are those of the batch, and then these.
_M, _K, _N = -3, -2, -1


def pack_int8(matrix: Int8Matrix) -> Int8Matrix | Int8Panels:
    return int8_panels.pack(matrix) if matrix.values.size else matrix


def try_native(
    a: object, b: object, transpose_a: object, adjoint_a: object, out: object
) -> Array | None:
    if isinstance(b, Int8Panels):
        return b.multiply(a, out) if transpose_a is adjoint_a is False else None
    if isinstance(b, Panels):
        return native.kernels.matmul_panels(a, b.array, b.columns, transpose_a, adjoint_a, out)
    return native.kernels.matmul(a, b, transpose_a, False, adjoint_a, False, out)


def matmul(
    a: Array, b: Array | Panels | Int8Panels, target: Target, conjugates: tuple[bool, bool]
) -> Array:
    result = destination(target, a, b if isinstance(b, np.ndarray) else None, any_strides=True)
    if result.size == 0 or a.shape[-1] == 0:
        result.fill(0)
    # Another library's array reaches this path only to be viewed, so a kernel may read it now.
    elif any(conjugates) or try_native(a, b, False, False, result) is None:
        _convert_and_multiply(a, b, result, *conjugates)
    return deliver(result, target)


def _convert_and_multiply(
    a: Array, b: Array | Panels | Int8Panels, c: Array, conjugate_a: bool, conjugate_b: bool
) -> None:
    if isinstance(b, Int8Panels) and c.dtype == np.float32 and _multiply_rows(a, b, c):
        return
    if isinstance(b, np.ndarray) and b.ndim == 1:
        b, c = b[:, np.newaxis], c[..., np.newaxis]
    if a.ndim == 1:
        a, c = a[np.newaxis], c[..., np.newaxis, :]
    working = accumulator(c.dtype)
    # The kernel reads one operand in half precision. With the other in float32, so is the result.
    second: _Operand | _PackedOperand
    if not isinstance(b, np.ndarray):
        a_dtype, second = working, _PackedOperand(b, working)
    else:
        a_dtype = _read_as(a.dtype, working) if a.size > b.size else working
        b_dtype = working if a.size > b.size else _read_as(b.dtype, working)
        second = _Operand(b, conjugate_b, b_dtype, c.ndim, (_K, _N))
    with np.errstate(all="ignore"):
        _multiply_tiles(_Operand(a, conjugate_a, a_dtype, c.ndim, (_M, _K)), second, c, working)


def _multiply_rows(a: Array, b: Int8Panels, c: Array) -> bool:
    """Run the int8 kernel on contiguous copies of a's rows. Return False if it declines."""
    for _, index in tiles(a.shape[:-1], max(4 * _TILE_BYTES // (c.itemsize * max(b.shape)), 16)):
        if (rows := b.multiply(contiguous(a[index], c.dtype), None)) is None:
            return False
        c[index] = rows
    return True


class _Operand:
    def __init__(
        self, array: Array, conjugate: bool, dtype: np.dtype[Any], ndim: int, axes: tuple[int, int]
    ) -> None:
        array = array[(np.newaxis,) * (ndim - array.ndim)]
        # A batch that repeats one matrix is converted once.
        array = array[tuple(slice(None) if step else slice(1) for step in array.strides[:-2])]
        self.array, self.conjugate, self.dtype = array, conjugate, dtype
        # For each axis of the array, the axis of the problem, or None where the array broadcasts.
        self.axes = [*(x if array.shape[x] > 1 else None for x in range(ndim - 2)), *axes]
        self.is_copied = not self._is_readable()
        self._last: tuple[tuple[slice, ...], Array] | None = None

    def _is_readable(self) -> bool:
        array = self.array
        if array.dtype != self.dtype or not array.flags.aligned:
            return False
        matrix = array[(0,) * (array.ndim - 2)]
        if not _has_kernel(self.dtype):  # NumPy would copy any other layout whole.
            return matrix.flags.forc and not self.conjugate
        steps = [step for step, size in zip(matrix.strides, matrix.shape, strict=True) if size > 1]
        return not steps or self.dtype.itemsize in steps

    def tile(self, ranges: tuple[slice, ...]) -> Array:
        index = tuple(slice(None) if axis is None else ranges[axis] for axis in self.axes)
        if not self.is_copied:
            return self.array[index]
        if self._last is None or self._last[0] != index:
            self._last = None
            self._last = index, self._copy(self.array[index])
        return self._last[1]

    def _copy(self, part: Array) -> Array:
        """Keep the memory order of the last two axes, since a transposing copy is slow."""
        if abs(part.strides[-1]) > abs(part.strides[-2]) > 0:
            part = contiguous(part.swapaxes(-1, -2), self.dtype).swapaxes(-1, -2)
        else:
            part = contiguous(part, self.dtype)
        return part.conj() if self.conjugate and not _has_kernel(self.dtype) else part


class _PackedOperand:
    conjugate = False
    axes = (_K, _N)

    def __init__(self, packed: Panels | Int8Panels, working: np.dtype[Any]) -> None:
        self._packed, self._working = packed, working
        is_read = _has_kernel(working) and _read_as(packed.dtype, working) == packed.dtype
        self.is_copied = isinstance(packed, Int8Panels) or not is_read

    def tile(self, ranges: tuple[slice, ...]) -> Array | Panels:
        if isinstance(self._packed, Int8Panels):
            return self._packed.unpack(self._working, ranges[_K], ranges[_N])
        part = self._packed.part(ranges[_K], ranges[_N])
        return part.unpack(self._working) if self.is_copied else part


def _has_kernel(dtype: np.dtype[Any]) -> bool:
    return native.isa != "numpy" and (dtype.char in "fdFD" or is_half(dtype))


def _read_as(dtype: np.dtype[Any], working: np.dtype[Any]) -> np.dtype[Any]:
    is_widened = is_half(dtype) and working == np.float32 and _has_kernel(working)
    return dtype if is_widened and dtype.isnative else working


def _tile_sizes(sizes: Shape, buffers: list[list[int]], most: int) -> list[int]:
    """Halve the tile until each buffer fits: its batch first, then its matrices' longer side."""
    tile = list(sizes)

    def elements(axes: list[int]) -> int:
        return math.prod(tile[axis] for axis in axes)

    while buffers and elements(largest := max(buffers, key=elements)) > most:
        batch = [axis for axis in largest[:-2] if tile[axis] > 1]
        axis = batch[0] if batch else max(largest[-2:], key=tile.__getitem__)
        tile[axis] = (tile[axis] + 1) // 2
        if axis == _N and tile[axis] > panels.COLUMNS:
            tile[axis] += -tile[axis] % panels.COLUMNS
    return tile


def _multiply_tiles(
    a: _Operand, b: _Operand | _PackedOperand, c: Array, working: np.dtype[Any]
) -> None:
    sizes = (*c.shape[:-1], a.array.shape[-1], c.shape[-1])
    buffers = [[x for x in one.axes if x is not None] for one in (a, b) if one.is_copied]
    most = _TILE_BYTES // working.itemsize
    tile = _tile_sizes(sizes, buffers, most)
    is_direct = is_contiguous(c, working) and (tile[_K], tile[_N]) == (sizes[_K], sizes[_N])
    if not is_direct or (c.ndim > 2 and tile[_M] < sizes[_M]):
        tile = _tile_sizes(sizes, [*buffers, [*range(c.ndim - 2), _M, _N]], most)
    *batch, rows, depths, columns = (
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(sizes, tile, strict=True)
    )
    for *leading, n in itertools.product(*batch, rows, columns):
        part = c[(*leading, n)]
        total = part if is_contiguous(part, working) else allocate(part.shape, working)
        for k in depths:
            product = total if k is depths[0] else allocate(part.shape, working)
            ranges = (*leading, k, n)
            _multiply(a.tile(ranges), b.tile(ranges), a.conjugate, b.conjugate, product)
            if product is not total:
                total += product
        if total is not part:
            part[...] = total


def _multiply(a: Array, b: Array | Panels, conjugate_a: bool, conjugate_b: bool, c: Array) -> None:
    if c.ndim > 2:  # Both operands may broadcast along the same axis of the batch.
        a = np.broadcast_to(a, c.shape[:-2] + a.shape[-2:])
    if isinstance(b, Panels):
        answer = try_native(a, b, False, False, c)
        assert answer is not None
        return
    if not _has_kernel(c.dtype):
        without_fork(np.matmul, a, b, c)
        return
    stored_a = a.swapaxes(-1, -2) if conjugate_a else a
    stored_b = b.swapaxes(-1, -2) if conjugate_b else b
    answer = native.kernels.matmul(stored_a, stored_b, False, False, conjugate_a, conjugate_b, c)
    assert answer is not None
