"""Weights that are laid out once for many products."""

from __future__ import annotations

from pickle import UnpicklingError
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._cpu import bfloat16
from .._cpu.int8_panels import Int8Panels
from .._cpu.panels import Panels
from .._types import INT8_BLOCK, Array, Int8Matrix, Shape
from .device import back_end, home_stream_of, on_host
from .inputs.arrays import as_array, position
from .inputs.labels import Labels, labels_of
from .inputs.pickles import check_state
from .inputs.scalars import as_flag, dtype_named, name_of_dtype
from .quantization import quantize
from .slow_path import slow_path

Stored: TypeAlias = Array | Panels | Int8Matrix | Int8Panels
_INT8, _FLOAT32 = np.dtype(np.int8), np.dtype(np.float32)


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

    __slots__ = ("__weakref__", "_home", "_labels", "_stored")
    __module__ = "kernelops"  # Pickles hold this name.
    _stored: Stored
    _labels: Labels  # of its rows

    def __init__(
        self, b: ArrayLike, transpose: bool | np.bool_ = False, dtype: DTypeLike | None = None
    ) -> None:
        self._store(_pack(b, transpose, dtype))
        self._labels = labels_of(b)[1:] if transpose else labels_of(b)[:1]

    def _store(self, stored: Stored) -> None:
        self._stored = stored
        self._home = home_stream_of(stored[0] if isinstance(stored, tuple) else stored)

    def _protect(self) -> None:
        """Keep the matrix's memory alive until the current stream's queued work has run."""
        if self._home:
            self._home.protect(self)

    @property
    def shape(self) -> Shape:
        """(k, n), after any transposition."""
        return self._stored.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """How the numbers are stored."""
        return _INT8 if isinstance(self._stored, Int8Matrix | Int8Panels) else self._stored.dtype

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self._stored.nbytes

    def unpack(self) -> Array:
        """Return the matrix that a product uses, as a new array. Rounded weights give float32."""
        stored = self._stored
        if isinstance(stored, Panels | Int8Matrix | Int8Panels):
            with back_end(b=stored[0]):
                matrix = stored.unpack(stored.dtype)
        else:
            matrix = stored.copy()
        self._protect()
        return matrix

    def __repr__(self) -> str:
        return f"<PackedMatrix {self.shape[0]} x {self.shape[1]}, {name_of_dtype(self.dtype)}>"

    def __array__(self, *arguments: object, **options: object) -> Array:
        raise TypeError("a PackedMatrix is only for the b of kernelops.matmul; call its unpack()")

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the plain matrix, so that loading needs neither our layout nor ml_dtypes."""
        labels = {"labels": self._labels} if self._labels else {}
        stored = self._stored.plain() if isinstance(self._stored, Int8Panels) else self._stored
        if isinstance(stored, Int8Matrix):
            return {"values": stored.values, "scales_of_128": stored.scales, **labels}
        matrix, is_bfloat16 = self.unpack(), bfloat16.matches(self.dtype)
        bits = matrix.view(np.uint16) if is_bfloat16 else matrix
        return {"matrix": bits, "bfloat16": is_bfloat16, **labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_state(state, "PackedMatrix", {"matrix", "bfloat16"}, {"values", "scales_of_128"})
        self._labels = state.get("labels", ())
        if "values" in state:
            with back_end(b=state["values"]) as kernels:
                self._store(kernels.matmul.pack_int8(_unpickled_int8(state)))
            return
        matrix = state["matrix"].view(bfloat16.dtype()) if state["bfloat16"] else state["matrix"]
        self._store(_pack(matrix, False, None))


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
        A finite number that would become infinite is an `OverflowError`. "int8" rounds floats to
        255 steps, with a scale for each 128 rows of a column, and makes products faster still.
        NaN and infinity are then a `ValueError`, and so that integers are never rounded, those of
        another type than int8 are a `TypeError`.

    Notes
    -----
    From 16,384 numbers on, a packed matrix takes at most 1.1 times their memory. Integers, complex
    numbers, a matrix on a GPU, one with under 32 columns, and one that would grow by over 10% if
    its width were padded to a multiple of 16 are kept as a plain copy, and gain nothing.

    A product has the dtype that the plain matrix would give. Its rounding error is that of a `b` in
    C order, which can be 3 times that with `transpose_b`.

    A product with int8 weights rounds the numbers of `a`, the activations, to 16 bits. Against the
    exact product with ``unpack()``, the relative error is under 1e-4, also if all activations of a
    row share a large offset. If one of those is near 0 instead, it can reach 2e-3. If one is 1,000
    times its neighbours, it stays under 3e-4, or 1e-2 where that activation's weights are 0. On a
    GPU, without a compiler, and for a float64 `a`, each call converts int8 weights to floats.

    Examples
    --------
    >>> from kernelops import matmul
    >>> w = pack_matrix([[1.0, 2.0], [3.0, 4.0]], dtype="bfloat16")
    >>> matmul(np.float32([1, 10]), w)
    array([31., 42.], dtype=float32)
    """
    return PackedMatrix(b, transpose, dtype)


@slow_path
def _pack(b: ArrayLike, transpose: bool | np.bool_, dtype: DTypeLike | None) -> Stored:
    with back_end(b=b) as kernels:
        matrix = as_array(b, "b")
        if matrix.ndim != 2:
            raise ValueError(f"b must have two axes, but its shape is {matrix.shape}")
        stored_dtype = _stored_dtype(dtype, matrix)
        laid_out = matrix.swapaxes(0, 1) if as_flag(transpose, "transpose") else matrix
        if stored_dtype == _INT8 and matrix.dtype.kind in "fV":
            if (rounded := quantize(laid_out)) is None:
                raise _not_finite(on_host(matrix))
            return kernels.matmul.pack_int8(rounded)
        stored, has_overflowed = kernels.matmul.pack(laid_out, stored_dtype)
        if has_overflowed:
            raise _overflow(on_host(matrix), stored_dtype)
    return stored


def _unpickled_int8(state: dict[str, Any]) -> Int8Matrix:
    values, scales = as_array(state["values"], "values"), as_array(state["scales_of_128"], "scales")
    if values.dtype != _INT8 or values.ndim != 2:
        fault = f"its values are {values.dtype} of shape {values.shape}, and not a matrix of int8"
    elif scales.shape != (shape := (-(-len(values) // INT8_BLOCK), values.shape[1])):
        fault = f"its scales have the shape {scales.shape}, and not {shape}"
    elif scales.dtype != _FLOAT32 or not ((scales >= 0) & (scales < np.inf)).all().item():
        fault = "its scales are not all finite float32 of 0 or more"
    else:
        return Int8Matrix(values, scales)
    raise UnpicklingError(f"this pickle of a PackedMatrix is damaged: {fault}; pack it again")


def _not_finite(b: Array) -> Exception:
    if (is_finite := np.isfinite(b)).all():
        return _overflow(b, _FLOAT32)
    first = int(is_finite.argmin())
    return ValueError(
        f"b{position(first, b.shape)} is {b.flat[first]}, which int8 cannot stand for"
    )


def _overflow(b: Array, dtype: np.dtype[Any]) -> OverflowError:
    with np.errstate(all="ignore"):
        first = int((np.isinf(b.astype(dtype)) & np.isfinite(b)).argmax())
    return OverflowError(
        f"b{position(first, b.shape)} = {b.flat[first]} is too large for {name_of_dtype(dtype)}; "
        "choose a wider dtype, or scale b"
    )


def _stored_dtype(dtype: Any, b: Array) -> np.dtype[Any]:
    if dtype is None or (b.dtype.kind == "c" and name_of_dtype(dtype) == b.dtype.name):
        return np.result_type(b.dtype)
    if b.dtype.kind == "c":
        raise TypeError(f"b is {b.dtype}, which is stored only as it is; leave dtype out")
    if (name := name_of_dtype(dtype)) not in ("float16", "bfloat16", "float32", "float64", "int8"):
        raise TypeError(f"dtype must be float16, bfloat16, float32, float64 or int8, not {dtype!r}")
    if name == "int8" and b.dtype.kind in "iu" and b.dtype != _INT8:
        raise TypeError(
            f"b is {b.dtype}, and only floats are rounded to int8; leave dtype out to keep "
            "its integers exact, or cast b to float32"
        )
    return dtype_named(name)
