"""Computes the results of ill-conditioned matrices again: more precisely, or better scaled.

Each public function replaces those results in place, and returns the error bounds of all matrices.
"""

from collections.abc import Callable, Iterator
from typing import Final, TypeAlias

import numpy as np

from .._equilibration import logarithm_of_scales
from .._types import Array, Target
from .back_ends import BackEnd
from .conditioning import ILL_CONDITIONED, error_bounds

# At most this many numbers of a batch are copied at a time.
_PIECE_SIZE: Final = 1 << 20

_Index: TypeAlias = tuple[Array, ...]
# Takes the positions of some matrices, those matrices with their rows and columns scaled, and the
# two scales. Returns the results for the matrices as they were, and then the condition numbers.
_Attempt: TypeAlias = Callable[[_Index, Array, Array, Array], tuple[Array, ...]]


def inverses(kernels: BackEnd, a: Array, adjoint: bool, x: Array, conditions: Array) -> Array:
    def attempt(_: _Index, scaled: Array, rows: Array, columns: Array) -> tuple[Array, ...]:
        target = Target(scaled.shape, scaled.dtype)
        found, new = kernels.inverse.matrix_inverse(scaled, False, target)
        return found * columns.swapaxes(1, 2) * rows.swapaxes(1, 2), new

    return _retry(kernels, a[None], adjoint, (x[None],), conditions[None], attempt)[0, ...]


def solutions(
    kernels: BackEnd, a: Array, b: Array, adjoint: bool, x: Array, conditions: Array
) -> Array:
    # The axes of the batch along which a matrix is shared go last. They are more right-hand sides.
    n, batch = a.shape[-1], (1,) * (x.ndim - a.ndim) + a.shape[:-2]
    shared = [axis for axis, size in enumerate(batch) if size == 1]
    order = [axis for axis in range(x.ndim) if axis not in shared] + shared
    b, x = (y.transpose(order)[None] for y in (kernels.arrays.xp.broadcast_to(b, x.shape), x))
    own = (1, *(size for size in batch if size != 1))

    def attempt(index: _Index, scaled: Array, rows: Array, columns: Array) -> tuple[Array, ...]:
        sides = b[index].reshape(len(scaled), n, -1) * rows
        target = Target(sides.shape, scaled.dtype)
        found, new = kernels.inverse.matrix_solve(scaled, sides, False, target)
        return (found * columns.swapaxes(1, 2)).reshape(-1, *x.shape[len(own) :]), new

    bounds = _retry(kernels, a.reshape(*own, n, n), adjoint, (x,), conditions.reshape(own), attempt)
    return bounds.reshape(a.shape[:-2])


def determinants(
    kernels: BackEnd, a: Array, signs: Array, logarithms: Array, conditions: Array
) -> Array:
    def attempt(_: _Index, scaled: Array, rows: Array, columns: Array) -> tuple[Array, ...]:
        sign, logarithm, new = kernels.inverse.slogdet(scaled, scaled.dtype)
        added = logarithm_of_scales(kernels.arrays.xp, rows, columns)[:, 0, 0]
        return sign, logarithm - added, new

    results = signs[None], logarithms[None]
    return _retry(kernels, a[None], False, results, conditions[None], attempt)[0, ...]


def _retry(
    kernels: BackEnd,
    a: Array,
    adjoint: bool,
    results: tuple[Array, ...],
    conditions: Array,
    attempt: _Attempt,
) -> Array:
    """`a`, `conditions` and each of `results` start with the same axes, at least one."""
    xp, bounds = kernels.arrays.xp, error_bounds(conditions)
    wide = np.complex128 if results[0].dtype.kind == "c" else np.float64

    def ill_conditioned() -> Iterator[tuple[_Index, Array]]:
        whole, step = xp.nonzero(bounds > ILL_CONDITIONED), max(_PIECE_SIZE // a.shape[-1] ** 2, 1)
        for start in range(0, len(whole[0]), step):
            matrices = a[index := tuple(x[start : start + step] for x in whole)].astype(wide)
            yield index, matrices.swapaxes(1, 2).conj() if adjoint else matrices

    def store(index: _Index, *parts: Array) -> None:
        for whole, part in zip((*results, bounds), parts, strict=True):
            whole[index] = part

    with np.errstate(all="ignore"):
        # Single precision is tried again in double precision, in which NumPy computes everything.
        for index, matrices in ill_conditioned() if conditions.itemsize == 4 else ():
            *found, new = attempt(index, matrices, one := xp.ones((1, 1, 1)), one)
            store(index, *found, error_bounds(new))
        # One pass over its rows and columns can leave a matrix with many zeros badly scaled. The
        # new result counts only if it is well-conditioned, so rounding gets no second chance to
        # hide a singular matrix.
        for index, matrices in ill_conditioned():
            rows, columns = _least_squares_scales(kernels, matrices)
            *found, new = attempt(index, matrices * rows * columns, rows, columns)
            mended = xp.nonzero(error_bounds(new) <= ILL_CONDITIONED)
            store(
                tuple(x[mended] for x in index), *(x[mended] for x in (*found, error_bounds(new)))
            )
    return bounds


def _least_squares_scales(kernels: BackEnd, a: Array) -> tuple[Array, Array]:
    """The scales of Curtis and Reid, which give the same matrix whatever its units were.

    They minimise the sum of the squared logarithms of all entries that are not zero.
    """
    xp, (count, n, _) = kernels.arrays.xp, a.shape
    pattern = (a != 0).astype(np.float64)
    logarithms = xp.log2(xp.where(a != 0, xp.abs(a), 1.0))
    shares = pattern / xp.maximum(pattern.sum(2, keepdims=True), 1.0)

    def row_means(x: Array) -> Array:
        means: Array = (x * shares).sum(2, keepdims=True)
        return means

    # These are the normal equations for the columns, once the rows have been eliminated. They leave
    # a factor free, which may move between rows and columns. The small addition settles that.
    square = Target(a.shape, pattern.dtype)
    coupling = kernels.matmul.matmul(pattern.swapaxes(1, 2), shares, square, (False, False))
    normal = xp.eye(n) * (pattern.sum(1, keepdims=True) + 2.0**-30) - coupling
    sides = (pattern * row_means(logarithms) - logarithms).sum(1)[..., None]
    target = Target((count, n, 1), pattern.dtype)
    columns = kernels.inverse.matrix_solve(normal, sides, False, target)[0].swapaxes(1, 2)
    rows, columns = (xp.exp2(xp.rint(x)) for x in (-row_means(logarithms + columns), columns))
    return rows, columns
