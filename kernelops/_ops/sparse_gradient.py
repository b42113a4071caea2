"""The gradients of the sparse reductions, as a whole table."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from .._cpu import native
from .._types import MEAN, SQRT_N, SUM, Array
from .reduction import sparse_gradient


def sparse_segment_sum_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    weights: ArrayLike | None = None,
    out: Array | None = None,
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
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sum_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 4.,  8., 14.,  0.])
    """
    result = native.kernels.sparse_gradient(
        SUM, grad, indices, segment_ids, output_dim0, weights, out
    )
    if result is None:
        result = sparse_gradient(SUM, grad, indices, segment_ids, output_dim0, weights, out, check)
    return result


def sparse_segment_mean_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    out: Array | None = None,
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
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_mean_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 1.,  2., 11.,  0.])
    """
    result = native.kernels.sparse_gradient(
        MEAN, grad, indices, segment_ids, output_dim0, None, out
    )
    if result is None:
        result = sparse_gradient(MEAN, grad, indices, segment_ids, output_dim0, None, out, check)
    return result


def sparse_segment_sqrt_n_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    out: Array | None = None,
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
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sqrt_n_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 2.,  4., 12.,  0.])
    """
    result = native.kernels.sparse_gradient(
        SQRT_N, grad, indices, segment_ids, output_dim0, None, out
    )
    if result is None:
        result = sparse_gradient(SQRT_N, grad, indices, segment_ids, output_dim0, None, out, check)
    return result
