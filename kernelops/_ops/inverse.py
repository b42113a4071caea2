"""Square matrices: their inverses, the solutions of their systems, and their determinants."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._cpu import native
from .._types import Array, Shape, Target, real_dtype
from .back_ends import CPU
from .conditioning import ILL_CONDITIONED
from .device import back_end
from .elimination import compute, settle, settle_determinants
from .inputs.arrays import as_array, check_out
from .inputs.labels import check_labels, labels_of
from .inputs.scalars import as_flag
from .promotion import promote
from .slow_path import slow_path

OnSingular: TypeAlias = Literal["raise", "nan"]
_RAISE = "raise"  # Comparing by identity first saves a tenth of a small call's time.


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

    Rows and columns are scaled first, so their units do not matter. A float32 matrix that is too
    ill-conditioned for that precision is inverted in float64, and the result is rounded.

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
        On a GPU, False does not wait either, and keeps to the matrix's own precision: a matrix
        that is singular in that precision gives NaN. The CPU ignores it.

    Raises
    ------
    numpy.linalg.LinAlgError
        `a` is not square, or a matrix is singular: its condition number is above 2**53, even
        in float64. The error's `indices` then has the positions of all such
        matrices, so that they are ``a[error.indices]``.

    Warns
    -----
    IllConditionedWarning
        A condition number is above 2**45, so only a few digits may be correct.

    Notes
    -----
    The condition number holds for the worst right-hand side. So a random triangular matrix of 50
    rows may be refused although many of its results are exact. `scipy.linalg.solve_triangular`
    makes no such test. A sparse matrix whose rows and columns have unrelated units can lose digits
    that a better scaling would keep. As in LAPACK, nothing detects the rare matrices whose entries
    grow during the elimination.

    Examples
    --------
    >>> matrix_inverse([[1.0, 1.0], [2.0, 4.0]])
    array([[ 2. , -0.5],
           [-1. ,  0.5]])
    """
    raises = on_singular is _RAISE or _raises(on_singular)
    answer = native.kernels.matrix_inverse(a, adjoint, out, ILL_CONDITIONED)
    if answer is None:
        return _invert(a, adjoint, raises, out, check)
    x, conditions = answer
    return x if conditions is None else settle(CPU, a, None, adjoint, x, conditions, raises)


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
    answer = native.kernels.matrix_solve(a, b, adjoint, out, ILL_CONDITIONED)
    if answer is None:
        return _solve(a, b, adjoint, raises, out)
    x, conditions = answer
    return x if conditions is None else settle(CPU, a, b, adjoint, x, conditions, raises)


def slogdet(a: ArrayLike, *, check: bool = True) -> SlogdetResult:
    """Return the sign and the natural logarithm of the magnitude of each matrix's determinant.

    A pivot of zero gives 0 and -inf, and a matrix that holds NaN or infinity gives NaN. The sign of
    a complex determinant is a complex number of magnitude 1. Any other matrix that is singular or
    nearly so gives the elimination's value, with an `IllConditionedWarning`. On a GPU,
    ``check=False`` does not wait to look for one. The CPU ignores it.

    Examples
    --------
    >>> sign, logabsdet = slogdet([[[0.0, 1.0], [1.0, 0.0]], [[1.0, 2.0], [2.0, 4.0]]])
    >>> sign, logabsdet
    (array([-1.,  0.]), array([  0., -inf]))
    """
    answer = native.kernels.slogdet(a, ILL_CONDITIONED)
    if answer is None:
        return _slogdet(a, check)
    signs, logarithms, conditions = answer
    if conditions is not None:
        settle_determinants(CPU, a, signs, logarithms, conditions)
    return SlogdetResult(signs, logarithms)


def _raises(on_singular: object) -> bool:
    if not (isinstance(on_singular, str) and on_singular in ("raise", "nan")):
        raise ValueError(f"on_singular must be 'raise' or 'nan', not {on_singular!r}")
    return on_singular == "raise"


@slow_path
def _invert(a: Any, adjoint: Any, raises: bool, out: Array | None, check: bool) -> Array:
    with back_end(a=a, out=out) as kernels:
        a, adjoint = _as_matrices(a), as_flag(adjoint, "adjoint")
        target = check_out(out, a.shape, _dtype(a=a))
        return compute(kernels, a, None, adjoint, target, raises, check)


@slow_path
def _solve(a: Any, b: Any, adjoint: Any, raises: bool, out: Array | None) -> Array:
    with back_end(a=a, b=b, out=out) as kernels:
        of_a, of_b = labels_of(a), labels_of(b)
        a, b = _as_matrices(a), as_array(b, "b", has_axis=True)
        adjoint, shape = as_flag(adjoint, "adjoint"), _shape_of_solutions(a.shape, b.shape)
        # The rows of b align with those of a, and the batch axes align from the right.
        rows = of_a[:-2] + of_a[-1:] if adjoint else of_a[:-1]
        check_labels(a=rows[::-1], b=(of_b if b.ndim == 1 else of_b[:-1])[::-1])
        target = check_out(out, shape, _dtype(a=a, b=b))
        if b.ndim > 1:
            return compute(kernels, a, b, adjoint, target, raises)
        target = Target((*shape, 1), target.dtype, None if out is None else out[..., np.newaxis])
        columns = compute(kernels, a, b[:, np.newaxis], adjoint, target, raises)
        return columns[..., 0].copy() if out is None else out


@slow_path
def _slogdet(a: Any, check: bool) -> SlogdetResult:
    with back_end(a=a) as kernels:
        a, xp = _as_matrices(a), kernels.arrays.xp
        dtype = _dtype(a=a)
        if not a.size:
            batch = a.shape[:-2]
            return SlogdetResult(xp.ones(batch, dtype), xp.zeros(batch, real_dtype(dtype)))
        signs, logarithms, conditions = kernels.inverse.slogdet(a, dtype)
        if kernels is CPU or check:
            settle_determinants(kernels, a, signs, logarithms, conditions)
        return SlogdetResult(signs, logarithms)


def _as_matrices(value: Any) -> Array:
    a = as_array(value, "a")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(  # It is a ValueError too.
            f"a must be square in its last two axes, but its shape is {a.shape}"
        )
    return a


def _dtype(**arrays: Array) -> np.dtype[Any]:
    for name, array in arrays.items():
        if array.dtype.char in "gG":
            raise TypeError(
                f"{name} has dtype {array.dtype}; double precision is the most supported"
            )
    dtypes = (x.dtype if x.dtype.kind in "fcV" else np.dtype(np.float64) for x in arrays.values())
    return promote(*dtypes)


def _shape_of_solutions(a: Shape, b: Shape) -> Shape:
    rows = b[-2] if len(b) > 1 else b[0]
    if rows != a[-1]:
        advice = "; for a vector to each matrix, pass b[..., None]" * (b == a[:-1])
        raise ValueError(f"b must have the {a[-1]} rows of a, but its shape is {b}{advice}")
    try:
        return (*np.broadcast_shapes(a[:-2], b[:-2]), *b[-2:])
    except ValueError:
        raise ValueError(f"the batches of a {a} and b {b} do not broadcast") from None
