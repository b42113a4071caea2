"""What the CPU and the GPU back end both offer. Arguments have been checked by then."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from .._cpu import elementwise, inverse, matmul, segment
from .._cpu.panels import Panels
from .._types import Array, Reduction, Shape, Target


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


class BackEnd(NamedTuple):
    elementwise: Elementwise
    matmul: Matmul
    inverse: Inverse
    segment: Segment


CPU = BackEnd(elementwise, matmul, inverse, segment)


def gpu() -> BackEnd:
    """This imports CuPy."""
    from .._gpu import elementwise, inverse, matmul, segment

    return BackEnd(elementwise, matmul, inverse, segment)
