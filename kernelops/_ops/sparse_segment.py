"""Reductions over rows gathered from a table, as in an embedding bag, and their gradients."""

from numpy.typing import ArrayLike

from .._cpu import native
from .._types import MEAN, SQRT_N, SUM, Array
from .reduction import reduce_sparse, sparse_gradient


def sparse_segment_sum(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Return ``segment_sum(data[indices], segment_ids)`` without gathering the rows first.

    Parameters
    ----------
    data : array_like
        The table that rows are taken from.
    indices : array_like of int
        Rows of `data`, in any order and with any repeats.
    segment_ids : array_like of int
        One id for each index: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sum([1.0, 3.0, 5.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1])
    array([12.,  5.])
    """
    result = native.kernels.reduce_sparse(SUM, data, indices, segment_ids, num_segments, out)
    if result is None:
        result = reduce_sparse(SUM, data, indices, segment_ids, num_segments, out, check)
    return result


def sparse_segment_mean(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Return ``segment_mean(data[indices], segment_ids)`` without gathering the rows first.

    Parameters
    ----------
    data : array_like
        The table that rows are taken from.
    indices : array_like of int
        Rows of `data`, in any order and with any repeats.
    segment_ids : array_like of int
        One id for each index: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_mean([1.0, 3.0, 5.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1])
    array([3., 5.])
    """
    result = native.kernels.reduce_sparse(MEAN, data, indices, segment_ids, num_segments, out)
    if result is None:
        result = reduce_sparse(MEAN, data, indices, segment_ids, num_segments, out, check)
    return result


def sparse_segment_sqrt_n(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Sum the n rows of ``data[indices]`` in each segment and divide by ``sqrt(n)``.

    Parameters
    ----------
    data : array_like
        The table that rows are taken from.
    indices : array_like of int
        Rows of `data`, in any order and with any repeats.
    segment_ids : array_like of int
        One id for each index: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sqrt_n([1.0, 3.0, 5.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1])
    array([6., 5.])
    """
    result = native.kernels.reduce_sparse(SQRT_N, data, indices, segment_ids, num_segments, out)
    if result is None:
        result = reduce_sparse(SQRT_N, data, indices, segment_ids, num_segments, out, check)
    return result


def sparse_segment_sum_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: int,
    *,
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
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sum_grad([4.0, 10.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1], 4)
    array([ 4.,  8., 14.,  0.])
    """
    result = native.kernels.sparse_gradient(SUM, grad, indices, segment_ids, output_dim0, out)
    if result is None:
        result = sparse_gradient(SUM, grad, indices, segment_ids, output_dim0, out, check)
    return result


def sparse_segment_mean_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: int,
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
    result = native.kernels.sparse_gradient(MEAN, grad, indices, segment_ids, output_dim0, out)
    if result is None:
        result = sparse_gradient(MEAN, grad, indices, segment_ids, output_dim0, out, check)
    return result


def sparse_segment_sqrt_n_grad(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: int,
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
    result = native.kernels.sparse_gradient(SQRT_N, grad, indices, segment_ids, output_dim0, out)
    if result is None:
        result = sparse_gradient(SQRT_N, grad, indices, segment_ids, output_dim0, out, check)
    return result
