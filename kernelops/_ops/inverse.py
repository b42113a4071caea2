"""The matrix inverse."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike

from .._cpu import native
from .._cpu.inverse import Answer
from .._types import Array, InverseStatus
from .device import back_end
from .inputs.arrays import as_array, check_out, position
from .inputs.scalars import as_flag
from .slow_path import levels_to_caller, slow_path


class IllConditionedWarning(RuntimeWarning):
    """A matrix is singular to working precision, so its inverse may have no correct digit."""

    __module__ = "kernelops"


def matrix_inverse(
    a: ArrayLike, adjoint: bool | np.bool_ = False, *, out: Array | None = None, check: bool = True
) -> Array:
    """Invert each square matrix in the last two axes of `a`, with partial pivoting.

    Parameters
    ----------
    a : array_like
        Integers give float64. A matrix that holds NaN or infinity gives a matrix of NaN.
    adjoint : bool
        Invert the conjugate transpose.
    out : ndarray, optional
        Receives the result. After a `LinAlgError` its contents are unspecified.
    check : bool
        False spares a GPU the wait for the error and the warning below. The CPU always checks.

    Raises
    ------
    numpy.linalg.LinAlgError
        A pivot is zero.

    Warns
    -----
    IllConditionedWarning
        ``norm(a, 1) * norm(inverse, 1)`` reaches ``1 / eps``.

    Examples
    --------
    >>> matrix_inverse([[1.0, 1.0], [2.0, 4.0]])
    array([[ 2. , -0.5],
           [-1. ,  0.5]])
    """
    answer = native.kernels.matrix_inverse(a, adjoint, out)
    if answer is None:
        return _invert_any(a, adjoint, out, check)
    return answer[0] if answer[1] is None else _reported(answer)


@slow_path
def _invert_any(a: ArrayLike, adjoint: bool | np.bool_, out: Array | None, check: bool) -> Array:
    with back_end(a=a, out=out) as kernels:
        a, adjoint = as_array(a, "a"), as_flag(adjoint, "adjoint")
        if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
            raise ValueError(f"a must be square in its last two axes, but its shape is {a.shape}")
        dtype = np.result_type(a.dtype if a.dtype.kind in "fcV" else np.float64)
        if dtype.char in "gG":
            raise TypeError(f"a has dtype {dtype}; the inverse supports double precision at most")
        check_out(out, a.shape, dtype)
        return _reported(kernels.inverse.matrix_inverse(a, adjoint, dtype, out, check))


def _reported(answer: Answer) -> Array:
    result, fields = answer
    if fields is None:
        return result
    status = InverseStatus(*fields)
    batch = result.shape[:-2]
    matrix = "a" + position(status.position, batch) if batch else "a"
    if status.singular:
        raise np.linalg.LinAlgError(f"{matrix} is singular: a pivot is zero")
    warnings.warn(
        f"{matrix} is singular to the precision of {result.dtype} (condition number "
        f"{status.condition:.1e}); its inverse may have no correct digit",
        IllConditionedWarning,
        stacklevel=levels_to_caller(),
    )
    return result
