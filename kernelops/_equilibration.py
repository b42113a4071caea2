"""The steps of LAPACK's gesvx for a solver that lacks them, in NumPy or in CuPy.

To equilibrate a matrix is to scale its rows and columns by powers of two, which rounds nothing,
until the largest entry of each is near 1. Pivoting then does not go by the matrix's units.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._types import Array, not_a_number


class Equilibrated:
    """The matrices ``rows * a * columns``, with their inverses and their condition numbers.

    `xp` is NumPy or CuPy. `invert` gives anything that is not finite for a pivot of zero. A matrix
    of `a` that is not finite is replaced by the identity, and all its results by NaN.
    """

    def __init__(self, xp: Any, a: Array, invert: Callable[[Array], Array]) -> None:
        self._xp = xp
        self._is_finite = xp.isfinite(a).all((-2, -1), keepdims=True)
        a = xp.where(self._is_finite, a, xp.eye(a.shape[-1], dtype=a.dtype))
        self.rows, self.columns = _scales(xp, a)
        self.matrices = a * self.columns * self.rows  # In this order, nothing underflows midway.
        self.inverses = invert(self.matrices)
        conditions = _one_norm(xp, self.matrices) * _one_norm(xp, self.inverses)
        conditions = xp.where(xp.isfinite(conditions), conditions, np.inf)
        self.conditions: Array = self._checked(conditions)[..., 0, 0]

    def inverses_of_a(self) -> Array:
        columns, rows = self.columns.swapaxes(-1, -2), self.rows.swapaxes(-1, -2)
        return self._checked(self.inverses * columns * rows)

    def solutions(self, solve: Callable[[Array], Array], b: Array) -> Array:
        """Solve ``a @ x = b``, given a `solve` for the equilibrated matrices."""
        return self._checked(solve(b * self.rows) * self.columns.swapaxes(-1, -2))

    def determinants(self, slogdet: Callable[[Array], tuple[Array, Array]]) -> tuple[Array, Array]:
        signs, logarithms = (x[..., None, None] for x in slogdet(self.matrices))
        logarithms = logarithms - logarithm_of_scales(self._xp, self.rows, self.columns)
        return self._checked(signs)[..., 0, 0], self._checked(logarithms)[..., 0, 0]

    def _checked(self, results: Array) -> Array:
        checked: Array = self._xp.where(self._is_finite, results, not_a_number(results.dtype))
        return checked


def logarithm_of_scales(xp: Any, rows: Array, columns: Array) -> Array:
    """What the scales add to the logarithm of a determinant."""
    exponents: Array = xp.log2(rows).sum(-2, keepdims=True) + xp.log2(columns).sum(
        -1, keepdims=True
    )
    return exponents * float(np.log(2))


def _scales(xp: Any, a: Array) -> tuple[Array, Array]:
    """Return the row scales and the column scales. The native and CUDA kernels do the same."""
    sizes = xp.maximum(xp.abs(a.real), xp.abs(a.imag)) if a.dtype.kind == "c" else xp.abs(a)
    limits = np.finfo(sizes.dtype)
    tiny, one = float(limits.tiny), sizes.dtype.type(1)

    def exponents(largest: Array, least: float = tiny) -> Any:
        return xp.frexp(xp.clip(largest, least, 1 / tiny))[1] - 1

    # LAPACK's poequb divides by the roots of the diagonal, which is the best for a covariance. That
    # brings the diagonal to between 1 and 4, and is used if it leaves no other entry above that.
    by_diagonal = xp.ldexp(one, -(exponents(sizes.diagonal(0, -2, -1)[..., None]) >> 1))
    top = (sizes * by_diagonal.swapaxes(-1, -2) * by_diagonal).max((-2, -1), keepdims=True)
    # Otherwise, as in geequb, scale the rows by their largest entries, and then the columns. But
    # that makes the pivots depend on the columns' units. So scale the columns first if the product
    # of their largest entries is over 2**4 times smaller than the rows': then they carry the units.
    of_rows, of_columns = (exponents(sizes.max(axis, keepdims=True)) for axis in (-1, -2))
    excess = of_rows.sum(-2, keepdims=True) - of_columns.sum(-1, keepdims=True)
    weighted = sizes * xp.where(excess > 4, xp.ldexp(one, -of_columns), one)
    rows = xp.where(
        top < 4, by_diagonal, xp.ldexp(one, -exponents(weighted.max(-1, keepdims=True)))
    )
    # A column's scale leaves room to be multiplied by an entry of the inverse, below 1 / epsilon.
    least = tiny / float(limits.eps)
    return rows, xp.ldexp(one, -exponents((sizes * rows).max(-2, keepdims=True), least))


def _one_norm(xp: Any, a: Array) -> Any:
    return xp.abs(a).sum(-2, keepdims=True).max(-1, keepdims=True)
