"""What the CPU and the GPU back end both offer. Arguments have been checked by then."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._cpu import elementwise, inverse, keys, matmul, segment
from .._cpu.panels import Panels
from .._types import Array, Order, Reduction, Shape, Target, Terms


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
        """A copy of its own, and whether a finite number is known to have become infinite."""

    def matmul(
        self,
        a: Array,
        b: Array | Panels,
        conjugate_a: bool,
        conjugate_b: bool,
        shape: Shape,
        dtype: np.dtype[Any],
        out: Array | None,
    ) -> Array: ...


class Inverse(Protocol):
    def matrix_inverse(
        self, a: Array, adjoint: bool, dtype: np.dtype[Any], out: Array | None, check: bool
    ) -> tuple[Array, tuple[int, bool, float] | None]: ...


class Segment(Protocol):
    def reduce_sorted(
        self,
        reduction: Reduction,
        data: Array,
        indices: Array | None,
        ids: Array,
        weights: Array | None,
        target: Target,
    ) -> Array: ...

    def reduce_unsorted(
        self, reduction: Reduction, data: Array, ids: Array, target: Target
    ) -> Array: ...

    def sparse_gradient(
        self,
        reduction: Reduction,
        grad: Array,
        indices: Array,
        ids: Array,
        weights: Array | None,
        target: Target,
    ) -> Array: ...

    def rank_ids(self, ids: Array, limit: int) -> tuple[Array, Array]: ...

    def add_rows(self, table: Array, used: Array, rows: Array, scale: float) -> None: ...


class Keys(Protocol):
    """The ids of a `Segments`. A method that returns None has no kernel for its arguments."""

    xp: Any  # NumPy or CuPy
    source: Array  # an array on their device
    count: int
    segments: int

    @property
    def keys(self) -> Array:
        """The ids, with -1 for each row to drop."""

    @property
    def compact(self) -> "tuple[Array, Keys] | None": ...

    def reduce_ordinary(
        self, reduction: Reduction, data: Any, indices: Any, skipna: bool, fill: Any
    ) -> Array | None:
        """`data` holds floats and has an axis. Nothing else is checked, so it may decline."""

    def sizes(self) -> Array: ...

    def reduce(self, reduction: Reduction, terms: Terms, target: Target) -> Array | None:
        """It answers for basic terms in the result's dtype. A sum's fill must be 0."""

    def expand(self, rows: Array, fill: Any, out: Array | None = None) -> Array: ...

    def normalise(self, divides: bool, x: Array, table: Array, overwrites: bool) -> Array | None:
        """``x / table[keys]``, or else ``exp(x - table[keys])``. A dropped row gives zeros."""

    def dots(self, data: Array, indices: Array | None, table: Array, shape: Shape) -> Array | None:
        """``data[indices] * table[keys]``, summed over the last axes to leave `shape`."""

    def column_tiles(self, row_shape: Shape, bytes_per_number: int) -> Iterator[tuple[slice, ...]]:
        """Parts of a row, so small that temporaries of all rows keep to the scratch memory."""

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array: ...

    def take(self, data: Array, indices: Array | None, dtype: np.dtype[Any]) -> Array:
        """``data[indices]`` in C order. It is `data` itself where that will do."""

    def deliver(self, result: Array, dtype: np.dtype[Any], out: Array | None) -> Array: ...


class KeyMaker(Protocol):
    """Each returns None if its argument breaks a rule."""

    def prepare(self, ids: Array, segments: int | None) -> Keys | None: ...

    def prepare_offsets(self, offsets: Array) -> Keys | None: ...


class FastPath(Protocol):
    """For a GPU, what the native entry points are for the CPU: each takes a public function's
    arguments unchecked, and answers or declines. If it declines, `out` is unchanged."""

    def map(self, operator: str, a: Any, b: Any, out: Any) -> Array | None: ...

    def matmul(
        self, a: Any, b: Any, transpose_a: Any, transpose_b: Any, out: Any
    ) -> Array | None: ...

    def reduce(
        self,
        reduction: Reduction,
        order: Order,
        data: Any,
        rows: Any,
        keys: Any,
        segments: Any,
        weights: Any,
        fill: Any,
        out: Any,
        check: bool,
    ) -> Array | None: ...


# By the type of the first array. The first call on a GPU takes the slow path, which adds CuPy's.
FAST_PATHS: dict[type, FastPath] = {}


class BackEnd(NamedTuple):
    elementwise: Elementwise
    inverse: Inverse
    keys: KeyMaker
    matmul: Matmul
    segment: Segment


CPU = BackEnd(elementwise, inverse, keys, matmul, segment)


def gpu() -> BackEnd:
    """This imports CuPy."""
    from .._gpu import elementwise, fast_path, inverse, keys, matmul, segment

    FAST_PATHS[fast_path.ARRAY] = fast_path
    return BackEnd(elementwise, inverse, keys, matmul, segment)
