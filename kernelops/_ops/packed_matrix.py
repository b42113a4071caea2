"""Weights that are laid out once for many products."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._cpu import bfloat16
from .._cpu.panels import Panels
from .._types import Array, Shape
from .device import back_end
from .inputs.arrays import as_array, position
from .inputs.ids import on_host
from .inputs.labels import Labels, labels_of
from .inputs.pickles import check_state
from .inputs.scalars import as_flag, name_of_dtype
from .slow_path import slow_path


class PackedMatrix:
    """A matrix as `pack_matrix` has laid it out, to be the `b` of `matmul`.

    It owns its numbers and never changes, so threads may share it. One on the CPU can be
    pickled onto any other machine.

    Examples
    --------
    >>> w = pack_matrix([[1, 2], [3, 4], [5, 6]], dtype="float16")
    >>> w.shape, w.dtype, w.nbytes
    ((3, 2), dtype('float16'), 12)
    """

    __slots__ = ("__weakref__", "_labels", "_stored")
    __module__ = "kernelops"  # Pickles hold this name.
    _stored: Array | Panels
    _labels: Labels  # of its rows

    def __init__(
        self, b: ArrayLike, transpose: bool | np.bool_ = False, dtype: DTypeLike | None = None
    ) -> None:
        self._stored = _pack(b, transpose, dtype)
        self._labels = labels_of(b)[1:] if transpose else labels_of(b)[:1]

    @property
    def shape(self) -> Shape:
        """(k, n), after any transposition."""
        return self._stored.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """How the numbers are stored."""
        return self._stored.dtype

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self._stored.nbytes

    def unpack(self) -> Array:
        """Return a new plain array."""
        stored = self._stored
        return stored.unpack(self.dtype) if isinstance(stored, Panels) else stored.copy()

    def __repr__(self) -> str:
        return f"<PackedMatrix {self.shape[0]} x {self.shape[1]}, {name_of_dtype(self.dtype)}>"

    def __array__(self, *arguments: object, **options: object) -> Array:
        raise TypeError("a PackedMatrix is only for the b of kernelops.matmul; call its unpack()")

    def __getstate__(self) -> dict[str, Any]:
        """The plain matrix, so that neither the layout nor ml_dtypes is part of the pickle."""
        matrix, is_bfloat16 = self.unpack(), bfloat16.matches(self.dtype)
        return {
            "matrix": matrix.view(np.uint16) if is_bfloat16 else matrix,
            "bfloat16": is_bfloat16,
            **({"labels": self._labels} if self._labels else {}),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_state(state, "PackedMatrix", {"matrix", "bfloat16"})
        self._labels = state.get("labels", ())
        matrix = state["matrix"].view(bfloat16.dtype()) if state["bfloat16"] else state["matrix"]
        self._stored = _pack(matrix, False, None)


def pack_matrix(
    b: ArrayLike, transpose: bool | np.bool_ = False, dtype: DTypeLike | None = None
) -> PackedMatrix:
    """Copy a matrix into the layout that `matmul` reads fastest, for weights that are used often.

    Parameters
    ----------
    b : array_like
        A matrix of k rows and n columns.
    transpose : bool
        `b` is n x k, as the weight of PyTorch's ``Linear`` is.
    dtype : dtype, optional
        Store the numbers as "float16", "bfloat16", "float32" or "float64". Half precision takes
        half the memory, and half the time where that is read from memory. By default, as they are.
        A finite number that would become infinite is an `OverflowError`.

    Examples
    --------
    >>> from kernelops import matmul
    >>> w = pack_matrix([[1.0, 2.0], [3.0, 4.0]], dtype="bfloat16")
    >>> matmul(np.float32([1, 10]), w)
    array([31., 42.], dtype=float32)
    """
    return PackedMatrix(b, transpose, dtype)


@slow_path
def _pack(b: ArrayLike, transpose: bool | np.bool_, dtype: DTypeLike | None) -> Array | Panels:
    with back_end(b=b) as kernels:
        matrix = as_array(b, "b")
        if matrix.ndim != 2:
            raise ValueError(f"b must have two axes, but its shape is {matrix.shape}")
        stored_dtype = _stored_dtype(dtype, matrix)
        laid_out = matrix.swapaxes(0, 1) if as_flag(transpose, "transpose") else matrix
        stored, has_overflowed = kernels.matmul.pack(laid_out, stored_dtype)
        if has_overflowed:
            raise _overflow(on_host(matrix), stored_dtype)
    return stored


def _overflow(b: Array, dtype: np.dtype[Any]) -> OverflowError:
    with np.errstate(all="ignore"):
        first = int((np.isinf(b.astype(dtype)) & np.isfinite(b)).argmax())
    return OverflowError(
        f"b{position(first, b.shape)} = {b.flat[first]} is too large for {name_of_dtype(dtype)}; "
        "choose a wider dtype, or scale b"
    )


def _stored_dtype(dtype: Any, b: Array) -> np.dtype[Any]:
    if dtype is None:
        return np.result_type(b.dtype)
    if b.dtype.kind == "c":
        if name_of_dtype(dtype) != b.dtype.name:
            raise TypeError(f"b is {b.dtype}, which is stored only as it is; leave dtype out")
        return np.result_type(b.dtype)
    name = name_of_dtype(dtype)
    if name in ("float16", "float32", "float64"):
        return np.dtype(name)
    if name != "bfloat16":
        raise TypeError(f"dtype must be float16, bfloat16, float32 or float64, not {dtype!r}")
    return bfloat16.dtype()
