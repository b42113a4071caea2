"""What the CPU and the GPU back end both offer. Arguments have been checked by then."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._cpu import arrays, elementwise, inverse, matmul, segment
from .._cpu.int8_panels import Int8Panels
from .._cpu.panels import Panels
from .._types import Array, Int8Matrix, Outcomes, Reduction, Shape, Target, Terms


class Arrays(Protocol):
    """What the operations do with a device's arrays, apart from their kernels."""

    xp: Any  # NumPy or CuPy

    def readable(self, array: Array, dtype: np.dtype[Any]) -> Array:
        """Return `array` in a form that `xp` can read."""

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        """``data[indices]`` in C order. It is `data` itself where that will do."""

    def put(self, table: Array, used: Array, rows: Array) -> None: ...

    def flatten(self, data: Array, axes: int) -> Terms:
        """Merge the first `axes` axes of `data` into one axis of rows."""

    def column_tiles(self, rows: int, row_shape: Shape, cost: int) -> Iterator[tuple[slice, ...]]:
        """Split the columns into tiles that fit the scratch memory, at `cost` bytes a number."""

    def destination(self, target: Target, *inputs: Array | None) -> Array:
        """The target's `out` if a kernel can write it while it reads `inputs`, else a new array."""

    def deliver(self, result: Array, target: Target) -> Array:
        """Return `result` in the target's `out`, or else in its dtype and in C order."""


class Elementwise(Protocol):
    def relu(self, x: Array, target: Target) -> Array: ...

    def relu_grad(self, grad: Array, features: Array, target: Target) -> Array: ...

    def add(self, a: Array, b: Array, target: Target) -> Array: ...


class Matmul(Protocol):
    def pack(self, b: Array, dtype: np.dtype[Any]) -> tuple[Array | Panels, bool]:
        """Return a packed copy of `b`, and whether a finite number has become infinite."""

    def pack_int8(self, matrix: Int8Matrix) -> Int8Matrix | Int8Panels:
        """Return the kernel's layout, or `matrix` if each product has to dequantize it."""

    def matmul(
        self,
        a: Array,
        b: Array | Panels | Int8Panels,
        target: Target,
        conjugates: tuple[bool, bool],
    ) -> Array: ...


class Inverse(Protocol):
    """The last item of each result has the condition number of each matrix of `a`, in the working
    precision. A zero pivot gives infinity. A matrix that is not finite gives NaN, there and in its
    results. No array is empty, and no call waits for a GPU. `out` is written only where that
    changes no input, and a result may be wider than its dtype until `deliver` casts it.
    """

    def matrix_inverse(self, a: Array, adjoint: bool, target: Target) -> tuple[Array, Array]: ...

    def matrix_solve(
        self, a: Array, b: Array, adjoint: bool, target: Target
    ) -> tuple[Array, Array]:
        """`b` has at least two axes."""

    def slogdet(self, a: Array, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]: ...


class CheckedIds(Protocol):
    """The segment id of each of `count` rows. The ids are sorted once, if a kernel needs it."""

    xp: Any  # NumPy or CuPy
    arrays: Arrays
    source: Array  # an array on their device
    count: int
    segments: int
    offsets: Array | None  # None unless `copy_offsets` made these ids
    is_sparse: bool  # So many segments are empty that `compact` pays.
    is_kept: bool  # It belongs to a `Segments`.

    @classmethod
    def borrow(cls, ids: Array, segments: int, is_sorted: bool = False) -> Self:
        """Wrap the ids for one call, without copying or sorting them."""

    @classmethod
    def copy(cls, ids: Array, segments: int | None) -> Self | None:
        """Copy the ids for many calls. This and `copy_offsets` return None for bad input."""

    @classmethod
    def copy_offsets(cls, offsets: Array) -> Self | None: ...

    @property
    def keys(self) -> Array:
        """The ids as the kernels read them. A negative one drops its row."""

    def compact(self) -> tuple[Array, Self]:
        """Return the non-empty segments, and the ids renumbered among those segments."""

    def sizes(self) -> Array:
        """Return the rows in each segment. The array may be cached, so give users a copy."""

    def protect(self) -> None:
        """Keep the ids' memory alive until the current stream's queued work has run."""

    def has_empty_segment(self) -> bool: ...

    def drops_rows(self) -> bool: ...

    def fast_path(self, outcomes: Outcomes, *arguments: Any) -> Array | None:
        """Reduce unchecked (data, indices, weights, skipna, ddof), or return None."""

    def run_kernel(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        """Run a kernel, or return None. It never declines a basic reduction of contiguous data in
        the result's dtype, or an average of contiguous integers. The fill of a sum is 0, and that
        of a product 1."""

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array: ...


class FastPath(Protocol):
    """For a GPU, what the native entry points are for the CPU: each takes a public function's
    arguments unchecked, and answers or declines. If it declines, `out` is unchanged."""

    def map(self, operator: str, a: Any, b: Any, out: Any) -> Array | None: ...

    def matmul(
        self, a: Any, b: Any, transpose_a: Any, transpose_b: Any, out: Any
    ) -> Array | None: ...

    @property
    def segment_reduction(self) -> Callable[..., Array | None]: ...


# Keyed by the first array's type. The first call on a GPU takes the slow path, which adds CuPy's.
FAST_PATHS: dict[type, FastPath] = {}


class BackEnd(NamedTuple):
    arrays: Arrays
    elementwise: Elementwise
    inverse: Inverse
    matmul: Matmul
    ids: type[CheckedIds]


CPU = BackEnd(arrays, elementwise, inverse, matmul, segment.CheckedIds)


def gpu() -> BackEnd:
    """Import CuPy, register its fast path, and return the GPU's back end."""
    from .._gpu import arrays, elementwise, fast_path, inverse, matmul, segment

    FAST_PATHS[fast_path.ARRAY] = fast_path
    return BackEnd(arrays, elementwise, inverse, matmul, segment.CheckedIds)
