"""The rows of a segment reduction, in any layout: gathered and weighted a tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._types import MAX, MEAN, MIN, PROD, SQRT_N, SUM, Array, Reduction
from . import bfloat16
from .memory import tiles

TILE_ELEMENTS = 1 << 16
UFUNCS: dict[Reduction, np.ufunc] = {
    SUM: np.add,
    MEAN: np.add,
    SQRT_N: np.add,
    PROD: np.multiply,
    MAX: np.maximum,
    MIN: np.minimum,
}


@dataclass(frozen=True)
class Rows:
    """``data[indices] * weights / divisors``, where the first `axes` axes of `data` count rows."""

    data: Array
    axes: int = 1
    indices: Array | None = None
    weights: Array | None = None
    divisors: Array | None = None

    @property
    def count(self) -> int:
        return (
            math.prod(self.data.shape[: self.axes]) if self.indices is None else len(self.indices)
        )

    @property
    def width(self) -> int:
        return math.prod(self.data.shape[self.axes :])

    def in_order(self, order: Array) -> "Rows":
        indices = order if self.indices is None else self.indices[order]
        factors = (None if x is None else x[order] for x in (self.weights, self.divisors))
        return Rows(self.data, self.axes, indices, *factors)

    def matrices(self, whole: bool = False) -> Iterator[tuple[int, Array]]:
        """Each tile's first row, and its rows flattened. With `whole`, a view is one tile."""
        data, width = self.data, self.width
        step = max(TILE_ELEMENTS // width, 1)
        if self.indices is None:
            is_view = data.flags.c_contiguous or (self.axes == 1 and data.ndim <= 2)
            is_view = is_view and self.weights is None
            for start, index in tiles(
                data.shape[: self.axes], data.size if whole and is_view else step
            ):
                values = widened(data[index].reshape(-1, width))
                yield start, self._weigh(values, slice(start, start + len(values)))
            return
        for start in range(0, len(self.indices), step):
            part = slice(start, start + step)
            values = widened(self._gather(private(self.indices[part])).reshape(-1, width))
            yield start, self._weigh(values, part)

    def _weigh(self, values: Array, part: slice) -> Array:
        if self.weights is not None:
            values = self._scale(np.multiply, values, widened(self.weights[part]))
        if self.divisors is not None:
            values = self._scale(np.divide, values, self.divisors[part])
        return values

    def _gather(self, indices: Array) -> Array:
        data = self.data
        if self.axes > 1:
            return data[np.unravel_index(indices, data.shape[: self.axes])]
        # `take` is faster, but would first copy the whole of any other layout.
        return (
            data.take(indices, 0)
            if data.flags.c_contiguous and data.flags.aligned
            else data[indices]
        )

    @staticmethod
    def _scale(ufunc: np.ufunc, values: Array, factors: Array) -> Array:
        dtype = np.result_type(values.dtype, factors.dtype)
        if dtype.kind in "fc":
            dtype = np.promote_types(dtype, np.float64)
        return by_parts(ufunc, values.astype(dtype, copy=False), factors[:, np.newaxis])


def widened(array: Array) -> Array:
    return array.astype(np.float32) if bfloat16.matches(array.dtype) else array


def private(ids: Array) -> Array:
    """A copy that is safe to index with.

    NumPy checks indices, and then reads them again. It goes out of bounds if another thread has
    changed one in between.
    """
    return ids.copy()


def by_parts(ufunc: np.ufunc, values: Array, reals: Array) -> Array:
    """Complex arithmetic would turn an infinite part into NaN in the other."""
    result = np.empty_like(values)
    ufunc(values.real, reals, out=result.real)
    if values.dtype.kind == "c":
        ufunc(values.imag, reals, out=result.imag)
    return result
