"""The matrix product."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._cpu import native
from .._cpu.matmul import try_native
from .._types import Array, Int8Matrix, Shape
from .back_ends import FAST_PATHS
from .device import back_end
from .inputs.arrays import as_array, check_out
from .inputs.foreign_types import is_on_gpu
from .inputs.labels import Labels, check_labels, labels_of
from .inputs.scalars import as_flag
from .packed_matrix import PackedMatrix
from .promotion import promote
from .slow_path import slow_path

_Flags: TypeAlias = tuple[object, object]  # an operand's `transpose` and `adjoint`, unchecked


def matmul(
    a: ArrayLike,
    b: ArrayLike | PackedMatrix,
    *,
    transpose_a: bool | np.bool_ = False,
    transpose_b: bool | np.bool_ = False,
    adjoint_a: bool | np.bool_ = False,
    adjoint_b: bool | np.bool_ = False,
    out: Array | None = None,
) -> Array:
    """Multiply the matrices in the last two axes of `a` and `b`. Leading axes broadcast.

    Parameters
    ----------
    a, b : array_like
        A 1-D `a` is a row and a 1-D `b` a column, and that axis is left out of the result.
        float16 and bfloat16 are read as they are, and accumulated in float32.
        `b` may come from `pack_matrix`.
    transpose_a, transpose_b : bool
        Swap the operand's last two axes first. A vector stays as it is.
    adjoint_a, adjoint_b : bool
        Transpose and conjugate the operand first.
    out : ndarray, optional
        Receives the result.

    Notes
    -----
    0 times infinity is NaN. One large product goes to NumPy's BLAS: from about 256 x 400 x 256 with
    AVX-512, and from 128 rows and columns with AVX2. That needs BLAS to use our instruction set and
    our thread count, which must be above 1. A fork of the process waits until such a call has
    ended, because OpenBLAS would deadlock. kernelops cannot do that for a ``@`` of your own.

    Examples
    --------
    >>> matmul([[1.0, 2.0]], [[3.0, 4.0], [5.0, 6.0]], transpose_b=True)
    array([[11., 17.]])
    """
    result = native.kernels.matmul(a, b, transpose_a, transpose_b, adjoint_a, adjoint_b, out)
    if result is not None:
        return result
    if isinstance(b, PackedMatrix) and transpose_b is adjoint_b is False:
        result = try_native(a, b._stored, transpose_a, adjoint_a, out)
        if result is not None:
            return result
    if (fast := FAST_PATHS.get(type(a))) and adjoint_a is adjoint_b is False:
        plain = b._stored if isinstance(b, PackedMatrix) and transpose_b is False else b
        result = fast.matmul(a, plain, transpose_a, transpose_b, out)
    if result is None:
        result = _matmul(a, b, (transpose_a, adjoint_a), (transpose_b, adjoint_b), out)
    if isinstance(b, PackedMatrix):
        b._protect()
    return result


@slow_path
def _matmul(a: Any, b: Any, flags_a: _Flags, flags_b: _Flags, out: Array | None) -> Array:
    device_of_b: object = b
    if isinstance(b, PackedMatrix):
        if any(map(as_flag, flags_b, ("transpose_b", "adjoint_b"))):
            raise ValueError(
                "b is a PackedMatrix, so transpose_b and adjoint_b cannot be set; "
                "use pack_matrix(b, transpose=True)"
            )
        device_of_b = b._stored[0] if isinstance(b._stored, tuple) else b._stored
        if is_on_gpu(a) and not is_on_gpu(device_of_b):
            raise TypeError("a is on a GPU, but b was packed on the CPU; pack a CuPy array")
    with back_end(a=a, b=device_of_b, out=out) as kernels:
        of_a, of_b = labels_of(a), b._labels if isinstance(b, PackedMatrix) else labels_of(b)
        a, conjugate_a = _operand(a, "a", *flags_a)
        second, conjugate_b = (
            (b._stored, False) if isinstance(b, PackedMatrix) else _operand(b, "b", *flags_b)
        )
        shape, dtype = _result_shape(a.shape, second.shape), promote(a.dtype, second.dtype)
        _check_labels(of_a, of_b, any(flags_a), any(flags_b))
        target = check_out(out, shape, dtype)
        if isinstance(second, Int8Matrix):
            second = second.unpack(second.dtype)
        return kernels.matmul.matmul(a, second, target, (conjugate_a, conjugate_b))


def _operand(value: ArrayLike, name: str, transpose: object, adjoint: object) -> tuple[Array, bool]:
    """Return a view with the transposition applied, and whether it is still to be conjugated."""
    transpose = as_flag(transpose, f"transpose_{name}")
    adjoint = as_flag(adjoint, f"adjoint_{name}")
    if transpose and adjoint:
        raise ValueError(f"transpose_{name} and adjoint_{name} cannot both be set")
    array = as_array(value, name, has_axis=True)
    if (transpose or adjoint) and array.ndim > 1:
        array = array.swapaxes(-1, -2)
    return array, adjoint and array.dtype.kind == "c"


def _check_labels(a: Labels, b: Labels, transposes_a: bool, transposes_b: bool) -> None:
    """Compare the labels of the inner axes, and of the batch axes from the last one back."""
    inner_a = a[-2:][:1] if transposes_a else a[-1:]
    inner_b = b[-1:] if transposes_b else b[-2:][:1]
    check_labels(a=inner_a + a[-3::-1], b=inner_b + b[-3::-1])


def _result_shape(a: Shape, b: Shape) -> Shape:
    inner_b, columns = (b[0], ()) if len(b) == 1 else (b[-2], b[-1:])
    if a[-1] != inner_b:
        raise ValueError(
            f"the inner axes of a and b differ, {a[-1]} against {inner_b}: "
            f"after any transposition a is {a} and b is {b}"
        )
    try:
        batch = np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise ValueError(f"the batch axes of a {a[:-2]} and b {b[:-2]} do not broadcast") from None
    return (*batch, *a[-2:-1], *columns)
