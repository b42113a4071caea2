"""Square matrices: their inverses, the solutions of their systems, and their determinants."""

from __future__ import annotations

import warnings
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._cpu import native
from .._cpu.inverse import settle_determinants, settle_solutions
from .._types import DOUBTFUL, SINGULAR, Array, Shape, Target, Verdicts
from .device import back_end
from .inputs.arrays import as_array, check_out, position
from .inputs.labels import check_labels, labels_of
from .inputs.scalars import as_flag
from .promotion import promote
from .slow_path import levels_to_caller, slow_path

OnSingular: TypeAlias = Literal["raise", "nan"]
_RAISE = "raise"  # To compare it by identity first spares a small call a tenth of its time.


class IllConditionedWarning(RuntimeWarning):
    """A matrix is nearly singular, so its result has only a few correct digits."""

    __module__ = "kernelops"


class SlogdetResult(NamedTuple):
    """A determinant is ``sign * exp(logabsdet)``."""

    sign: Array
    logabsdet: Array


def matrix_inverse(
    a: ArrayLike,
    adjoint: bool | np.bool_ = False,
    *,
    on_singular: OnSingular = "raise",
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Invert each square matrix in the last two axes of `a`, with partial pivoting.

    Parameters
    ----------
    a : array_like
        Integers give float64. A matrix that holds NaN or infinity gives a matrix of NaN.
    adjoint : bool
        Invert the conjugate transpose.
    on_singular : {"raise", "nan"}
        With "nan", a singular matrix gives NaN, and a GPU does not wait to look for one.
    out : ndarray, optional
        Receives the result. After a `LinAlgError` its contents are unspecified.
    check : bool
        On a GPU, False does what ``on_singular="nan"`` does. The CPU ignores it.

    Raises
    ------
    numpy.linalg.LinAlgError
        A matrix is singular: its inverse would have no correct digit. The error's `indices` has
        the places of all such matrices, so that they are ``a[error.indices]``.

    Warns
    -----
    IllConditionedWarning
        An inverse has only a few correct digits.

    Examples
    --------
    >>> matrix_inverse([[1.0, 1.0], [2.0, 4.0]])
    array([[ 2. , -0.5],
           [-1. ,  0.5]])
    """
    raises = on_singular is _RAISE or _raises(on_singular)
    answer = native.kernels.matrix_inverse(a, adjoint, out)
    if answer is None:
        return _invert(a, adjoint, raises, out, check)
    return answer[0] if answer[1] is None else _reported(*answer, np.shape(a), raises)


def matrix_solve(
    a: ArrayLike,
    b: ArrayLike,
    adjoint: bool | np.bool_ = False,
    *,
    on_singular: OnSingular = "raise",
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b`` for each square matrix in the last two axes of `a`.

    `b` is one vector, or else matrices whose batch broadcasts with that of `a`, as in
    `numpy.linalg.solve`. For a vector to each matrix, pass ``b[..., None]``. The other parameters,
    the error and the warning are those of `matrix_inverse`.

    Examples
    --------
    >>> matrix_solve([[1.0, 1.0], [2.0, 4.0]], [3.0, 8.0])
    array([2., 1.])
    """
    raises = on_singular is _RAISE or _raises(on_singular)
    answer = native.kernels.matrix_solve(a, b, adjoint, out)
    if answer is None:
        return _solve(a, b, adjoint, raises, out)
    if answer[1] is None:
        return answer[0]
    return _reported(*_solved(a, b, adjoint, *answer), np.shape(a), raises)


def slogdet(a: ArrayLike) -> SlogdetResult:
    """Return the sign and the natural logarithm of the magnitude of each matrix's determinant.

    A singular matrix gives 0 and -inf, and one that holds NaN or infinity gives NaN. The sign of
    a complex determinant is a complex number of magnitude 1.

    Examples
    --------
    >>> sign, logabsdet = slogdet([[[0.0, 1.0], [1.0, 0.0]], [[1.0, 2.0], [2.0, 4.0]]])
    >>> sign, logabsdet
    (array([-1.,  0.]), array([  0., -inf]))
    """
    answer = native.kernels.slogdet(a)
    if answer is None:
        return _slogdet(a)
    return SlogdetResult(*(answer[0] if answer[1] is None else _settled(a, *answer)))


_settled, _solved = slow_path(settle_determinants), slow_path(settle_solutions)


def _raises(on_singular: object) -> bool:
    if not (isinstance(on_singular, str) and on_singular in ("raise", "nan")):
        raise ValueError(f"on_singular must be 'raise' or 'nan', not {on_singular!r}")
    return on_singular == "raise"


@slow_path
def _invert(a: Any, adjoint: Any, raises: bool, out: Array | None, check: bool) -> Array:
    with back_end(a=a, out=out) as kernels:
        a, adjoint = _as_matrices(a), as_flag(adjoint, "adjoint")
        check_out(out, a.shape, dtype := _dtype(a=a))
        answer = kernels.inverse.matrix_inverse(a, adjoint, dtype, out, raises and check)
        return _reported(*answer, a.shape, raises)


@slow_path
def _solve(a: Any, b: Any, adjoint: Any, raises: bool, out: Array | None) -> Array:
    with back_end(a=a, b=b, out=out) as kernels:
        of_a, of_b = labels_of(a), labels_of(b)
        a, b, adjoint = (
            _as_matrices(a),
            as_array(b, "b", has_axis=True),
            as_flag(adjoint, "adjoint"),
        )
        sides = b if b.ndim > 1 else b[:, np.newaxis]
        shape = _shape_of_solutions(a.shape, b.shape, sides.shape)
        # The rows of b meet those of a, and the batches meet from the right.
        rows = of_a[:-2] + of_a[-1:] if adjoint else of_a[:-1]
        check_labels(a=rows[::-1], b=(of_b if b.ndim == 1 else of_b[:-1])[::-1])
        own_shape, dtype = shape if b.ndim > 1 else shape[:-1], _dtype(a=a, b=b)
        check_out(out, own_shape, dtype)
        if b.ndim > 1:
            answer = kernels.inverse.matrix_solve(
                a, b, adjoint, Target(shape, dtype, 0, out), raises
            )
            return _reported(*answer, a.shape, raises)
        target = Target(shape, dtype, 0, None if out is None else out[..., np.newaxis])
        columns, verdicts = kernels.inverse.matrix_solve(a, sides, adjoint, target, raises)
        return _reported(columns[..., 0].copy() if out is None else out, verdicts, a.shape, raises)


@slow_path
def _slogdet(a: Any) -> SlogdetResult:
    with back_end(a=a) as kernels:
        a = _as_matrices(a)
        return SlogdetResult(*kernels.inverse.slogdet(a, _dtype(a=a)))


def _as_matrices(value: Any) -> Array:
    a = as_array(value, "a")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"a must be square in its last two axes, but its shape is {a.shape}")
    return a


def _dtype(**arrays: Array) -> np.dtype[Any]:
    for name, array in arrays.items():
        if array.dtype.char in "gG":
            raise TypeError(
                f"{name} has dtype {array.dtype}; double precision is the most supported"
            )
    dtypes = (x.dtype if x.dtype.kind in "fcV" else np.dtype(np.float64) for x in arrays.values())
    return promote(*dtypes)


def _shape_of_solutions(a: Shape, b: Shape, sides: Shape) -> Shape:
    if sides[-2] != a[-1]:
        advice = "; for a vector to each matrix, pass b[..., None]" * (b == a[:-1])
        raise ValueError(f"b must have the {a[-1]} rows of a, but its shape is {b}{advice}")
    try:
        return (*np.broadcast_shapes(a[:-2], sides[:-2]), *sides[-2:])
    except ValueError:
        raise ValueError(f"the batches of a {a} and b {b} do not broadcast") from None


def _reported(result: Array, verdicts: Verdicts, shape: Shape, raises: bool) -> Array:
    """`shape` is that of `a`."""
    if verdicts is None:
        return result
    if raises and SINGULAR in verdicts:
        error: Any = np.linalg.LinAlgError(
            f"{_subject(verdicts, SINGULAR, shape)} singular, so a result would have no correct "
            "digit; on_singular='nan' gives NaN for such matrices alone"
        )
        is_singular = np.frombuffer(verdicts, np.uint8).reshape(shape[:-2]) == SINGULAR
        error.indices = is_singular.nonzero() if is_singular.ndim else ()
        try:
            raise error
        finally:
            del error  # Its traceback holds this frame, and with it the result.
    if DOUBTFUL in verdicts:
        warnings.warn(
            f"{_subject(verdicts, DOUBTFUL, shape)} nearly singular, so a result has only a few "
            "correct digits",
            IllConditionedWarning,
            stacklevel=levels_to_caller(),
        )
    return result


def _subject(verdicts: bytes, verdict: int, shape: Shape) -> str:
    first = "a" + position(verdicts.index(verdict), shape[:-2]) if shape[:-2] else "a"
    others = verdicts.count(verdict) - 1
    return f"{first} and {others} more are" if others else f"{first} is"
