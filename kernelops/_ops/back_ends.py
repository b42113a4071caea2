"""What the CPU and the GPU back end both offer. Arguments have been checked by then."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._cpu import elementwise, inverse, matmul, segment
from .._cpu.int8_panels import Int8Panels
from .._cpu.panels import Panels
from .._types import Array, Int8Matrix, Outcomes, Reduction, Shape, Target, Terms


class Elementwise(Protocol):
    def relu(self, x: Array, dtype: np.dtype[Any], out: Array | None) -> Array: ...

    def relu_grad(
        self, grad: Array, features: Array, dtype: np.dtype[Any], out: Array | None
    ) -> Array: ...

    def add(
        self, a: Array, b: Array, shape: Shape, dtype: np.dtype[Any], out: Array | None
    ) -> Array: ...


class Matmul(Protocol):
    def pack(self, b: Array, dtype: np.dtype[Any]) -> tuple[Array | Panels, bool]:
        """A copy of its own, and whether a finite number has become infinite."""

    def pack_int8(self, matrix: Int8Matrix) -> Int8Matrix | Int8Panels:
        """One that stays as it is has no kernel, and is converted for each product."""

    def matmul(
        self,
        a: Array,
        b: Array | Panels | Int8Panels,
        conjugate_a: bool,
        conjugate_b: bool,
        shape: Shape,
        dtype: np.dtype[Any],
        out: Array | None,
    ) -> Array: ...


class Inverse(Protocol):
    """Each operation ends its answer with the condition numbers of a's own batch, in the precision
    that it computed in. A pivot of zero gives infinity. A matrix that is not finite gives NaN,
    there and in its results. No array is empty, and nothing waits. A result lies in `out` only
    where that changes no input, and may be wider than its dtype until it is delivered.
    """

    xp: Any  # NumPy or CuPy

    def readable(self, array: Array, dtype: np.dtype[Any]) -> Array:
        """As `xp` can read it."""

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array: ...

    def matrix_inverse(
        self, a: Array, adjoint: bool, dtype: np.dtype[Any], out: Array | None
    ) -> tuple[Array, Array]: ...

    def matrix_solve(
        self, a: Array, b: Array, adjoint: bool, target: Target
    ) -> tuple[Array, Array]:
        """`b` has at least two axes."""

    def slogdet(self, a: Array, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]: ...


class Arrays(Protocol):
    """What a segment reduction does with a device's arrays, apart from its kernels."""

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        """``data[indices]`` in C order. It is `data` itself where that will do."""

    def put(self, table: Array, used: Array, rows: Array) -> None: ...

    def flatten(self, data: Array, axes: int) -> Terms:
        """The same rows along one axis, where the first `axes` axes of `data` count them."""

    def column_tiles(self, rows: int, row_shape: Shape, cost: int) -> Iterator[tuple[slice, ...]]:
        """Parts of a row, so small that `cost` bytes for each number keep to the scratch memory."""

    def destination(self, target: Target, *inputs: Array | None) -> Array:
        """The target's `out` if a kernel can write it while it reads `inputs`, else a new array."""

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array: ...


class CheckedIds(Protocol):
    """The segment of each of `count` rows. It sorts them, once, when a kernel gains from that."""

    xp: Any  # NumPy or CuPy
    arrays: Arrays
    source: Array  # an array on their device
    count: int
    segments: int
    offsets: Array | None  # if it was made from those
    is_sparse: bool  # So many segments are empty that `compact` pays.
    is_kept: bool  # It belongs to a `Segments`.

    @classmethod
    def borrow(cls, ids: Array, segments: int, is_sorted: bool = False) -> Self:
        """A view for one call. It neither copies nor sorts the ids."""

    @classmethod
    def copy(cls, ids: Array, segments: int | None) -> Self | None:
        """For many calls. This and the next return None if their argument breaks a rule."""

    @classmethod
    def copy_offsets(cls, offsets: Array) -> Self | None: ...

    @property
    def keys(self) -> Array:
        """The ids as the kernels read them. A negative one drops its row."""

    def compact(self) -> tuple[Array, Self]:
        """The segments that have rows, and ids that count only those."""

    def sizes(self) -> Array:
        """It may be their own array, which no caller of ours must get."""

    def protect(self) -> None:
        """After a use: keep their memory until the current stream has passed that."""

    def has_empty_segment(self) -> bool: ...

    def drops_rows(self) -> bool: ...

    def fast_path(self, outcomes: Outcomes, *arguments: Any) -> Array | None:
        """It takes data, indices, weights, skipna and ddof unchecked, and answers or declines."""

    def run_kernel(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        """It answers at least for a basic reduction of contiguous data in the result's dtype, and
        for an average of contiguous integers. The fill of a sum is 0, and that of a product 1."""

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


# By the type of the first array. The first call on a GPU takes the slow path, which adds CuPy's.
FAST_PATHS: dict[type, FastPath] = {}


class BackEnd(NamedTuple):
    elementwise: Elementwise
    inverse: Inverse
    matmul: Matmul
    ids: type[CheckedIds]


CPU = BackEnd(elementwise, inverse, matmul, segment.CheckedIds)


def gpu() -> BackEnd:
    """This imports CuPy."""
    from .._gpu import elementwise, fast_path, inverse, matmul, segment

    FAST_PATHS[fast_path.ARRAY] = fast_path
    return BackEnd(elementwise, inverse, matmul, segment.CheckedIds)
