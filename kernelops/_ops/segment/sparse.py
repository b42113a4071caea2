"""Reductions over rows gathered from a table, as in an embedding bag."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from ..._cpu import native
from ..._types import SORTED, Array
from .functions import fall_back
from .rules import Function

_SUM = Function("sum", SORTED, gathers=True)
_MEAN = Function("mean", SORTED, gathers=True)
_SQRT_N = Function("sqrt_n", SORTED, gathers=True)


def sparse_segment_sum(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    weights: ArrayLike | None = None,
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
    weights : array_like, optional
        A real factor for each index. Its dtype and that of `data` promote as in NumPy.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> sparse_segment_sum([1.0, 3.0, 5.0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1])
    array([12.,  5.])
    >>> sparse_segment_sum([1.0, 3.0, 5.0], [0, 1, 2], [0, 0, 1], weights=[10, 1, -1])
    array([13., -5.])
    """
    result = native.kernels.reduce_sparse(
        _SUM, data, indices, segment_ids, num_segments, weights, out
    )
    if result is None:
        return fall_back(_SUM, data, indices, segment_ids, num_segments, weights, None, out, check)
    return result


def sparse_segment_mean(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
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
    result = native.kernels.reduce_sparse(
        _MEAN, data, indices, segment_ids, num_segments, None, out
    )
    if result is None:
        return fall_back(_MEAN, data, indices, segment_ids, num_segments, None, None, out, check)
    return result


def sparse_segment_sqrt_n(
    data: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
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
    result = native.kernels.reduce_sparse(
        _SQRT_N, data, indices, segment_ids, num_segments, None, out
    )
    if result is None:
        return fall_back(_SQRT_N, data, indices, segment_ids, num_segments, None, None, out, check)
    return result
