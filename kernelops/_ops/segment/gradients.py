"""The gradients of the sparse reductions, as a whole table or as the rows that are used."""

from __future__ import annotations

from typing import SupportsFloat, SupportsIndex

from numpy.typing import ArrayLike

from ..._types import ANY_ORDER, Array
from .functions import compact_gradient, gradient
from .rules import Function

_SUM = Function("sum", ANY_ORDER, gathers=True)
_MEAN = Function("mean", ANY_ORDER, gathers=True)
_SQRT_N = Function("sqrt_n", ANY_ORDER, gathers=True)


def sparse_segment_sum_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    weights: ArrayLike | None = None,
    out: Array | None = None,
    accumulate: bool = False,
    scale: SupportsFloat = 1,
    check: bool = True,
) -> Array:
    """Return the gradient of `sparse_segment_sum` with respect to its `data`.

    Parameters
    ----------
    grad : array_like
        The gradient of the reduction's result. Rows that no id names are ignored.
    indices, segment_ids : array_like of int
        As given to the reduction, but in any order.
    output_dim0 : int
        Rows of the reduction's `data`, and so of the result.
    weights : array_like, optional
        As given to the reduction.
    out : ndarray, optional
        Receives the result.
    accumulate : bool
        Add the result to `out`, whose other rows are not touched. After an error it is unchanged.
    scale : float
        A factor for the result, such as minus the learning rate.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sum_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 4.,  8., 14.,  0.])
    >>> import numpy as np
    >>> table = np.ones(3)
    >>> sparse_segment_sum_grad([4.0], [2], [0], 3, out=table, accumulate=True, scale=-0.1)
    array([1. , 1. , 0.6])
    """
    return gradient(
        _SUM, accumulate, scale, check, grad, indices, segment_ids, output_dim0, weights, out
    )


def sparse_segment_mean_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    out: Array | None = None,
    accumulate: bool = False,
    scale: SupportsFloat = 1,
    check: bool = True,
) -> Array:
    """Return the gradient of `sparse_segment_mean` with respect to its `data`.

    Parameters
    ----------
    grad : array_like
        The gradient of the reduction's result. Rows that no id names are ignored.
    indices, segment_ids : array_like of int
        As given to the reduction, but in any order.
    output_dim0 : int
        Rows of the reduction's `data`, and so of the result.
    out : ndarray, optional
        Receives the result.
    accumulate : bool
        Add the result to `out`, whose other rows are not touched. After an error it is unchanged.
    scale : float
        A factor for the result, such as minus the learning rate.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_mean_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 1.,  2., 11.,  0.])
    """
    return gradient(
        _MEAN, accumulate, scale, check, grad, indices, segment_ids, output_dim0, None, out
    )


def sparse_segment_sqrt_n_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    out: Array | None = None,
    accumulate: bool = False,
    scale: SupportsFloat = 1,
    check: bool = True,
) -> Array:
    """Return the gradient of `sparse_segment_sqrt_n` with respect to its `data`.

    Parameters
    ----------
    grad : array_like
        The gradient of the reduction's result. Rows that no id names are ignored.
    indices, segment_ids : array_like of int
        As given to the reduction, but in any order.
    output_dim0 : int
        Rows of the reduction's `data`, and so of the result.
    out : ndarray, optional
        Receives the result.
    accumulate : bool
        Add the result to `out`, whose other rows are not touched. After an error it is unchanged.
    scale : float
        A factor for the result, such as minus the learning rate.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sqrt_n_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 2.,  4., 12.,  0.])
    """
    return gradient(
        _SQRT_N, accumulate, scale, check, grad, indices, segment_ids, output_dim0, None, out
    )


def sparse_segment_sum_grad_compact(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_sum_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_sum_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 4.,  8., 14.]), array([0, 5, 9]))
    """
    return compact_gradient(_SUM, grad, indices, segment_ids, output_dim0, weights)


def sparse_segment_mean_grad_compact(
    grad: ArrayLike, indices: ArrayLike, segment_ids: ArrayLike, output_dim0: SupportsIndex
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_mean_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_mean_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 1.,  2., 11.]), array([0, 5, 9]))
    """
    return compact_gradient(_MEAN, grad, indices, segment_ids, output_dim0, None)


def sparse_segment_sqrt_n_grad_compact(
    grad: ArrayLike, indices: ArrayLike, segment_ids: ArrayLike, output_dim0: SupportsIndex
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_sqrt_n_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_sqrt_n_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 2.,  4., 12.]), array([0, 5, 9]))
    """
    return compact_gradient(_SQRT_N, grad, indices, segment_ids, output_dim0, None)
