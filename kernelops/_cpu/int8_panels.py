"""The layout of int8 weights, which core/gemm.h describes."""

from typing import Any, NamedTuple

import numpy as np

from .._types import INT8_BLOCK, Array, Int8Matrix, Shape
from . import native
from .memory import allocate
from .panels import COLUMNS

# The kernel multiplies a block's integer sum, which is below 2**29, by the scale of its weights.
LARGEST_SCALE = 2.0**98


class Int8Panels(NamedTuple):
    pairs: Array
    scales: Array
    k: int
    n: int
    suits_kernel: bool

    @property
    def shape(self) -> Shape:
        return self.k, self.n

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the dequantized weights."""
        return self.scales.dtype

    @property
    def nbytes(self) -> int:
        return self.pairs.nbytes + self.scales.nbytes

    def multiply(self, a: object, out: object) -> Array | None:
        if not self.suits_kernel:
            return None
        return native.kernels.matmul_int8(a, self.pairs, self.scales, self.k, self.n, out)

    def plain(self, rows: slice = slice(None), columns: slice = slice(None)) -> Int8Matrix:
        """Copy a part out of the panels. It must start at a block and panel boundary."""
        start, stop, _ = rows.indices(self.k)
        pairs = _read(self.pairs, self.n, slice(start // 2, -(-stop // 2)), columns)
        scales = _read(
            self.scales, self.n, slice(start // INT8_BLOCK, -(-stop // INT8_BLOCK)), columns
        )
        values = np.empty((2 * len(pairs), pairs.shape[1]), np.int8)
        values[::2], values[1::2] = pairs.view(np.int8)[:, ::2], pairs.view(np.int8)[:, 1::2]
        return Int8Matrix(values[: stop - start], scales)

    def unpack(
        self, dtype: np.dtype[Any], rows: slice = slice(None), columns: slice = slice(None)
    ) -> Array:
        start, stop, _ = rows.indices(self.k)
        extra = start % INT8_BLOCK
        matrix = self.plain(slice(start - extra, stop), columns).unpack(dtype)
        return matrix[extra:] if extra else matrix


def pack(matrix: Int8Matrix) -> Int8Panels:
    (k, n), (values, scales) = matrix.shape, matrix
    pairs = np.zeros((-(-k // 2), n, 2), np.int8)
    pairs[:, :, 0], pairs[: k // 2, :, 1] = values[::2], values[1::2]
    suits_kernel = bool(scales.max(initial=0) <= LARGEST_SCALE)
    return Int8Panels(_write(pairs.view(np.int16)[..., 0]), _write(scales), k, n, suits_kernel)


def _views(memory: Array, n: int) -> tuple[Array, Array]:
    """View the full panels, as rows x panels x COLUMNS, and the remaining columns."""
    rows, (whole, rest) = (len(memory) - COLUMNS) // n, divmod(n, COLUMNS)
    cut = whole * rows * COLUMNS
    panels = memory[:cut].reshape(whole, rows, COLUMNS).swapaxes(0, 1)
    return panels, memory[cut : rows * n].reshape(rows, rest)


def _write(matrix: Array) -> Array:
    memory = allocate((matrix.size + COLUMNS,), matrix.dtype)
    memory[-COLUMNS:] = 0
    panels, last = _views(memory, matrix.shape[1])
    cut = panels.shape[1] * COLUMNS
    panels[...], last[...] = matrix[:, :cut].reshape(panels.shape), matrix[:, cut:]
    return memory


def _read(memory: Array, n: int, rows: slice, columns: slice) -> Array:
    (panels, last), (start, stop, _) = _views(memory, n), columns.indices(n)
    assert start % COLUMNS == 0
    whole = panels[rows, start // COLUMNS : -(-stop // COLUMNS)]
    parts = [whole.reshape(len(whole), whole.shape[1] * COLUMNS), last[rows]]
    return np.ascontiguousarray(np.concatenate(parts, axis=1)[:, : stop - start])
